"""Options that several commands share, and checks of their values."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli import PRETRAINED_VARIABLE
from dvcapp.core.jobs import RuntimeConfig

ProjectOption = Annotated[Path, Option("--project", "-p", help="The project file (NAME.dvcproj).")]
JsonOption = Annotated[bool, Option("--json", help="Print the result as JSON instead of text.")]
DryRunOption = Annotated[
    bool, Option("--dry-run", help="Show what would be added, without changing the project.")
]
SeedOption = Annotated[
    int, Option(min=0, help="The random seed. The same seed always gives the same selection.")
]
ModelsOption = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="NAME_OR_PATH",
        help="The captioning model: fast, accurate, a checkpoint file, a SmolVLM2 folder, or a "
        "plug-in's NAME or NAME:LOCATION. "
        "Give the option a second time to add the checkpoint of a trained event proposer.",
    ),
]
DeviceOption = Annotated[
    str | None,
    Option(
        "--device",
        help="The device to run the model on: cuda, cuda:N, mps or cpu. "
        "The default is the first of these that is available.",
    ),
]
PretrainedOption = Annotated[
    Path | None,
    Option(
        "--pretrained",
        envvar=PRETRAINED_VARIABLE,
        help="Load the pretrained models from this folder instead of downloading them.",
    ),
]
FeaturesOption = Annotated[
    list[Path] | None,
    Option(
        "--features",
        help="Read precomputed features from this file or folder. The option can be repeated.",
    ),
]
FeatureWeightsOption = Annotated[
    list[Path] | None,
    Option(
        "--feature-weights",
        help="Extract VGGish or I3D features with the weights in this file or folder. "
        "The option can be repeated.",
    ),
]
ForcedTextOption = Annotated[
    str | None,
    Option(
        "--text",
        metavar="SENTENCE",
        help="Trace this sentence with teacher forcing instead of generating a caption.",
    ),
]
LayersOffOption = Annotated[
    list[str] | None,
    Option(
        "--off",
        metavar="LAYER",
        help="Disable the post-attention modulator (PAM) in this layer, as an ablation. "
        "The option can be repeated.",
    ),
]
MuteOption = Annotated[
    list[str] | None,
    Option(
        "--mute",
        metavar="MODALITY",
        help="Set the features of one modality, sound or picture, to zero, as an ablation.",
    ),
]
SplitOption = Annotated[
    str | None,
    Option("--split", metavar="NAME", help="Use only the videos in this dataset split."),
]
CheckpointOutputOption = Annotated[
    Path, Option("--output", "-o", help="The checkpoint file to write (NAME.safetensors).")
]
VideoFolderOption = Annotated[
    Path | None,
    Option("--videos", help="The folder that holds the videos named in the label files."),
]


def runtime_config(
    device: str | None,
    pretrained: Path | None,
    features: list[Path] | None,
    weights: list[Path] | None,
) -> RuntimeConfig:
    """Combine the values of --device, --pretrained, --features and --feature-weights."""
    return RuntimeConfig(
        device=device,
        pretrained_dir=pretrained,
        features=tuple(features or ()),
        weights=tuple(weights or ()),
    )


def check_choice(choices: Collection[str], value: str | None, option: str) -> None:
    """Raise a usage error if `option` was given a value that is not among `choices`."""
    if value is not None and value not in choices:
        raise BadParameter(f"choose one of {', '.join(choices)}", param_hint=option)


def check_suffix(output: Path, suffix: str) -> None:
    """Raise a usage error unless the file name given to --output ends in `suffix`."""
    if output.suffix != suffix:
        raise BadParameter(f"the file name must end in {suffix}", param_hint="--output")
