"""`dvcapp diff`."""

from dataclasses import asdict, astuple
from pathlib import Path
from typing import Annotated

from typer import Argument

from dvcapp.cli.options import AsJson
from dvcapp.cli.printing import emit_json, emit_lines, say, warn
from dvcapp.core.quality.diff import differences
from dvcapp.core.text import tallied
from dvcapp.workflows.exchange.selection import captions_at

_Version = Annotated[
    Path, Argument(help="An export, a folder of them, or a project.", readable=False)
]


def diff(old: _Version, new: _Version, as_json: AsJson = False) -> None:
    """List what has changed between two versions of a dataset."""
    found = differences(captions_at(old, warn), captions_at(new, warn))
    if as_json:
        emit_json([asdict(each) for each in found])
    else:
        emit_lines("\t".join(astuple(each)).rstrip() for each in found)
    say(f"Changes: {tallied(each.kind for each in found)}.")
