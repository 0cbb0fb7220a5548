"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ProjectPath = Annotated[Path, Option("--project", "-p", help="The project file, NAME.dvcproj.")]
ModelName = Annotated[
    str, Option("--model", metavar="NAME_OR_PATH", help="A built-in model, or a checkpoint file.")
]
Device = Annotated[
    str | None,
    Option("--device", help="cuda, cuda:N, mps or cpu. By default, the first of these that works."),
]
Pretrained = Annotated[
    Path | None,
    Option(
        "--pretrained",
        envvar="DVCAPP_PRETRAINED",
        help="A folder that holds the pretrained models, so that nothing is downloaded.",
    ),
]
