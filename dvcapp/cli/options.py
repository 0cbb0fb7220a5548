"""Options that several commands share."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli import PRETRAINED_VARIABLE
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.formats.registry import canonical_format_name

ProjectOption = Annotated[Path, Option("--project", "-p", help="The project file, NAME.dvcproj.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON in place of text.")]
DryRunOption = Annotated[
    bool, Option("--dry-run", help="Show what would be added, and add nothing.")
]
SeedOption = Annotated[int, Option(min=0, help="The same seed gives the same choice.")]
ModelsOption = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="NAME_OR_PATH",
        help="fast, accurate, a checkpoint or a SmolVLM2 folder. Repeat it to add a proposer.",
    ),
]
DeviceOption = Annotated[
    str | None,
    Option("--device", help="cuda, cuda:N, mps or cpu. By default, the first of these that works."),
]
PretrainedOption = Annotated[
    Path | None,
    Option(
        "--pretrained",
        envvar=PRETRAINED_VARIABLE,
        help="A folder that holds the pretrained models, so that nothing is downloaded.",
    ),
]
FeaturesOption = Annotated[
    list[Path] | None,
    Option("--features", help="A folder or file of features that were extracted before."),
]
FeatureWeightsOption = Annotated[
    list[Path] | None,
    Option("--feature-weights", help="A folder or file with the weights of VGGish or I3D."),
]
ForcedTextOption = Annotated[
    str | None, Option("--text", metavar="SENTENCE", help="Force the model through this sentence.")
]
LayersOffOption = Annotated[
    list[str] | None, Option("--off", metavar="LAYER", help="Switch PAM off here. Can be repeated.")
]
MuteOption = Annotated[
    list[str] | None,
    Option("--mute", metavar="SENSE", help="Set the features of sound or picture to zero."),
]
SplitOption = Annotated[str | None, Option("--split", metavar="NAME", help="Only this split.")]
CheckpointOutputOption = Annotated[
    Path, Option("--output", "-o", help="The checkpoint, NAME.safetensors.")
]
VideoFolderOption = Annotated[
    Path | None, Option("--videos", help="The folder of the labels' videos.")
]


def runtime_config(
    device: DeviceOption,
    pretrained: PretrainedOption,
    features: FeaturesOption,
    weights: FeatureWeightsOption,
) -> RuntimeConfig:
    return RuntimeConfig(device, pretrained, tuple(features or ()), tuple(weights or ()))


def check_choice(known: Collection[str], value: str | None, option: str) -> None:
    if value is not None and value not in known:
        raise BadParameter(f"choose one of {', '.join(known)}", param_hint=option)


def resolve_format(known: Collection[str], written: str) -> str:
    check_choice(known, name := canonical_format_name(written), "--format")
    return name


def check_suffix(output: Path, suffix: str) -> None:
    if output.suffix != suffix:
        raise BadParameter(f"the name must end in {suffix}", param_hint="--output")
