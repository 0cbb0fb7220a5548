"""The dialog that previews an import, and lets the user change how the files are read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox, QGridLayout, QWidget

from dvcapp.core.errors import UserError
from dvcapp.formats import registry
from dvcapp.formats.context import ReadOptions
from dvcapp.formats.tables.table import ColumnError, ColumnReport
from dvcapp.formats.tables.time_columns import UNIT_WORDS
from dvcapp.formats.times import TimeUnit, parse_frame_rate
from dvcapp.store.project import Project
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog, PreviewResult
from dvcapp.ui.dialogs.report import describe_plan
from dvcapp.ui.widgets import factory
from dvcapp.workflows.exchange.importing import DEFAULT_AUTHOR, ImportOptions, plan_import
from dvcapp.workflows.exchange.reading import read_annotation_files

_ROLE_LABELS = {
    "video": "Video",
    "caption": "Caption",
    "annotator": "Annotator",
    "start": "Start",
    "end": "End",
    "duration": "Duration",
    "span": "Start and end",
    "status": "Status",
    "split": "Split",
    "track": "Track",
}
_NAMESAKE_TITLES = {
    None: "Go by the evidence, if a video's name matches but its folder or duration does not",
    "same": "Such videos are the same",
    "different": "Such videos are different",
}
_ROLES_PER_ROW = 2
_MAX_COLUMNS = 200  # in a drop-down list
_MIN_CHOICE_CHARACTERS = 12


class ColumnChooser(QWidget):
    """A drop-down list for each role, of the columns that a table has."""

    def __init__(self) -> None:
        super().__init__()
        self.boxes: dict[str, QComboBox] = {}  # by role
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for index, (role, label) in enumerate(_ROLE_LABELS.items()):
            box = factory.with_accessible_name(QComboBox(), f"The column for: {label}")
            box.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            box.setMinimumContentsLength(_MIN_CHOICE_CHARACTERS)
            box.addItem("Automatic", None)
            box.addItem("None", "")
            row, place = divmod(index, _ROLES_PER_ROW)
            layout.addWidget(factory.plain_label(label, "muted"), row, 2 * place)
            layout.addWidget(box, row, 2 * place + 1)
            layout.setColumnStretch(2 * place + 1, 1)
            self.boxes[role] = box

    def choices(self) -> dict[str, str]:
        """Return the column of each role that the user has set, and "" for none."""
        names = {role: box.currentData() for role, box in self.boxes.items()}
        return {role: name for role, name in names.items() if name is not None}

    def show_columns(self, reports: Sequence[ColumnReport]) -> None:
        """Offer the columns of these tables, and say which ones were picked automatically."""
        names = list(dict.fromkeys(name for report in reports for name in report.names))
        picked = {use.role: use.name for report in reports for use in report.uses}
        for role, box in self.boxes.items():
            with QSignalBlocker(box):
                is_picked = role in picked and box.currentData() is None
                box.setItemText(0, f"{picked[role]} (auto)" if is_picked else "Automatic")
                for name in names[:_MAX_COLUMNS]:
                    if box.findData(name) < 0:
                        box.addItem(name, name)


class _ImportPreview:
    """Plans an import on the dialog's worker thread, and remembers the columns that it found."""

    def __init__(self, project_path: Path, files: Sequence[Path]) -> None:
        self._project_path = project_path
        self._files = files
        self.columns: Sequence[ColumnReport] = ()

    def __call__(self, values: FormValues) -> PreviewResult:
        with Project(self._project_path, create=True) as project:
            read_options = replace(_read_options(values), schema=project.settings.schema)
        try:
            results = read_annotation_files(self._files, read_options)
        except ColumnError as error:
            self.columns = [ColumnReport(error.names, uses=())]
            raise
        self.columns = [report for result in results for report in result.columns]
        options = ImportOptions(
            annotator=values["annotator"] or None,
            drafts=values["drafts"],
            split=values["split"] or None,
            replace=values["replace"],
            namesakes=values["namesakes"],
            track=values["track"] or None,
        )
        with Project(self._project_path, create=True) as project:
            plan = plan_import(project, results, options)
        return describe_plan(plan), plan if plan.batch else None


