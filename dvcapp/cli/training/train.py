"""The `dvcapp train` command, which fine-tunes a model or trains a new one."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp import plugins
from dvcapp.cli import options, panels
from dvcapp.cli.printing import print_warning
from dvcapp.cli.terminal import run_job
from dvcapp.cli.training import finetune
from dvcapp.core.dataset import TrainingData
from dvcapp.core.jobs import TrainAdapterJob, TrainPaperModelJob
from dvcapp.core.models.config import PLUGIN_PREFIX
from dvcapp.core.models.presets import PRESETS, RECIPES_WITH_GLOVE, configure_preset
from dvcapp.formats.models.checkpoints import PROPOSER
from dvcapp.system.paths import BUILT_IN_MODELS
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.training import datasets
from dvcapp.workflows.training.finetune import build_finetune_job

_RECIPES = (*BUILT_IN_MODELS, *PRESETS)


@dataclass(frozen=True)
class _DataOptions:
    """The options that say where the training data comes from."""

    clips: Path | None
    project: Path | None
    labels: Path | None
    annotator: str | None  # for `project`
    validation: Path | None  # for `labels`
    videos: Path | None  # for `labels`

    def check(self) -> Path:
        """Return the one source that was given, or raise a usage error."""
        sources = [path for path in (self.clips, self.project, self.labels) if path is not None]
        if len(sources) != 1:
            raise BadParameter("give exactly one of --clips, --project and --labels")
        if (self.validation or self.videos) and not self.labels:
            raise BadParameter("--validation and --videos can only be used with --labels")
        if self.annotator and not self.project:
            raise BadParameter("--annotator can only be used with --project")
        return sources[0]

    def load(self, *, finished_only: bool = False) -> TrainingData:
        if self.project:
            return datasets.from_project(
                self.project, self.annotator, print_warning, finished_only=finished_only
            )
        if self.labels:
            return datasets.from_labels(self.labels, self.validation, self.videos)
        assert self.clips is not None
        return datasets.from_clips(self.clips)


def train(
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="The checkpoint file to write (NAME.safetensors). When you fine-tune on a "
            "project, omit this option to make the result the project's model.",
        ),
    ] = None,
    recipe: Annotated[
        str | None,
        Option(
            help="Train a new model with this recipe instead of fine-tuning. "
            f"Choose among {', '.join(_RECIPES)}, or plugin:NAME for a plug-in's network.",
            rich_help_panel=panels.RECIPES,
        ),
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME_OR_PATH",
            help="The model to fine-tune. The default is the one that the project drafts with.",
        ),
    ] = None,
    back: Annotated[
        bool,
        Option(
            "--go-back",
            help="Instead of training, return the project to the model that it used before its "
            "last fine-tuning.",
        ),
    ] = False,
    clips: Annotated[
        Path | None,
        Option(
            help="Train on this folder of captioned clips, which holds captions.json and "
            "videos/NAME.mp4."
        ),
    ] = None,
    project: Annotated[
        Path | None, Option("--project", "-p", help="Train on the reviewed events of this project.")
    ] = None,
    annotator: Annotated[
        str | None, Option(help="With --project, train on the events of this annotator.")
    ] = None,
    labels: Annotated[Path | None, Option(help="Train on this ActivityNet JSON file.")] = None,
    validation: Annotated[
        Path | None, Option(help="With --labels, validate on this ActivityNet JSON file.")
    ] = None,
    videos: options.VideoFolderOption = None,
    visual: Annotated[
        str | None,
        Option(
            help="The recipe's visual features: dinov2, i3d, app-mot, coot, none, or a name for "
            "your own, which need --features and --set visual_stride=SECONDS.",
            rich_help_panel=panels.RECIPES,
        ),
    ] = None,
    audio: Annotated[
        str | None,
        Option(
            help="The recipe's audio features: whisper, vggish, none, or a name for your own, "
            "which need --features and --set audio_stride=SECONDS.",
            rich_help_panel=panels.RECIPES,
        ),
    ] = None,
    post_attention: Annotated[
        str | None,
        Option(
            help="The recipe's post-attention module: none, aoa, pam, dm, qm or km.",
            rich_help_panel=panels.RECIPES,
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="Override a hyperparameter of the recipe, such as epochs=10. "
            "The option can be repeated.",
            rich_help_panel=panels.RECIPES,
        ),
    ] = None,
    glove: Annotated[
        Path | None,
        Option(
            help="A text file of GloVe word embeddings, for the recipes "
            f"{', '.join(RECIPES_WITH_GLOVE)}.",
            rich_help_panel=panels.RECIPES,
        ),
    ] = None,
    encoder: Annotated[
        Path | None,
        Option(
            help="For the recipe bmt-proposer, the BMT checkpoint whose encoder is copied and "
            "frozen.",
            rich_help_panel=panels.RECIPES,
        ),
    ] = None,
    seed: Annotated[
        int, Option(min=0, help="The random seed for the initial weights and the batch order.")
    ] = 0,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
    features: options.FeaturesOption = None,
    weights: options.FeatureWeightsOption = None,
) -> None:
    """Fine-tune a model on your corrections, or train a new model with --recipe.

    Name the training data with one of --project, --clips and --labels. To resume after a stop, run
    the command again.
    """
    if output:
        options.check_suffix(output, ".safetensors")
    runtime = options.runtime_config(device, pretrained, features, weights)
    shortcuts = {"visual": visual, "audio": audio, "post_attention": post_attention}
    overrides = {name: value for name, value in shortcuts.items() if value}
    overrides.update(_parse_overrides(settings or []))
    data = _DataOptions(
        clips=clips,
        project=project,
        labels=labels,
        annotator=annotator,
        validation=validation,
        videos=videos,
    )

    if recipe is not None and recipe not in _RECIPES:
        plugin_recipes = [PLUGIN_PREFIX + name for name in plugins.NETWORKS.installed]
        if recipe not in plugin_recipes:
            raise BadParameter(f"choose a recipe among {', '.join((*_RECIPES, *plugin_recipes))}")
    source = data.check()
    _check_recipe_options(recipe, clips=clips, glove=glove, encoder=encoder, overrides=overrides)
    if model and recipe:
        raise BadParameter("--model names a model to fine-tune, and cannot be used with --recipe")
    if back and (not project or output or recipe or model):
        raise BadParameter("--go-back takes only --project")

    model_names = [model] if model else []
    if project and recipe is None:
        base_model = ModelSelection.from_names(model_names, runtime)
        if back:
            finetune.roll_back(project, base_model)
        else:
            finetune.finetune_on_project(
                project, annotator, base_model, output, seed, prefer_active_model=not model
            )
    elif output is None:
        raise BadParameter("name the checkpoint with --output")
    elif recipe is None:
        base_model = ModelSelection.from_names(model_names, runtime)
        finetune.run_finetune_job(build_finetune_job(source, data.load(), base_model, output, seed))
    elif recipe in BUILT_IN_MODELS:
        run_job(TrainAdapterJob(source, output, runtime, preset=recipe, seed=seed), output)
    else:
        try:
            model_config, training_config = configure_preset(recipe, {"seed": seed, **overrides})
        except ValueError as error:
            raise BadParameter(str(error)) from error
        dataset = data.load(finished_only=recipe == PROPOSER)
        job = TrainPaperModelJob(
            source,
            output,
            runtime,
            dataset,
            model_config,
            training_config,
            glove=glove,
            encoder=encoder,
        )
        # Under torchrun, which sets RANK, only the first process prints.
        run_job(job, output, quiet=os.environ.get("RANK", "0") != "0")


def _check_recipe_options(
    recipe: str | None,
    *,
    clips: Path | None,
    glove: Path | None,
    encoder: Path | None,
    overrides: dict[str, str],
) -> None:
    """Raise a usage error if an option does not apply to the chosen recipe."""
    if glove and recipe not in RECIPES_WITH_GLOVE:
        raise BadParameter(f"only these recipes use GloVe: {', '.join(RECIPES_WITH_GLOVE)}")
    if encoder and recipe != PROPOSER:
        raise BadParameter("only bmt-proposer takes --encoder")
    if recipe in BUILT_IN_MODELS and not clips:
        raise BadParameter(
            f"the recipe {recipe} trains on --clips; to fine-tune on other data, "
            f"use --model {recipe} instead"
        )
    if overrides and (recipe is None or recipe in BUILT_IN_MODELS):
        raise BadParameter(
            "only the papers' recipes can be changed; "
            f"choose one of {', '.join(PRESETS)} with --recipe"
        )


def _parse_overrides(arguments: list[str]) -> dict[str, str]:
    """Turn the NAME=VALUE values of --set into a dictionary."""
    overrides = {}
    for argument in arguments:
        name, separator, value = argument.partition("=")
        if not separator:
            raise BadParameter(f"write {argument} as NAME=VALUE", param_hint="--set")
        overrides[name.strip().replace("-", "_")] = value
    return overrides
