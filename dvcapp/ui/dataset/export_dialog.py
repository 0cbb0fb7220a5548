"""The dialog that previews an export, and the one that shows its progress."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QProgressDialog, QWidget

from dvcapp.core.annotation.schema import Schema
from dvcapp.core.errors import UserError
from dvcapp.core.excerpts import file_of
from dvcapp.core.progress import CancelledError
from dvcapp.formats import registry
from dvcapp.formats.base import FIELD_TASK_PREFIX
from dvcapp.formats.times import parse_frame_rate
from dvcapp.store.project import Project
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog, PreviewResult, single_path
from dvcapp.ui.dialogs.report import ReportBlock
from dvcapp.workflows.exchange.export_options import DEFAULT_TITLE, ExportOptions, read_citation
from dvcapp.workflows.exchange.exporting import check_destination, describe_losses
from dvcapp.workflows.exchange.selection import CaptionFilter, SelectedCaptions, select_captions

_TASK_LABELS = {
    "caption": "An event's caption",
    "events": "A video's timed events",
    "grounding": "The time of a sentence",
}
_EXTRA_LABELS = {
    "draft": "Each event's source draft",
    "rejected": "Rows for rejected drafts",
    "path": "The video's path",
}
_PLACEHOLDER_LABELS = {"video": "<video>, for Qwen-VL", "image": "<image>, for LLaVA-Video"}
_BOXES_PER_ROW = 3
_MAX_SHARD_SIZE = 1_000_000
_PROGRESS_WIDTH_PX = 380
_REPORT_INTERVAL_S = 0.1


@dataclass(frozen=True)
class PlannedExport:
    """What to write, how and where."""

    selected: SelectedCaptions
    options: ExportOptions
    output: Path


class ExportDialog(PreviewDialog):
    """Offers the options that the chosen format takes. Its outcome is a `PlannedExport`."""

    def __init__(self, parent: QWidget, project: Project, splits: Sequence[str]) -> None:
        super().__init__(parent, "Export or publish", "Export", partial(_preview, project.path))
        self.resize(860, 680)
        schema = project.settings.schema
        formats = {name: each.title for name, each in registry.writable_formats().items()}
        self.add_choice("format", "Format", formats)
        self.fields["format"].setMaxVisibleItems(len(formats))
        self._add_selection_fields(project, schema, splits)
        self._add_format_fields(schema)
        self._add_publishing_fields()
        self.add_paths("output", "File or folder", project.path.with_suffix(""), kind="new")
        self.fields["format"].currentIndexChanged.connect(self._choose_default_clips)
        self.fields["format"].currentIndexChanged.connect(self._show_rows)
        self.fields["clips"].toggled.connect(self._show_rows)
        self.fields["card"].toggled.connect(self._show_rows)
        self._show_rows()

    def _add_selection_fields(
        self, project: Project, schema: Schema, splits: Sequence[str]
    ) -> None:
        sources = {CaptionFilter(): "All reviewed events"}
        for name in sorted(project.history.annotators()):
            sources[CaptionFilter(annotator=name)] = f"The events of annotator “{name}”"
        sources[CaptionFilter(drafts=True)] = "The latest drafts"
        self.add_choice("events", "Events", sources)
        self.add_choice("split", "Split", {None: "All"} | {split: split for split in splits})
        tracks = {track.label: track.label for track in schema.tracks}
        self.add_choice("track", "Track", {None: "All"} | tracks)
        self._form.setRowVisible(self.fields["track"], len(tracks) > 1)
        self.add_text("where", "Only with", placeholder="Such as action=grasp, success=yes")
        self._form.setRowVisible(self.fields["where"], any(each.fields for each in schema.tracks))

    def _add_format_fields(self, schema: Schema) -> None:
        field_tasks = {
            FIELD_TASK_PREFIX + field.name: f"The field “{field.name}”"
            for track in schema.tracks
            for field in track.fields
        }
        self._add_checkboxes("tasks", "Ask for", _TASK_LABELS | field_tasks, checked="caption")
        self.add_text("prompt", "Prompt for a caption", placeholder="By default, the project's")
        self.add_choice("placeholder", "Tag for the video", _PLACEHOLDER_LABELS)
        self.add_number(
            "shard_size", "Samples in a shard", ExportOptions.shard_size, _MAX_SHARD_SIZE
        )
        self._add_checkboxes("include", "Add", _EXTRA_LABELS)
        self.add_checkbox("clips", "Add a video clip of each event")
        self.add_text(
            "size", "Clip size", placeholder="448 limits the longer side, and 832x480 crops to that"
        )
        self.add_text("fps", "Clip frame rate", placeholder="By default, the video's own")
        self.add_checkbox("bom", "Start the file with a byte-order mark, which Excel needs")

    def _add_publishing_fields(self) -> None:
        self.add_text(
            "version",
            "Publish as version",
            placeholder="Such as 1.0. This adds a manifest, and replaces names with numbers",
        )
        self.add_checkbox("names", "Keep annotators' names and notes in a published dataset")
        self.add_checkbox("card", "Write a dataset card with a licence, a citation and statistics")
        self.add_text("title", "Title", placeholder="The dataset's name")
        self.add_text("license", "Licence", placeholder="Such as cc-by-4.0")
        self.add_text("citation", "Citation", placeholder="Its text, or the path of a .bib file")

    def _add_checkboxes(
        self, name: str, label: str, titles: Mapping[str, str], checked: str | None = None
    ) -> None:
        """Add a row of check boxes. Its value is the keys of those that are checked."""
        row = QWidget()
        layout = QGridLayout(row)
        layout.setContentsMargins(0, 0, 0, 0)
        boxes = {key: QCheckBox(title.replace("&", "&&")) for key, title in titles.items()}
        for index, (key, box) in enumerate(boxes.items()):
            box.setObjectName(key)
            box.setChecked(key == checked)
            box.toggled.connect(self._invalidate)
            layout.addWidget(box, *divmod(index, _BOXES_PER_ROW))
        self._add_row(
            name, label, row, lambda: tuple(key for key in boxes if boxes[key].isChecked())
        )
        self._tab_stops[-1:] = boxes.values()

    def _choose_default_clips(self) -> None:
        self.fields["clips"].setChecked(ExportOptions(self.values["format"]).has_clips)

    def _show_rows(self) -> None:
        for name, is_visible in _visible_rows(self.values).items():
            self._form.setRowVisible(self.fields[name], is_visible)


class ExportProgress(QProgressDialog):
    """A `ProgressReporter` for an export's thread. It appears at the first report."""

    _reported = Signal(str, int, int)

    def __init__(
        self, parent: QWidget, notice: Callable[[str], None], closing: threading.Event
    ) -> None:
        """The export is cancelled by the Stop button, and once `closing` is set."""
        super().__init__("", "Stop", 0, 0, parent, autoReset=False, autoClose=False)
        self.setWindowTitle("Export")
        self.setMinimumWidth(_PROGRESS_WIDTH_PX)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.reset()  # or else it would appear by itself after a few seconds
        self.notice = notice
        self._closing = closing
        self._next_report_s = 0.0
        self._stopped = threading.Event()
        self.canceled.connect(self._stopped.set)
        self._reported.connect(self._show_progress, Qt.ConnectionType.QueuedConnection)

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        if self._stopped.is_set() or self._closing.is_set():
            raise CancelledError
        if time.monotonic() >= self._next_report_s:  # small files are written by the thousand
            self._next_report_s = time.monotonic() + _REPORT_INTERVAL_S
            self._reported.emit(stage, done, total)

    def _show_progress(self, stage: str, done: int, total: int) -> None:
        if self._stopped.is_set():
            return
        self.setLabelText(f"{stage}: {done:,} of {total:,}" if total else f"{stage}…")
        self.setMaximum(total)
        self.setValue(done)
        self.show()


