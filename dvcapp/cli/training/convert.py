"""`dvcapp convert`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dvcapp.cli.options import CheckpointOutputOption, check_suffix
from dvcapp.cli.terminal import run_job
from dvcapp.core.jobs import ConvertJob


def convert(
    checkpoint: Annotated[Path, Argument(help="A file that BMT's or MART's own code wrote.")],
    output: CheckpointOutputOption,
    vocabulary: Annotated[
        Path | None, Option(help="Its words as JSON. By default, those of the released BMT.")
    ] = None,
    visual: Annotated[
        str | None, Option(help="The features of a MART file, if not app-mot or coot.")
    ] = None,
) -> None:
    """Turn a checkpoint of the papers' authors into a dvcapp one, running no code from it."""
    check_suffix(output, ".safetensors")
    run_job(ConvertJob(checkpoint, output, vocabulary, visual), output)
