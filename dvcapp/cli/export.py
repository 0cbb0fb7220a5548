"""`dvcapp export`."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import ProjectPath
from dvcapp.cli.terminal import emit, say, warn
from dvcapp.formats import FORMATS
from dvcapp.store.project import Project
from dvcapp.workflows import exchange


def export(
    project: ProjectPath,
    format_name: Annotated[str, Option("--format", "-f", help=f"{', '.join(FORMATS)}.")],
    output: Annotated[
        Path,
        Option("--output", "-o", help="A file, - for standard output, or for vtt also a folder."),
    ],
    annotator: Annotated[str | None, Option(help="Only this person's events.")] = None,
    drafts: Annotated[
        bool, Option("--drafts", help="Each video's latest run, in place of reviewed events.")
    ] = False,
    video: Annotated[str | None, Option(metavar="ID", help="Only this video.")] = None,
) -> None:
    """Write the events that people accepted, edited or wrote."""
    file_format = FORMATS.get(format_name.lower())
    if file_format is None:
        raise BadParameter(f"choose one of {', '.join(FORMATS)}", param_hint="--format")
    if drafts and annotator:
        raise BadParameter("drafts have no annotator", param_hint="--annotator")
    with Project(project) as opened:
        videos = exchange.gather(opened, exchange.Selection(drafts, annotator, video), warn)
    if str(output) == "-":
        emit(exchange.render(videos, file_format, "Standard output"))
    else:
        exchange.write(videos, file_format, output)
    say(f"Exported events: {sum(len(v.captions) for v in videos)}, of videos: {len(videos)}.")