def _visible_rows(values: FormValues) -> dict[str, bool]:
    """Return, for each field that does not always apply, whether it applies to these values."""
    options = ExportOptions(values["format"])
    file_format = options.file_format
    can_choose_clips = file_format.supports_clips and values["format"] != "clip-pairs"
    if can_choose_clips:
        options = replace(options, clips=values["clips"])
    format_options = "tasks", "prompt", "placeholder", "shard_size", "include", "size", "fps"
    return {
        "clips": can_choose_clips,
        "bom": file_format.layout != "folder",
        **{name: options.takes(name) for name in format_options},
        **{name: bool(values["card"]) for name in ("title", "license", "citation")},
    }


def _options(values: FormValues) -> ExportOptions:
    """Return the options of the rows that are shown. Raises `UserError` if one is impossible."""
    chosen = {name: values[name] for name, is_shown in _visible_rows(values).items() if is_shown}
    if "fps" in chosen:
        chosen["fps"] = parse_frame_rate(values["fps"])
        if values["fps"] and chosen["fps"] is None:
            raise UserError(values["fps"], "this is not a frame rate", "Write it like 29.97.")
    if chosen.get("tasks") == ():
        raise UserError("The conversations", "they ask for nothing", "Check at least one box.")
    if values["card"]:
        chosen["citation"] = read_citation(values["citation"])
        chosen["title"] = values["title"] or DEFAULT_TITLE
    options = ExportOptions(
        values["format"], version=values["version"] or None, keep_names=values["names"], **chosen
    )
    options.check()
    return options


def _preview(project_path: Path, values: FormValues) -> PreviewResult:
    options = _options(values)
    file_format = options.file_format
    output = single_path(values, "output", "The file")
    if file_format.layout == "file" and not output.suffix:
        output = output.with_name(output.name + file_format.suffixes[0])
    check_destination(output, file_format)
    where = tuple(filter(str.strip, values["where"].split(",")))
    selection = replace(values["events"], split=values["split"], track=values["track"], where=where)
    warnings: list[str] = []
    with Project(project_path) as project:
        selected = select_captions(project, selection, warnings.append)
    if options.has_clips:
        paths = [video.path for video in selected.videos if video.captions]
        if count := sum(path is None or not file_of(path).exists() for path in paths):
            cause = f"videos that have no file to cut them from: {count:,}"
            raise UserError("The clips", cause, "Choose File > Find moved videos first.")
    blocks: list[ReportBlock] = [f"{selected.summary} go to {output}."]
    if output.exists():
        blocks.append("⚠ This replaces what is there.")
    if losses := describe_losses(options.format):
        blocks.append(losses)
    blocks.extend(f"⚠ {text}" for text in warnings)
    return blocks, PlannedExport(selected, options, output)
