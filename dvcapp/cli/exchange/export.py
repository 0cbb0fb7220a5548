"""The `dvcapp export` command."""

import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli import panels
from dvcapp.cli.exchange.format_option import ListFormatsOption, exportable_format_name
from dvcapp.cli.options import ProjectOption
from dvcapp.cli.printing import print_file, print_status, print_warning
from dvcapp.core.errors import UserError
from dvcapp.core.progress import ProgressReporter
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows.exchange.export_options import read_citation, split_choices
from dvcapp.workflows.exchange.exporting import (
    ExportOptions,
    describe_losses,
    export_captions,
    render,
    videos_to_write,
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
            help="The format to write, such as jsonl, csv, activitynet, vtt or sharegpt. "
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
    annotator: Annotated[
        str | None,
        Option(help="Export only this annotator's events.", rich_help_panel=panels.EVENT_SELECTION),
    ] = None,
    drafts: Annotated[
        bool,
        Option(
            "--drafts",
            help="Export each video's latest drafts, not reviewed events.",
            rich_help_panel=panels.EVENT_SELECTION,
        ),
    ] = False,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="With --drafts, export this model's latest drafts.",
            rich_help_panel=panels.EVENT_SELECTION,
        ),
    ] = None,
    video: Annotated[
        str | None,
        Option(
            metavar="ID", help="Export only this video.", rich_help_panel=panels.EVENT_SELECTION
        ),
    ] = None,
    split: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Export only this split.", rich_help_panel=panels.EVENT_SELECTION
        ),
    ] = None,
    manifest: Annotated[
        str | None,
        Option(
            metavar="VERSION",
            help="Publish as this version: add a manifest, and replace annotators' names with "
            "numbers.",
            rich_help_panel=panels.PUBLISHING,
        ),
    ] = None,
    names: Annotated[
        bool,
        Option(
            "--names",
            help="Keep annotators' names and notes in a published dataset.",
            rich_help_panel=panels.PUBLISHING,
        ),
    ] = False,
    track: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Export only this track.", rich_help_panel=panels.EVENT_SELECTION
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD=VALUE",
            help="Export only the events that have this value. Can be repeated.",
            rich_help_panel=panels.EVENT_SELECTION,
        ),
    ] = None,
    include: Annotated[
        list[str] | None,
        Option(
            metavar="EXTRA",
            help="In a table, add each event's source draft (draft), rows for the rejected drafts "
            "(rejected) or the video's path (path). Can be repeated.",
        ),
    ] = None,
    bom: Annotated[
        bool, Option("--bom", help="Start the file with a byte-order mark, which Excel needs.")
    ] = False,
    clips: Annotated[
        bool | None,
        Option(
            "--clips/--no-clips",
            help="Add a video clip of each event. The formats for training have clips by default, "
            "and huggingface does not.",
            rich_help_panel=panels.TRAINING_DATA,
        ),
    ] = None,
    size: Annotated[
        str,
        Option(
            metavar="PIXELS",
            help="Limit the clips' longer side, as in 448, or scale and crop them, as in 832x480.",
            rich_help_panel=panels.TRAINING_DATA,
        ),
    ] = "",
    fps: Annotated[
        float | None,
        Option(
            help="Give the clips this constant frame rate.", rich_help_panel=panels.TRAINING_DATA
        ),
    ] = None,
    workers: Annotated[
        int | None,
        Option(
            help="How many clips to cut at once. By default, one for each core.",
            rich_help_panel=panels.TRAINING_DATA,
        ),
    ] = None,
    task: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="What conversations ask for: caption (the default), events, grounding, fields or "
            "field:NAME. Can be repeated.",
            rich_help_panel=panels.TRAINING_DATA,
        ),
    ] = None,
    prompt: Annotated[
        str,
        Option(
            metavar="TEXT",
            help="The question with which conversations ask for a caption.",
            rich_help_panel=panels.TRAINING_DATA,
        ),
    ] = "",
    placeholder: Annotated[
        str,
        Option(
            metavar="TAG",
            help="The tag for the video in llava: video for Qwen-VL, or image for LLaVA-Video.",
            rich_help_panel=panels.TRAINING_DATA,
        ),
    ] = ExportOptions.placeholder,
    shard_size: Annotated[
        int,
        Option(
            metavar="N",
            help="The number of samples in a webdataset shard.",
            rich_help_panel=panels.TRAINING_DATA,
        ),
    ] = ExportOptions.shard_size,
    title: Annotated[
        str,
        Option(
            metavar="TEXT",
            help="The title for the dataset card.",
            rich_help_panel=panels.PUBLISHING,
        ),
    ] = "",
    license_name: Annotated[
        str,
        Option(
            "--license",
            metavar="ID",
            help="The dataset card's licence, such as cc-by-4.0.",
            rich_help_panel=panels.PUBLISHING,
        ),
    ] = "",
    citation: Annotated[
        str,
        Option(
            metavar="TEXT",
            help="The dataset card's citation, or a .bib file that holds it.",
            rich_help_panel=panels.PUBLISHING,
        ),
    ] = "",
    list_formats: ListFormatsOption = False,
) -> None:
    """Export the events that people accepted, edited, wrote or imported."""
    options = ExportOptions(
        format=exportable_format_name(format_name),
        bom=bom,
        clips=clips,
        version=manifest,
        keep_names=names,
        size=size,
        fps=fps,
        workers=workers,
        tasks=split_choices(task or ()),
        prompt=prompt,
        placeholder=placeholder.strip("<>"),
        shard_size=shard_size,
        include=split_choices(include or ()),
        title=title,
        license=license_name,
        citation=read_citation(citation),
    )
    to_stdout = str(output) == "-"
    if drafts and annotator:
        raise BadParameter("drafts have no annotator, so --annotator cannot be used with --drafts")
    if model and not drafts:
        raise BadParameter("--model can only be used with --drafts")
    try:
        options.check()
    except UserError as error:
        raise BadParameter(f"{error.cause}. {error.remedy}", param_hint=error.subject) from error
    if to_stdout and (options.is_publication or options.has_full_card):
        raise BadParameter("a dataset folder, a manifest or a card cannot go to standard output")
    selection = CaptionFilter(
        drafts=drafts,
        annotator=annotator,
        video=video,
        split=split,
        model=model,
        track=track,
        where=tuple(where or ()),
    )
    with gc_disabled(), Project(project) as opened:
        selected = select_captions(opened, selection, print_warning)
    if to_stdout:
        videos = videos_to_write(selected, options, print_warning)
        print_file(render(videos, options, "Standard output", print_warning, selected.settings))
        summary = selected.summary
    else:
        with _exiting_on_sigterm(), _progress_display(options) as display:
            summary = export_captions(selected, options, output, print_warning, display)
    print_status(f"Exported {summary}. {describe_losses(options.format)}".rstrip())


def _progress_display(options: ExportOptions) -> AbstractContextManager[ProgressReporter | None]:
    """Return a display for the exports that write videos. The others take only a moment."""
    if not options.has_clips and options.format != "lerobot":
        return nullcontext()
    from dvcapp.cli.terminal import ProgressDisplay  # Rich takes long to import

    return ProgressDisplay()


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
