"""`dvcapp export`."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import ProjectPath, format_among
from dvcapp.cli.printing import emit, say, warn
from dvcapp.formats.registry import DATASET_FOLDER, WRITABLE
from dvcapp.store.project import Project
from dvcapp.system.memory import without_collecting
from dvcapp.workflows.exchange import exporting
from dvcapp.workflows.exchange.selection import Selection, gather


def export(
    project: ProjectPath,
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
    how = exporting.Export(format_among(WRITABLE, format_name), bom, clips, manifest, names)
    printing = str(output) == "-"
    faults = {
        "drafts have no annotator": drafts and annotator,
        "--model goes with --drafts": model and not drafts,
        f"--clips goes with -f {DATASET_FOLDER}": clips and how.format != DATASET_FOLDER,
        "a dataset folder or a manifest cannot go to standard output": printing and how.publishes,
    }
    for fault in (text for text, found in faults.items() if found):
        raise BadParameter(fault)
    with without_collecting(), Project(project) as opened:
        gathered = gather(opened, Selection(drafts, annotator, video, split, model), warn)
        if printing:
            emit(exporting.render(gathered.videos, how, "Standard output"))
        else:
            exporting.write(gathered, how, output, warn)
    say(f"Exported {gathered.counts}. {exporting.drops(how.format)}")
