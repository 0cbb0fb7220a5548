"""The `dvcapp diff` command, which compares two versions of a dataset."""

from dataclasses import asdict, astuple
from pathlib import Path
from typing import Annotated

from typer import Argument

from dvcapp.cli.options import JsonOption
from dvcapp.cli.printing import print_json, print_lines, print_status, print_warning
from dvcapp.core.quality.diff import diff_datasets
from dvcapp.core.text import format_counts
from dvcapp.workflows.exchange.selection import load_captions

_VERSION_KINDS = "an exported file, a folder of exported files, or a project"


def diff(
    old: Annotated[Path, Argument(help=f"The earlier version: {_VERSION_KINDS}.", readable=False)],
    new: Annotated[Path, Argument(help=f"The later version: {_VERSION_KINDS}.", readable=False)],
    as_json: JsonOption = False,
) -> None:
    """List the events that differ between two versions of a dataset."""
    changes = diff_datasets(load_captions(old, print_warning), load_captions(new, print_warning))
    if as_json:
        print_json([asdict(change) for change in changes])
    else:
        print_lines("\t".join(astuple(change)).rstrip() for change in changes)
    print_status(f"Changes: {format_counts(change.kind for change in changes)}.")
