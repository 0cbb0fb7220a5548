"""The dialogs that move data into and out of a project: import, export and merge.

Each dialog previews its result. The `_preview_*` functions run on a worker thread, so they open
their own connection to the project. They return the text to show, and what to do if accepted.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from dvcapp.core.progress import CancelledError, ChangePreview
from dvcapp.store.project import Project
from dvcapp.ui.dataset.export_dialog import ExportDialog, ExportProgress, PlannedExport
from dvcapp.ui.dataset.import_dialog import ImportDialog
from dvcapp.ui.dialogs import questions
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog
from dvcapp.ui.dialogs.report import ReportBlock, describe_plan
from dvcapp.ui.services import Services
from dvcapp.workflows.exchange.exporting import ExportOptions, describe_losses, export_captions
from dvcapp.workflows.exchange.import_plan import ImportPlan
from dvcapp.workflows.exchange.importing import (
    apply_import,
)
from dvcapp.workflows.exchange.selection import CaptionFilter, select_captions
from dvcapp.workflows.team import merging
from dvcapp.workflows.videos import default_project_path

_Preview = tuple[list[ReportBlock], object]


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

        def plan(opened: Project) -> PlannedExport:
            selected = select_captions(opened, selection, self._tasks.noticed.emit)
            return PlannedExport(selected, options, output)

        self._start_export(project.path, plan)

    def publish(self) -> None:
        """Export with every option on offer, including a version and a manifest."""
        project = self._document.project
        if project is None or not self._document.save_all():
            return
        dialog = ExportDialog(self._window, project, self._document.splits)
        if dialog.ask():
            planned = dialog.outcome
            self._start_export(project.path, lambda opened: planned)

    def _start_export(self, project_path: Path, plan: Callable[[Project], PlannedExport]) -> None:
        announce = self._document.announced.emit
        warn = self._tasks.noticed.emit
        progress = ExportProgress(self._window, announce, self._tasks.closing)

        def export(opened: Project) -> None:
            try:
                planned = plan(opened)
                options, output = planned.options, planned.output
                summary = export_captions(planned.selected, options, output, warn, progress)
                announce(
                    f"Exported {summary} to {output}. {describe_losses(options.format)}".rstrip()
                )
            except CancelledError:
                announce("The export was stopped. Export to the same folder to resume it")
            finally:
                progress.deleteLater()

        self._tasks.start(project_path, export, lambda: None)

    def _show_applied(self, plan: ChangePreview, annotator: str | None = None) -> None:
        self._document.refresh(annotator)
        self._document.announced.emit(plan.summary)


def _preview_merge(project_path: Path, files: Sequence[Path], values: FormValues) -> _Preview:
    renames = merging.parse_annotator_renames(values["names"].split(";"))
    with Project(project_path) as project:
        plan = merging.plan_merge(project, files, renames)
    return describe_plan(plan), plan if plan else None
