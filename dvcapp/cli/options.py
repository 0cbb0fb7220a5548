"""Options that several commands share, and checks of their values."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli import panels
from dvcapp.core.jobs import PRETRAINED_VARIABLE, RuntimeConfig
from dvcapp.core.models import server as servers
from dvcapp.core.models.server import ServerConfig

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
        help="The captioning model: fast, accurate, a checkpoint file, a SmolVLM2 folder, "
        "hf:REPO_OR_FOLDER for any vision-language model of transformers, "
        "openai:NAME for a model on --server, or a plug-in's NAME or NAME:LOCATION. "
        "Give the option a second time to add the checkpoint of a trained event proposer.",
    ),
]
ServerOption = Annotated[
    str | None,
    Option(
        "--server",
        metavar="URL",
        help="The OpenAI-compatible server to which --model openai:NAME sends frames, such as "
        f"{servers.EXAMPLE_URL}. Any key for it is read from {servers.API_KEY_VARIABLE}.",
        rich_help_panel=panels.SERVER,
    ),
]
ConcurrencyOption = Annotated[
    int,
    Option(
        "--concurrency",
        metavar="N",
        min=1,
        max=servers.MAX_CONCURRENCY,
        help="The most requests to send to the server at once.",
        rich_help_panel=panels.SERVER,
    ),
]
TimeoutOption = Annotated[
    int,
    Option(
        "--timeout",
        metavar="SECONDS",
        min=1,
        max=servers.MAX_TIMEOUT_S,
        help="Try again if the server answers no request for this long.",
        rich_help_panel=panels.SERVER,
    ),
]
DeviceOption = Annotated[
    str | None,
    Option(
        "--device",
        help="The device to run the model on: cuda, cuda:N, mps or cpu. "
        "The default is the first of these that works.",
        rich_help_panel=panels.RUNTIME,
    ),
]
PretrainedOption = Annotated[
    Path | None,
    Option(
        "--pretrained",
        envvar=PRETRAINED_VARIABLE,
        help="Load the pretrained models from this folder instead of downloading them.",
        rich_help_panel=panels.RUNTIME,
    ),
]
FeaturesOption = Annotated[
    list[Path] | None,
    Option(
        "--features",
        help="Read precomputed features from this file or folder. The option can be repeated.",
        rich_help_panel=panels.RUNTIME,
    ),
]
FeatureWeightsOption = Annotated[
    list[Path] | None,
    Option(
        "--feature-weights",
        help="Extract VGGish or I3D features with the weights in this file or folder. "
        "The option can be repeated.",
        rich_help_panel=panels.RUNTIME,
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
        help="Disable the post-attention modulator (PAM) in this layer, which is given by its "
        "name or its number. The option can be repeated.",
        rich_help_panel=panels.INTERVENTIONS,
    ),
]
MuteOption = Annotated[
    list[str] | None,
    Option(
        "--mute",
        metavar="MODALITY",
        help="Set the features of one modality, sound or picture, to zero, as an ablation.",
        rich_help_panel=panels.INTERVENTIONS,
    ),
]
KnockOutOption = Annotated[
    list[str] | None,
    Option(
        "--knock-out",
        metavar="LAYER:HEAD",
        help="Set the output of this attention head to zero. A layer is given by its name or its "
        "number, and heads are counted from 0. The option can be repeated.",
        rich_help_panel=panels.INTERVENTIONS,
    ),
]
FixAlphaOption = Annotated[
    list[str] | None,
    Option(
        "--fix-alpha",
        metavar="LAYER=VALUE",
        help="Make PAM use this α, from -1 to 1, in this layer. A value alone applies to all "
        "layers. The option can be repeated.",
        rich_help_panel=panels.INTERVENTIONS,
    ),
]
MaskOption = Annotated[
    list[str] | None,
    Option(
        "--mask",
        metavar="START-END",
        help="Set the picture to zero between these times of the video, in seconds. "
        "The option can be repeated.",
        rich_help_panel=panels.INTERVENTIONS,
    ),
]
ShuffleOption = Annotated[
    int | None,
    Option(
        "--shuffle",
        metavar="SEED",
        min=0,
        help="Give the model each segment's frames in a random order, drawn with this seed.",
        rich_help_panel=panels.INTERVENTIONS,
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
    server: ServerConfig | None = None,
) -> RuntimeConfig:
    """Combine the values of --device, --pretrained, --features and --feature-weights."""
    return RuntimeConfig(
        device=device,
        pretrained_dir=pretrained,
        features=tuple(features or ()),
        weights=tuple(weights or ()),
        server=server,
    )


def server_config(
    url: str | None,
    model_names: Iterable[str] | None,
    concurrency: int = servers.DEFAULT_CONCURRENCY,
    timeout_s: int = servers.DEFAULT_TIMEOUT_S,
) -> ServerConfig | None:
    """Combine the values of --server, --concurrency and --timeout, if a server is given."""
    if url is None:
        return None
    if not any(servers.is_server_model(name) for name in model_names or ()):
        raise BadParameter("it needs --model openai:NAME", param_hint="--server")
    return ServerConfig(servers.parse_server_url(url), concurrency, timeout_s)


def check_choice(choices: Collection[str], value: str | None, option: str) -> None:
    """Raise a usage error if `option` was given a value that is not among `choices`."""
    if value is not None and value not in choices:
        raise BadParameter(f"choose one of {', '.join(choices)}", param_hint=option)


def check_suffix(output: Path, suffix: str) -> None:
    """Raise a usage error unless the file name given to --output ends in `suffix`."""
    if output.suffix != suffix:
        raise BadParameter(f"the file name must end in {suffix}", param_hint="--output")
