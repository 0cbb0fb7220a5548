"""The `dvcapp convert` command, which converts the checkpoints of BMT and MART."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dvcapp.cli.options import CheckpointOutputOption, check_suffix
from dvcapp.cli.terminal import run_job
from dvcapp.core.jobs import ConvertJob


def convert(
    checkpoint: Annotated[
        Path, Argument(help="A checkpoint that was saved by the original code of BMT or MART.")
    ],
    output: CheckpointOutputOption,
    vocabulary: Annotated[
        Path | None,
        Option(
            help="A JSON file with the checkpoint's vocabulary. "
            "The default is the vocabulary of the released BMT model."
        ),
    ] = None,
    visual: Annotated[
        str | None,
        Option(
            help="The kind of visual features that a MART checkpoint was trained on. "
            "The kinds app-mot and coot are recognised without this option."
        ),
    ] = None,
) -> None:
    """Convert a checkpoint of the papers' own code to dvcapp's format.

    MART's code also writes the checkpoints of VTransformer, Transformer-XL and Transformer-XLRG.
    No code that is pickled in the checkpoint is run.
    """
    check_suffix(output, ".safetensors")
    job = ConvertJob(source=checkpoint, output=output, vocabulary=vocabulary, visual=visual)
    run_job(job, output)
