"""Options that several commands share."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli import PRETRAINED_VARIABLE
from dvcapp.core.jobs import Machine
from dvcapp.formats.registry import format_name

ProjectPath = Annotated[Path, Option("--project", "-p", help="The project file, NAME.dvcproj.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON in place of text.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would be added, and add nothing.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same choice.")]
ModelNames = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="NAME_OR_PATH",
        help="fast, accurate, a checkpoint or a SmolVLM2 folder. Repeat it to add a proposer.",
    ),
]
Device = Annotated[
    str | None,
    Option("--device", help="cuda, cuda:N, mps or cpu. By default, the first of these that works."),
]
Pretrained = Annotated[
    Path | None,
    Option(
        "--pretrained",
        envvar=PRETRAINED_VARIABLE,
        help="A folder that holds the pretrained models, so that nothing is downloaded.",
    ),
]
FeatureFiles = Annotated[
    list[Path] | None,
    Option("--features", help="A folder or file of features that were extracted before."),
]
FeatureWeights = Annotated[
    list[Path] | None,
    Option("--feature-weights", help="A folder or file with the weights of VGGish or I3D."),
]
Sentence = Annotated[
    str | None, Option("--text", metavar="SENTENCE", help="Force the model through this sentence.")
]
LayersOff = Annotated[
    list[str] | None, Option("--off", metavar="LAYER", help="Switch PAM off here. Can be repeated.")
]
Muted = Annotated[
    list[str] | None,
    Option("--mute", metavar="SENSE", help="Set the features of sound or picture to zero."),
]
Split = Annotated[str | None, Option("--split", metavar="NAME", help="Only this split.")]
CheckpointOutput = Annotated[
    Path, Option("--output", "-o", help="The checkpoint, NAME.safetensors.")
]
VideoFolder = Annotated[Path | None, Option("--videos", help="The folder of the labels' videos.")]


def machine_of(
    device: Device, pretrained: Pretrained, features: FeatureFiles, weights: FeatureWeights
) -> Machine:
    return Machine(device, pretrained, tuple(features or ()), tuple(weights or ()))


def check_among(known: Collection[str], value: str | None, option: str) -> None:
    if value is not None and value not in known:
        raise BadParameter(f"choose one of {', '.join(known)}", param_hint=option)


def format_among(known: Collection[str], written: str) -> str:
    check_among(known, name := format_name(written), "--format")
    return name


def check_suffix(output: Path, suffix: str) -> None:
    if output.suffix != suffix:
        raise BadParameter(f"the name must end in {suffix}", param_hint="--output")
