"""The dialogs that move data into and out of a project: import, export, assignment and merge.

Each dialog previews its result. The `_preview_*` functions run on a worker thread, so they open
their own connection to the project. They return the text to show, and what to do if accepted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from dvcapp.core.progress import ChangePreview
from dvcapp.formats import registry
from dvcapp.store.project import Project
from dvcapp.ui.dataset.import_dialog import ImportDialog
from dvcapp.ui.dialogs import questions
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog, single_path
from dvcapp.ui.dialogs.report import ReportBlock, describe_plan
from dvcapp.ui.services import Services
from dvcapp.workflows.exchange.exporting import ExportOptions, describe_losses, export_captions
from dvcapp.workflows.exchange.import_plan import ImportPlan
from dvcapp.workflows.exchange.importing import (
    apply_import,
)
from dvcapp.workflows.exchange.selection import CaptionFilter, SelectedCaptions, select_captions
from dvcapp.workflows.team import assignment, merging
from dvcapp.workflows.videos import default_project_path

_MAX_SEED = 99_999

_Preview = tuple[list[ReportBlock], object]


@dataclass(frozen=True)
class _PlannedExport:
    selected: SelectedCaptions
    options: ExportOptions
    output: Path


class ExchangeController:
    """Shows the dialogs, and runs what the user accepts in the background."""

    def __init__(self, window: QWidget, services: Services) -> None:
        self._window = window
        self._document = services.document
        self._opener = services.opener
        self._tasks = services.tasks

    def import_files(self, files: Sequence[Path]) -> None:
        """Import into the open project or, if there is none, into one beside the first file."""
        document = self._document
        if not files or not document.save_typing():
            return
        path = document.project.path if document.project else default_project_path(files[0])
        dialog = ImportDialog(self._window, path, files)
        if not dialog.ask():
            return
        plan: ImportPlan = dialog.outcome
        actor = document.annotator
        # A user with no work of their own in the project wants to see what they have imported.
        has_own_work = actor in document.annotators or bool(document.next_undo)
        annotator_to_show = None if has_own_work else next(iter(plan.batch.revisions), None)

        def show_imported() -> None:
            if document.project is None:
                self._opener.open([], path)
            self._show_applied(plan, annotator_to_show)

        self._tasks.start_write(
            path, "the import", lambda opened: apply_import(opened, plan, actor), show_imported
        )

    def merge_returns(self) -> None:
        """Merge the packages that annotators have sent back."""
        project = self._document.project
        if project is None or not self._document.save_typing():
            return
        files = questions.ask_returned_packages(self._window)
        if not files:
            return
        preview = partial(_preview_merge, project.path, files)
        dialog = PreviewDialog(self._window, "Merge returned packages", "Merge", preview)
        dialog.add_text(
            "names",
            "Rename annotators",
            placeholder="If two people used the same name: OLD=NEW, separated by semicolons",
        )
        if not dialog.ask():
            return
        plan = dialog.outcome
        actor = self._document.annotator
        self._tasks.start_write(
            project.path,
            "the merge",
            lambda opened: merging.apply_merge(opened, plan, actor),
            lambda: self._show_applied(plan),
        )

    def assign_videos(self) -> None:
        """Divide the videos among annotators, and write a package for each of them."""
        project = self._document.project
        if project is None or not self._document.save_all():
            return
        preview = partial(_preview_assignments, project.path)
        title = "Assign videos to annotators"
        dialog = PreviewDialog(self._window, title, "Write the packages", preview)
        _add_assignment_fields(dialog, default_folder=project.path.parent / "packages")
        if not dialog.ask():
            return
        assignments, folder = dialog.outcome
        self._tasks.start(
            project.path,
            lambda opened: assignment.write_packages(opened, assignments, folder),
            lambda: self._document.announced.emit(f"Wrote the packages to {folder}"),
        )

    def export(self, *, drafts: bool) -> None:
        """Export with the default options, asking only for a file and its format."""
        document = self._document
        project = document.project
        if project is None or document.video is None or not document.save_all():
            return
        title = "Export drafts" if drafts else "Export reviewed captions"
        choice = questions.ask_export(self._window, title, project.path)
        if choice is None:
            return
        output, format_name = choice
        options = ExportOptions(format_name)
        holds_one_video = options.file_format.layout == "file_per_video"
        video_name = document.video.name if holds_one_video else None
        selection = CaptionFilter(drafts=drafts, video=video_name)

        def plan(opened: Project) -> _PlannedExport:
            selected = select_captions(opened, selection, self._tasks.noticed.emit)
            return _PlannedExport(selected, options, output)

        self._start_export(project.path, plan)

    def publish(self) -> None:
        """Export with every option on offer, including a version and a manifest."""
        project = self._document.project
        if project is None or not self._document.save_all():
            return
        preview = partial(_preview_export, project.path)
        dialog = PreviewDialog(self._window, "Export or publish", "Export", preview)
        _add_export_fields(dialog, project, self._document.splits)
        if dialog.ask():
            planned = dialog.outcome
            self._start_export(project.path, lambda opened: planned)

    def _start_export(self, project_path: Path, plan: Callable[[Project], _PlannedExport]) -> None:
        def export(opened: Project) -> None:
            planned = plan(opened)
            warn = self._tasks.noticed.emit
            export_captions(planned.selected, planned.options, planned.output, warn)
            losses = describe_losses(planned.options.format)
            message = f"Exported {planned.selected.summary} to {planned.output}. {losses}"
            self._document.announced.emit(message.rstrip())

        self._tasks.start(project_path, export, lambda: None)

    def _show_applied(self, plan: ChangePreview, annotator: str | None = None) -> None:
        self._document.refresh(annotator)
        self._document.announced.emit(plan.summary)


def _preview_merge(project_path: Path, files: Sequence[Path], values: FormValues) -> _Preview:
    renames = merging.parse_annotator_renames(values["names"].split(";"))
    with Project(project_path) as project:
        plan = merging.plan_merge(project, files, renames)
    return describe_plan(plan), plan if plan else None


def _add_assignment_fields(dialog: PreviewDialog, default_folder: Path) -> None:
    defaults = assignment.AssignmentOptions(annotators=())
    dialog.add_text("names", "Annotators", placeholder="Their names, separated by commas")
    dialog.add_number(
        "shared",
        "Videos that every annotator gets",
        round(100 * defaults.shared_fraction),
        maximum=100,
        suffix="%",
    )
    dialog.add_number(
        "blind",
        "Shared videos that are sent without drafts",
        round(100 * defaults.blind_fraction),
        maximum=100,
        suffix="%",
    )
    dialog.add_number("seed", "Random seed", defaults.seed, maximum=_MAX_SEED)
    dialog.add_checkbox(
        "sent_back", "Do not divide the videos: give each annotator only those sent back with notes"
    )
    dialog.add_paths("folder", "Folder", default_folder, kind="folder")


def _preview_assignments(project_path: Path, values: FormValues) -> _Preview:
    folder = single_path(values, "folder", "The folder")
    options = assignment.AssignmentOptions(
        annotators=tuple(values["names"].split(",")),
        shared_fraction=values["shared"] / 100,
        blind_fraction=values["blind"] / 100,
        seed=values["seed"],
        sent_back_only=values["sent_back"],
    )
    warnings: list[str] = []
    with Project(project_path) as project:
        assignments = assignment.plan_assignments(project, options, folder, warnings.append)
    blocks: list[ReportBlock] = [
        *assignment.describe_assignments(assignments, folder),
        *warnings,
        assignment.PACKAGE_DESCRIPTION,
    ]
    return blocks, (assignments, folder)


def _add_export_fields(dialog: PreviewDialog, project: Project, splits: Sequence[str]) -> None:
    formats = {name: each.title for name, each in registry.writable_formats().items()}
    sources = {CaptionFilter(): "All reviewed events"}
    for name in sorted(project.history.annotators()):
        sources[CaptionFilter(annotator=name)] = f"The events of annotator “{name}”"
    sources[CaptionFilter(drafts=True)] = "The latest drafts"
    dialog.add_choice("format", "Format", formats)
    dialog.add_choice("events", "Events", sources)
    dialog.add_choice("split", "Split", {None: "All"} | {split: split for split in splits})
    dialog.add_text(
        "version",
        "Publish as version",
        placeholder="Such as 1.0. This adds a manifest, and replaces names with numbers",
    )
    dialog.add_checkbox("names", "Keep annotators' names and notes in a published dataset")
    dialog.add_checkbox("clips", "Add a video clip of each event to a dataset folder")
    dialog.add_checkbox("bom", "Start the file with a byte-order mark, which Excel needs")
    dialog.add_paths("output", "File or folder", project.path.with_suffix(""), kind="new")


def _preview_export(project_path: Path, values: FormValues) -> _Preview:
    file_format = registry.get_format(values["format"])
    output = single_path(values, "output", "The file")
    if file_format.layout == "file" and not output.suffix:
        output = output.with_name(output.name + file_format.suffixes[0])
    options = ExportOptions(
        format=values["format"],
        bom=values["bom"],
        clips=values["clips"] and file_format.supports_clips,
        version=values["version"] or None,
        keep_names=values["names"],
    )
    selection = replace(values["events"], split=values["split"])
    warnings: list[str] = []
    with Project(project_path) as project:
        selected = select_captions(project, selection, warnings.append)
    blocks: list[ReportBlock] = [f"{selected.summary} go to {output}."]
    if output.exists():
        blocks.append("This replaces what is there.")
    if losses := describe_losses(options.format):
        blocks.append(losses)
    blocks.extend(f"⚠ {text}" for text in warnings)
    return blocks, _PlannedExport(selected, options, output)
