"""`dvcapp train`."""

import os
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli import options
from dvcapp.cli.printing import print_warning
from dvcapp.cli.terminal import run_job
from dvcapp.cli.training import learning
from dvcapp.core.jobs import TrainAdapterJob, TrainPaperModelJob
from dvcapp.core.models.presets import PRESETS, configure_preset
from dvcapp.formats.models.checkpoints import PROPOSER
from dvcapp.system.paths import BUILT_IN_MODELS
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.training import datasets
from dvcapp.workflows.training.finetune import build_finetune_job

_RECIPES = ", ".join([*BUILT_IN_MODELS, *PRESETS])


def train(
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="NAME.safetensors. Without it, a project takes the model up."
        ),
    ] = None,
    recipe: Annotated[str | None, Option(help=f"Train from the start: {_RECIPES}.")] = None,
    model: Annotated[
        str | None, Option(metavar="NAME_OR_PATH", help="The model to tune, without --recipe.")
    ] = None,
    back: Annotated[
        bool, Option("--go-back", help="Return the project to the model that it had before.")
    ] = False,
    clips: Annotated[
        Path | None, Option(help="A folder with captions.json and videos/NAME.mp4.")
    ] = None,
    project: Annotated[
        Path | None, Option("--project", "-p", help="A project with reviewed events.")
    ] = None,
    annotator: Annotated[str | None, Option(help="Whose events, in the project.")] = None,
    labels: Annotated[Path | None, Option(help="ActivityNet JSON to train on.")] = None,
    validation: Annotated[Path | None, Option(help="ActivityNet JSON to validate on.")] = None,
    videos: options.VideoFolderOption = None,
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
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
    features: options.FeaturesOption = None,
    weights: options.FeatureWeightsOption = None,
) -> None:
    """Learn from corrections, or with --recipe train a new model. Repeat it to resume."""
    if output:
        options.check_suffix(output, ".safetensors")
    machine = options.runtime_config(device, pretrained, features, weights)
    flags = {"visual": visual, "audio": audio, "post_attention": post_attention}
    changes = {name: value for name, value in flags.items() if value} | _parsed(settings or [])
    source = clips or project or labels
    faults = {
        f"choose a recipe among {_RECIPES}": recipe not in (None, *BUILT_IN_MODELS, *PRESETS),
        "give one of --clips, --project and --labels": [clips, project, labels].count(None) != 2,
        "--validation and --videos go with --labels": (validation or videos) and not labels,
        "--annotator goes with --project": annotator and not project,
        "only bmt and mart use GloVe": glove and recipe not in ("bmt", "mart"),
        "only bmt-proposer takes --encoder": encoder and recipe != PROPOSER,
        f"{recipe} trains on --clips; to tune it, give it as --model": recipe in BUILT_IN_MODELS
        and not clips,
        "only the papers' recipes can be changed; choose one with --recipe": changes
        and recipe not in PRESETS,
        "--model is tuned as it is, without --recipe": model and recipe,
        "--go-back goes with --project alone": back and (not project or output or recipe or model),
        "name the checkpoint with --output": not output and (recipe or not project),
    }
    if (fault := next((text for text, found in faults.items() if found), None)) or not source:
        raise BadParameter(str(fault))
    if recipe is None or output is None:
        start = ModelSelection.from_names([model] if model else [], machine)
        if project and back:
            learning.go_back(project, start)
        elif project:
            learning.from_project(project, annotator, start, output, seed, own=not model)
        elif output:
            found = datasets.from_labels(labels, validation, videos) if labels else None
            learning.run(
                build_finetune_job(
                    source, found or datasets.from_clips(source), start, output, seed
                )
            )
        return
    if recipe in BUILT_IN_MODELS:
        run_job(TrainAdapterJob(source, output, machine, recipe, seed), output)
        return
    try:
        design, fitting = configure_preset(recipe, {"seed": seed, **changes})
    except ValueError as error:
        raise BadParameter(str(error)) from error
    if project:
        dataset = datasets.from_project(
            project, annotator, print_warning, finished_only=recipe == PROPOSER
        )
    elif labels:
        dataset = datasets.from_labels(labels, validation, videos)
    else:
        dataset = datasets.from_clips(source)
    job = TrainPaperModelJob(source, output, machine, dataset, design, fitting, glove, encoder)
    run_job(job, output, quiet=os.environ.get("RANK", "0") != "0")  # torchrun sets it


def _parsed(settings: list[str]) -> dict[str, str]:
    changes = {}
    for setting in settings:
        name, sign, value = setting.partition("=")
        if not sign:
            raise BadParameter(f"write {setting} as NAME=VALUE", param_hint="--set")
        changes[name.strip().replace("-", "_")] = value
    return changes
