"""The `dvcapp import` command."""

import dataclasses
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from dvcapp.cli import panels
from dvcapp.cli.exchange.format_option import ListFormatsOption, importable_format_name
from dvcapp.cli.options import DryRunOption, ProjectOption
from dvcapp.cli.preview import print_preview
from dvcapp.cli.projects import open_with_backup
from dvcapp.core.errors import UserError
from dvcapp.formats.context import ReadOptions
from dvcapp.formats.tables.mapping import parse_column_choices
from dvcapp.formats.times import TimeUnit
from dvcapp.system.memory import gc_disabled
from dvcapp.system.paths import login_name
from dvcapp.workflows.exchange.importing import ImportOptions, apply_import, plan_import
from dvcapp.workflows.exchange.reading import read_annotation_files
from dvcapp.workflows.exchange.video_matching import NamesakeChoice


def import_files(
    files: Annotated[
        list[Path], Argument(help="Annotation files, or folders that hold them.", readable=False)
    ],
    project: ProjectOption,
    annotator: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The annotator to import the events under. With --drafts, the model's name.",
        ),
    ] = None,
    drafts: Annotated[
        bool, Option("--drafts", help="Import the events as a model's drafts, to be reviewed.")
    ] = False,
    format_name: Annotated[
        str | None,
        Option(
            "--format",
            "-f",
            help="The files' format. By default it is detected from their content. "
            "See --list-formats.",
        ),
    ] = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Put all the imported videos in this split.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Remove the annotator's other events from these videos.")
    ] = False,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=COLUMN",
            help="Read a table's column, by its name or number, as the video, start, end, span, "
            'duration, caption or another role. "video=" uses none. Can be repeated.',
            rich_help_panel=panels.TABLES,
        ),
    ] = None,
    field: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Keep a table's column as a field. Can be repeated.",
            rich_help_panel=panels.TABLES,
        ),
    ] = None,
    all_fields: Annotated[
        bool,
        Option(
            "--all-fields",
            help="Keep every column that has no other use as a field.",
            rich_help_panel=panels.TABLES,
        ),
    ] = False,
    track: Annotated[
        str | None,
        Option(
            metavar="NAME", help='Put all the events on this track. "captions" is the default one.'
        ),
    ] = None,
    time_unit: Annotated[
        TimeUnit | None,
        Option(
            help="The unit of a table's times, instead of the guess.", rich_help_panel=panels.TABLES
        ),
    ] = None,
    video: Annotated[
        str | None,
        Option(
            metavar="ID",
            help="The video that the file describes, if it describes only one.",
            rich_help_panel=panels.READING,
        ),
    ] = None,
    namesakes: Annotated[
        NamesakeChoice | None,
        Option(
            help="Say whether videos that have the names of the project's, but another folder or "
            "duration, are the same videos or different ones.",
            rich_help_panel=panels.READING,
        ),
    ] = None,
    sheet: Annotated[
        list[str] | None,
        Option(
            help="Read only this sheet of a workbook. Can be repeated.",
            rich_help_panel=panels.TABLES,
        ),
    ] = None,
    encoding: Annotated[
        str | None,
        Option(
            help="The encoding of text that is not Unicode, such as cp1251.",
            rich_help_panel=panels.READING,
        ),
    ] = None,
    frame_rate: Annotated[
        float | None,
        Option(
            min=0.001,
            max=10_000,
            help="The frames per second, if the times count frames.",
            rich_help_panel=panels.READING,
        ),
    ] = None,
    tier: Annotated[
        list[str] | None,
        Option(
            help="Read only this ELAN tier, or this list of a JSON file. Can be repeated.",
            rich_help_panel=panels.READING,
        ),
    ] = None,
    camera: Annotated[
        str | None,
        Option(
            metavar="KEY",
            help="The camera to show the episodes of a LeRobot dataset from.",
            rich_help_panel=panels.READING,
        ),
    ] = None,
    collapse: Annotated[
        bool,
        Option(
            "--collapse",
            help="Keep each line of rolling subtitles only once.",
            rich_help_panel=panels.READING,
        ),
    ] = False,
    strict: Annotated[
        bool, Option("--strict", help="Import nothing if any part of a file would be skipped.")
    ] = False,
    dry_run: DryRunOption = False,
    list_formats: ListFormatsOption = False,
) -> None:
    """Import annotation files as an annotator's events, or as drafts.

    The videos are not needed, and importing the same file again changes nothing.
    """
    if drafts and replace:
        cause = "it cannot be used with --drafts, since new drafts always replace the old ones"
        raise BadParameter(cause, param_hint="--replace")
    try:
        columns = parse_column_choices(column or ())
    except UserError as error:
        raise BadParameter(str(error), param_hint="--column") from error
    read_options = ReadOptions(
        format=importable_format_name(format_name) if format_name else None,
        encoding=encoding,
        frame_rate=frame_rate,
        tiers=tuple(tier or ()),
        sheets=tuple(sheet or ()),
        columns=columns,
        time_unit=time_unit,
        video=video.strip() if video else None,
        collapse_rolling=collapse,
        camera=camera,
        fields=tuple(field or ()),
        all_fields=all_fields,
    )
    import_options = ImportOptions(
        annotator=annotator.strip() if annotator else None,
        drafts=drafts,
        split=split,
        replace=replace,
        namesakes=namesakes,
        track=track,
    )
    with gc_disabled(), open_with_backup(project, create=True) as opened:
        read_options = dataclasses.replace(read_options, schema=opened.settings.schema)
        results = read_annotation_files(files, read_options)
        plan = plan_import(opened, results, import_options)
        refused = [result.path for result in results if strict and result.skipped]
        should_apply = not dry_run and not refused
        if should_apply:
            plan = apply_import(opened, plan, login_name())
    print_preview(plan, applied=should_apply)
    if refused:
        remedy = "Correct them, or leave out --strict."
        raise UserError(refused[0], "parts of it cannot be read", remedy)
