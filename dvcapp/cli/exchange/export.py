"""`dvcapp export`."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import ProjectOption, resolve_format
from dvcapp.cli.printing import print_bytes, print_status, print_warning
from dvcapp.formats.registry import HUGGINGFACE, WRITABLE
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows.exchange import exporting
from dvcapp.workflows.exchange.selection import CaptionFilter, select_captions


def export(
    project: ProjectOption,
    format_name: Annotated[str, Option("--format", "-f", help=f"{', '.join(WRITABLE)}.")],
    output: Annotated[
        Path,
        Option(
            "--output", "-o", help="A file, - for standard output, or for a file a video, a folder."
        ),
    ],
    annotator: Annotated[str | None, Option(help="Only this person's events.")] = None,
    drafts: Annotated[
        bool, Option("--drafts", help="Each video's latest run, in place of reviewed events.")
    ] = False,
    model: Annotated[
        str | None, Option(metavar="NAME", help="With --drafts, this model's latest.")
    ] = None,
    video: Annotated[str | None, Option(metavar="ID", help="Only this video.")] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="Only this split.")] = None,
    manifest: Annotated[
        str | None,
        Option(
            metavar="VERSION",
            help="Publish as this version: add a manifest, and number the annotators.",
        ),
    ] = None,
    names: Annotated[
        bool, Option("--names", help="Keep names and notes in what is published.")
    ] = False,
    clips: Annotated[
        bool, Option("--clips", help="In a huggingface folder, cut each event's clip.")
    ] = False,
    bom: Annotated[bool, Option("--bom", help="Start with a byte-order mark, for Excel.")] = False,
) -> None:
    """Write the events that people accepted, edited, wrote or imported."""
    how = exporting.ExportOptions(
        resolve_format(WRITABLE, format_name), bom, clips, manifest, names
    )
    printing = str(output) == "-"
    faults = {
        "drafts have no annotator": drafts and annotator,
        "--model goes with --drafts": model and not drafts,
        f"--clips goes with -f {HUGGINGFACE}": clips and how.format != HUGGINGFACE,
        "a dataset folder or a manifest cannot go to standard output": printing
        and how.is_publication,
    }
    for fault in (text for text, found in faults.items() if found):
        raise BadParameter(fault)
    with gc_disabled(), Project(project) as opened:
        gathered = select_captions(
            opened, CaptionFilter(drafts, annotator, video, split, model), print_warning
        )
        if printing:
            print_bytes(exporting.render(gathered.videos, how, "Standard output"))
        else:
            exporting.export_captions(gathered, how, output, print_warning)
    print_status(f"Exported {gathered.summary}. {exporting.describe_losses(how.format)}")
