"""Move videos and annotation files into and out of a script's project, and score its drafts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from dvcapp.api.conversion import StrPath, parse_path
from dvcapp.api.reporting import ScriptReporter, warn
from dvcapp.core.annotation.records import Video
from dvcapp.core.dataset import name_from_path
from dvcapp.core.errors import UserError
from dvcapp.formats import registry
from dvcapp.formats.context import ReadOptions
from dvcapp.formats.times import TimeUnit
from dvcapp.media.probe import probe
from dvcapp.store.database import ProjectError
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows.exchange.exporting import ExportOptions, export_captions
from dvcapp.workflows.exchange.importing import ImportOptions, apply_import, plan_import
from dvcapp.workflows.exchange.reading import read_annotation_files
from dvcapp.workflows.exchange.selection import CaptionFilter, select_captions
from dvcapp.workflows.exchange.video_matching import NamesakeChoice
from dvcapp.workflows.namesakes import NameResolver
from dvcapp.workflows.research.evaluation import PROTOCOLS, EvaluationOptions, evaluate
from dvcapp.workflows.videos import find_video_files, register_video


def add_video_files(project: Project, paths: Sequence[StrPath]) -> list[Video]:
    """Register the files that can be read. Raises `UserError` if there are none."""
    files = list(
        dict.fromkeys(file for path in paths for file in find_video_files(parse_path(path)))
    )
    videos = []
    names = NameResolver()
    with ScriptReporter() as reporter:
        for done, file in enumerate(files):
            reporter.progress(file.name, done, len(files))
            try:
                videos.append(
                    register_video(project, probe(file), name_from_path(file), warn, names)
                )
            except ProjectError:
                raise
            except UserError as error:
                reporter.failures.append(error)
    if reporter.failures and not videos:
        raise reporter.failures[0]
    for failure in reporter.failures:
        warn(str(failure))
    return videos


def import_files(
    project: Project,
    paths: Sequence[StrPath],
    actor: str,
    read_options: ReadOptions,
    options: ImportOptions,
) -> int:
    """Import as one step that `actor` can undo, and return the number of new events and drafts."""
    if not paths:
        raise UserError("The import", "no file is given", "Name a file or a folder.")
    if options.drafts and options.replace:
        cause = "new drafts always replace the old ones"
        raise UserError("The import", cause, "Leave out `replace`.")
    if read_options.time_unit is not None:
        _check_choice("The time unit", read_options.time_unit, get_args(TimeUnit))
    if read_options.format is not None:
        read_options = replace(read_options, format=_format_name(read_options.format))
    if options.namesakes is not None:
        _check_choice("The namesakes", options.namesakes, get_args(NamesakeChoice))
    read_options = replace(read_options, schema=project.settings.schema)
    with gc_disabled():
        files = read_annotation_files(list(map(parse_path, paths)), read_options)
        plan = plan_import(project, files, replace(options, fallback_annotator=actor))
        plan = apply_import(project, plan, actor)
    for warning in plan.warnings():
        warn(warning)
    return plan.counts["events"] + plan.counts["drafts"]


def export_files(
    project: Project, output: Path, selection: CaptionFilter, options: ExportOptions
) -> int:
    """Write an export, and return the number of events that were selected for it."""
    options = replace(options, format=_format_name(options.format))
    if selection.drafts and selection.annotator:
        raise UserError(output, "drafts have no annotator", "Leave out `annotator` or `drafts`.")
    options.check()
    with gc_disabled():
        selected = select_captions(project, selection, warn)
    with ScriptReporter() as reporter:
        export_captions(selected, options, output, warn, reporter)
    return sum(len(video.captions) for video in selected.videos)


def score_drafts(
    project: Path,
    references: Sequence[StrPath],
    *,
    protocol: str,
    model: str | None,
    split: str | None,
    only_predicted: bool,
) -> dict[str, float]:
    _check_choice("The protocol", protocol, PROTOCOLS)
    if not references:
        raise UserError("The references", "no file is given", "Name a file or a project.")
    options = EvaluationOptions(protocol, model=model, split=split, only_predicted=only_predicted)
    evaluation = evaluate(project, list(map(parse_path, references)), options)
    for warning in evaluation.warnings:
        warn(warning)
    return {metric: float(value) for metric, value in evaluation.score_table.scores.items()}


def _format_name(typed: str) -> str:
    name = registry.find_format_name(typed)
    if name is None:
        remedy = f"Choose one of {', '.join(registry.all_formats())}."
        raise UserError(f'The format "{typed}"', "there is no such format", remedy)
    return name


def _check_choice(subject: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UserError(subject, f"{value!r} is unknown", f"Choose one of {', '.join(choices)}.")
