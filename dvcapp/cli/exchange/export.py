"""The `dvcapp export` command."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.exchange.format_option import ListFormatsOption, exportable_format_name
from dvcapp.cli.options import ProjectOption
from dvcapp.cli.printing import print_file, print_status, print_warning
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows.exchange.exporting import (
    ExportOptions,
    describe_losses,
    export_captions,
    render,
)
from dvcapp.workflows.exchange.selection import CaptionFilter, select_captions

_SIGNAL_EXIT_BASE = 128  # shells report a signal as this plus its number


def export(
    project: ProjectOption,
    format_name: Annotated[
        str,
        Option(
            "--format",
            "-f",
            help="The format to write, such as jsonl, csv, activitynet, vtt or huggingface. "
            "See --list-formats.",
        ),
    ],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="The file to write, or - for standard output. For a dataset folder, or a format "
            "with one file per video, name a folder.",
        ),
    ],
    annotator: Annotated[str | None, Option(help="Export only this annotator's events.")] = None,
    drafts: Annotated[
        bool, Option("--drafts", help="Export each video's latest drafts, not reviewed events.")
    ] = False,
    model: Annotated[
        str | None, Option(metavar="NAME", help="With --drafts, export this model's latest drafts.")
    ] = None,
    video: Annotated[str | None, Option(metavar="ID", help="Export only this video.")] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="Export only this split.")] = None,
    manifest: Annotated[
        str | None,
        Option(
            metavar="VERSION",
            help="Publish as this version: add a manifest, and replace annotators' names with "
            "numbers.",
        ),
    ] = None,
    names: Annotated[
        bool, Option("--names", help="Keep annotators' names and notes in a published dataset.")
    ] = False,
    clips: Annotated[
        bool, Option("--clips", help="In a huggingface folder, add a video clip of each event.")
    ] = False,
    bom: Annotated[
        bool, Option("--bom", help="Start the file with a byte-order mark, which Excel needs.")
    ] = False,
    list_formats: ListFormatsOption = False,
) -> None:
    """Export the events that people accepted, edited, wrote or imported."""
    options = ExportOptions(
        format=exportable_format_name(format_name),
        bom=bom,
        clips=clips,
        version=manifest,
        keep_names=names,
    )
    to_stdout = str(output) == "-"
    if drafts and annotator:
        raise BadParameter("drafts have no annotator, so --annotator cannot be used with --drafts")
    if model and not drafts:
        raise BadParameter("--model can only be used with --drafts")
    if clips and not options.file_format.supports_clips:
        raise BadParameter("--clips needs a format that holds clips, such as huggingface")
    if to_stdout and options.is_publication:
        raise BadParameter("a dataset folder or a manifest cannot go to standard output")
    selection = CaptionFilter(
        drafts=drafts, annotator=annotator, video=video, split=split, model=model
    )
    with gc_disabled(), Project(project) as opened:
        selected = select_captions(opened, selection, print_warning)
        if to_stdout:
            print_file(render(selected.videos, options, "Standard output", print_warning))
        else:
            with _exiting_on_sigterm():
                export_captions(selected, options, output, print_warning)
    print_status(f"Exported {selected.summary}. {describe_losses(options.format)}".rstrip())


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Make `kill` unwind the stack as Ctrl+C does, so that unfinished files are removed."""

    def exit_now(signal_number: int, _frame: object) -> None:
        raise SystemExit(_SIGNAL_EXIT_BASE + signal_number)

    previous_handler = signal.signal(signal.SIGTERM, exit_now)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
