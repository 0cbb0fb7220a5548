"""`dvcapp diff`."""

from dataclasses import asdict, astuple
from pathlib import Path
from typing import Annotated

from typer import Argument

from dvcapp.cli.options import JsonOption
from dvcapp.cli.printing import print_json, print_lines, print_status, print_warning
from dvcapp.core.quality.diff import diff_datasets
from dvcapp.core.text import format_counts
from dvcapp.workflows.exchange.selection import load_captions

_Version = Annotated[
    Path, Argument(help="An export, a folder of them, or a project.", readable=False)
]


def diff(old: _Version, new: _Version, as_json: JsonOption = False) -> None:
    """List what has changed between two versions of a dataset."""
    found = diff_datasets(load_captions(old, print_warning), load_captions(new, print_warning))
    if as_json:
        print_json([asdict(each) for each in found])
    else:
        print_lines("\t".join(astuple(each)).rstrip() for each in found)
    print_status(f"Changes: {format_counts(each.kind for each in found)}.")
