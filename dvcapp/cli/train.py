"""`dvcapp train`."""

import os
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.catalogue import DEFAULT_MODEL
from dvcapp.cli import options
from dvcapp.cli.printing import warn
from dvcapp.cli.terminal import run_job
from dvcapp.core.messages import FitJob, TrainJob
from dvcapp.core.presets import PRESETS, configured
from dvcapp.formats.checkpoints import PROPOSER
from dvcapp.workflows import datasets

_RECIPES = ", ".join([DEFAULT_MODEL, *PRESETS])


def train(
    output: options.CheckpointOutput,
    recipe: Annotated[str, Option(help=f"{_RECIPES}.")] = DEFAULT_MODEL,
    clips: Annotated[
        Path | None, Option(help="A folder with captions.json and videos/NAME.mp4.")
    ] = None,
    project: Annotated[
        Path | None, Option("--project", "-p", help="A project with reviewed events.")
    ] = None,
    annotator: Annotated[str | None, Option(help="Whose events, in the project.")] = None,
    labels: Annotated[Path | None, Option(help="ActivityNet JSON to train on.")] = None,
    validation: Annotated[Path | None, Option(help="ActivityNet JSON to validate on.")] = None,
    videos: options.VideoFolder = None,
    visual: Annotated[str | None, Option(help="dinov2, i3d, app-mot, coot or none.")] = None,
    audio: Annotated[str | None, Option(help="whisper, vggish or none.")] = None,
    post_attention: Annotated[str | None, Option(help="none, aoa, pam, dm, qm or km.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change the recipe.")
    ] = None,
    glove: Annotated[Path | None, Option(help="GloVe's text file, for bmt or mart.")] = None,
    encoder: Annotated[
        Path | None, Option(help="For bmt-proposer, the captioner whose encoder it takes.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="For the first weights and the batches.")] = 0,
    device: options.Device = None,
    pretrained: options.Pretrained = None,
    features: options.FeatureFiles = None,
    weights: options.FeatureWeights = None,
) -> None:
    """Train the default model's PAM layers, or one of the papers' models. Repeat it to resume."""
    options.check_suffix(output, ".safetensors")
    machine = options.machine_of(device, pretrained, features, weights)
    flags = {"visual": visual, "audio": audio, "post_attention": post_attention}
    changes = {name: value for name, value in flags.items() if value} | _parsed(settings or [])
    source = clips or project or labels
    faults = {
        f"choose a recipe among {_RECIPES}": recipe not in (DEFAULT_MODEL, *PRESETS),
        "give one of --clips, --project and --labels": [clips, project, labels].count(None) != 2,
        "--validation and --videos go with --labels": (validation or videos) and not labels,
        "--annotator goes with --project": annotator and not project,
        "only bmt and mart use GloVe": glove and recipe not in ("bmt", "mart"),
        "only bmt-proposer takes --encoder": encoder and recipe != PROPOSER,
        "fast trains on --clips, as it is; choose another --recipe": recipe == DEFAULT_MODEL
        and (changes or not clips),
    }
    if (fault := next((text for text, found in faults.items() if found), None)) or not source:
        raise BadParameter(str(fault))
    if recipe == DEFAULT_MODEL:
        run_job(TrainJob(source, output, machine, seed), output)
        return
    try:
        design, fitting = configured(recipe, {"seed": seed, **changes})
    except ValueError as error:
        raise BadParameter(str(error)) from error
    if project:
        dataset = datasets.from_project(project, annotator, warn, whole=recipe == PROPOSER)
    elif labels:
        dataset = datasets.from_labels(labels, validation, videos)
    else:
        dataset = datasets.from_clips(source)
    job = FitJob(source, output, machine, dataset, design, fitting, glove, encoder)
    run_job(job, output, quiet=os.environ.get("RANK", "0") != "0")  # torchrun sets it


def _parsed(settings: list[str]) -> dict[str, str]:
    changes = {}
    for setting in settings:
        name, sign, value = setting.partition("=")
        if not sign:
            raise BadParameter(f"write {setting} as NAME=VALUE", param_hint="--set")
        changes[name.strip().replace("-", "_")] = value
    return changes