class ImportDialog(PreviewDialog):
    """Its outcome is an `ImportPlan`."""

    def __init__(self, parent: QWidget, project_path: Path, files: Sequence[Path]) -> None:
        self._import_preview = _ImportPreview(project_path, files)
        super().__init__(
            parent,
            f"Import into {project_path.name}",
            "Import",
            self._import_preview,
            side_by_side=True,
        )
        self.resize(1280, 680)
        self.column_chooser = ColumnChooser()
        self._add_import_fields()
        self._add_reading_fields()
        self._show_columns()
        self.previewed.connect(self._show_columns)

    def _add_import_fields(self) -> None:
        self.add_text(
            "annotator",
            "Annotator or model",
            placeholder=f"By default, the name in the file, or else “{DEFAULT_AUTHOR}”",
        )
        self.add_checkbox("drafts", "Import the events as a model's drafts, to be reviewed")
        self.add_checkbox("replace", "Remove the annotator's other events from these videos")
        self.add_checkbox("collapse", "Keep each line of rolling subtitles only once")
        self.add_text("split", "Split", placeholder="By default, the splits in the file")
        self.add_text("track", "Track", placeholder="By default, the tracks or tiers in the file")

    def _add_reading_fields(self) -> None:
        formats: dict[str | None, str] = {None: "Detect from the content"}
        formats.update((name, each.title) for name, each in registry.readable_formats().items())
        units: dict[str | None, str] = {None: "Automatic"}
        units.update((unit, UNIT_WORDS[unit].capitalize()) for unit in get_args(TimeUnit))
        self.add_choice("format", "Format", formats)
        self.add_text(
            "video", "Video id", placeholder="Names the video of a file that has only one"
        )
        self.add_choice("namesakes", "Namesakes", _NAMESAKE_TITLES)
        self._add_row("columns", "Columns", self.column_chooser, self.column_chooser.choices)
        self._tab_stops[-1:] = self.column_chooser.boxes.values()
        for box in self.column_chooser.boxes.values():
            box.currentIndexChanged.connect(self._invalidate)
        self.add_checkbox("all_fields", "Keep the other columns as fields")
        self.add_choice("time_unit", "Time unit", units)
        self.add_text(
            "encoding", "Encoding", placeholder="Needed only if the guess is wrong, such as cp1251"
        )
        self.add_text(
            "rate",
            "Frame rate",
            placeholder="Needed only if the times count frames. Label Studio's default is 24",
        )
        add_names = partial(self.add_text, placeholder="By default, all. Separate names with ;")
        add_names("tiers", "Tiers or lists")
        add_names("sheets", "Sheets")
        self.add_text("camera", "Camera", placeholder="Of a LeRobot dataset. By default, the first")

    def _show_columns(self) -> None:
        """Show the fields for tables only when a file has columns, or the user has set one."""
        reports = self._import_preview.columns
        self.column_chooser.show_columns(reports)
        is_needed = bool(reports or self.values["columns"] or self.values["time_unit"])
        for name in ("columns", "all_fields", "time_unit"):
            self._form.setRowVisible(self.fields[name], is_needed)


def _read_options(values: FormValues) -> ReadOptions:
    frame_rate = parse_frame_rate(values["rate"])
    if values["rate"] and frame_rate is None:
        raise UserError(values["rate"], "this is not a frame rate", "Write it like 29.97.")
    return ReadOptions(
        format=values["format"],
        encoding=values["encoding"] or None,
        frame_rate=frame_rate,
        tiers=_split_names(values["tiers"]),
        sheets=_split_names(values["sheets"]),
        columns=values["columns"],
        time_unit=values["time_unit"],
        video=values["video"] or None,
        collapse_rolling=values["collapse"],
        camera=values["camera"] or None,
        all_fields=values["all_fields"],
    )


def _split_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(";") if name.strip())
