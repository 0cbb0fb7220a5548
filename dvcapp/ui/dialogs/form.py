"""A form of options above a live preview, which is computed in a background thread."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from dvcapp.core.errors import UserError
from dvcapp.ui.dialogs.report import ReportBlock, ReportView
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.ui.widgets import factory

FormValues = Mapping[str, Any]  # by field name
# What to show, and the outcome to act on. An outcome of None disables the accept button.
PreviewResult = tuple[Sequence[ReportBlock], object]
PreviewFunction = Callable[[FormValues], PreviewResult]
PathKind = Literal["files", "folder", "new"]

PATH_SEPARATOR = " | "  # between several paths in one field
_DEBOUNCE_MS = 250


class PreviewDialog(QDialog):
    """A dialog that previews what its options would do, and updates the preview as they change.

    Add fields with the `add_*` methods, call `ask`, and then read `outcome`. The accept button is
    enabled only while `outcome` belongs to the options that are on the screen.

    A preview is one call that cannot be interrupted, and it may read a whole project. So only one
    runs at a time. If the options change meanwhile, its result is dropped, and the next preview
    starts from the newest options.
    """

    previewed = Signal()  # after a preview of the current options is shown

    def __init__(
        self,
        parent: QWidget,
        title: str,
        button: str | None,
        preview: PreviewFunction,
        *,
        side_by_side: bool = False,
    ) -> None:
        """`button` is the text of the accept button. Without one, the dialog is only a report.

        `preview` runs in another thread. A `UserError` that it raises is shown as the preview.
        With `side_by_side` it stands beside the form, which suits a form that is too tall.
        """
        super().__init__(parent)
        self.setWindowTitle(title)
        self.fields: dict[str, Any] = {}  # the input widgets, by field name
        self.outcome: Any = None
        self.is_ready = False  # whether the preview matches the current options
        self.report = ReportView("Preview")
        self._preview = preview
        self._getters: dict[str, Callable[[], object]] = {}
        self._form = QFormLayout()
        self._tab_stops: list[QWidget] = []
        self._is_computing = False
        self._has_edits = False  # the user has changed an option
        self._is_enter_waiting = False  # Enter was pressed before the preview was ready
        self._has_newer_options = False  # than those that the last preview started with

        self._worker = GeneratorWorker(self)
        self._worker.yielded.connect(self._receive_result)
        self._worker.failed.connect(self._receive_error)
        self._debounce = QTimer(self, interval=_DEBOUNCE_MS, singleShot=True)
        self._debounce.timeout.connect(self._start_preview)

        standard = QDialogButtonBox.StandardButton
        self._buttons = QDialogButtonBox(standard.Cancel if button else standard.Close)
        self.accept_button = self._buttons.addButton(
            button or "", QDialogButtonBox.ButtonRole.AcceptRole
        )
        self.accept_button.setVisible(bool(button))
        if button:
            # Otherwise Enter would press Cancel while the accept button is still disabled.
            for push_button in self._buttons.findChildren(QPushButton):
                push_button.setAutoDefault(False)
        self.accept_button.setDefault(True)
        self._buttons.accepted.connect(self.accept)
        self._buttons.rejected.connect(self.reject)

        layout = QVBoxLayout(self)
        body = QHBoxLayout() if side_by_side else QVBoxLayout()
        body.addLayout(self._form, stretch=1 if side_by_side else 0)
        body.addWidget(self.report, stretch=1)
        layout.addLayout(body, stretch=1)
        layout.addWidget(self._buttons)
        self.resize(860, 620)

    @property
    def values(self) -> FormValues:
        """The current value of every field."""
        return {name: get_value() for name, get_value in self._getters.items()}

    def add_text(self, name: str, label: str, value: str = "", placeholder: str = "") -> None:
        """Add a line of text. Its value has no surrounding whitespace."""
        field = QLineEdit(value, placeholderText=placeholder)
        field.textChanged.connect(self._invalidate)
        self._add_row(name, label, field, lambda: field.text().strip())

    def add_checkbox(self, name: str, label: str, value: bool = False) -> None:
        field = QCheckBox(label)
        field.setChecked(value)
        field.toggled.connect(self._invalidate)
        self._add_row(name, "", field, field.isChecked)

    def add_number(self, name: str, label: str, value: int, maximum: int, suffix: str = "") -> None:
        """Add a whole number from 0 to `maximum`."""
        field = QSpinBox(maximum=maximum, suffix=suffix)
        field.setValue(value)
        field.valueChanged.connect(self._invalidate)
        self._add_row(name, label, field, field.value)

    def add_choice(self, name: str, label: str, titles: Mapping[Any, str]) -> None:
        """Add a drop-down list of `titles`. Its value is the key of the chosen title."""
        field = QComboBox()
        field.addItems(list(titles.values()))
        field.currentIndexChanged.connect(self._invalidate)
        self._add_row(name, label, field, lambda: list(titles)[field.currentIndex()])

    def add_paths(
        self, name: str, label: str, value: Path | None, kind: PathKind = "files"
    ) -> None:
        """Add a field for existing files, a folder or a new file. Its value is a list of paths."""
        field = factory.with_accessible_name(QLineEdit(str(value or "")), label)
        field.textChanged.connect(self._invalidate)
        browse_button = QPushButton("Choose…", autoDefault=False)
        browse_button.clicked.connect(lambda: self._browse(field, label, kind))
        row = QWidget()
        row.setLayout(factory.hbox(field, browse_button))
        self.fields[name] = field
        self._getters[name] = lambda: _parse_paths(field.text())
        self._form.addRow(label, row)
        self._tab_stops += [field, browse_button]

    def add_names(self, name: str, label: str) -> None:
        """Add a field for names that may be those of files. Its value is the list, as typed."""
        self.add_paths(name, label, None)
        self._getters[name] = lambda: _parse_names(self.fields[name].text())

    def ask(self) -> bool:
        """Run the dialog, and return whether the user accepted it. It cannot be run twice."""
        self._invalidate()
        self._has_edits = False
        self._start_preview()
        tab_order = [*self._tab_stops, self.report, *self._buttons.buttons()]
        for earlier, later in pairwise(tab_order):
            self.setTabOrder(earlier, later)
        tab_order[0].setFocus()
        factory.fit_to_screen(self)
        accepted = bool(self.exec())
        self._debounce.stop()
        self._worker.cancel()
        self.deleteLater()
        return accepted

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Keep an Enter that follows typing, and act on it when the preview has caught up."""
        is_early = not self.is_ready and self._has_edits and self.accept_button.isVisible()
        if event.key() in factory.ENTER_KEYS and is_early:
            self._is_enter_waiting = True
            self._start_preview()
        else:
            super().keyPressEvent(event)

    def _add_row(
        self, name: str, label: str, field: QWidget, get_value: Callable[[], object]
    ) -> None:
        self.fields[name] = field
        self._getters[name] = get_value
        self._form.addRow(label, field)
        self._tab_stops.append(field)

    def _browse(self, field: QLineEdit, title: str, kind: PathKind) -> None:
        if kind == "files":
            names, _ = QFileDialog.getOpenFileNames(self, title, field.text())
            text = PATH_SEPARATOR.join(names)
        elif kind == "folder":
            text = QFileDialog.getExistingDirectory(self, title, field.text())
        else:
            text, _ = QFileDialog.getSaveFileName(self, title, field.text())
        if text:
            field.setText(text)

    def _invalidate(self) -> None:
        """Mark the preview as out of date, and compute it again once the user pauses."""
        self.is_ready = False
        self._has_newer_options = True
        self._has_edits = True
        self._is_enter_waiting = False
        self.accept_button.setEnabled(False)
        self._debounce.start()

    def _start_preview(self) -> None:
        self._debounce.stop()
        self.report.show_blocks(["Working…"])
        if self._is_computing:
            return  # `_receive_result` calls this again
        self._is_computing = True
        self._has_newer_options = False
        self._worker.start(_compute_preview(self._preview, self.values))

    def _receive_error(self, error: UserError) -> None:
        self._receive_result(([f"⚠ {error}"], None))

    def _receive_result(self, result: PreviewResult) -> None:
        self._is_computing = False
        if self._has_newer_options:
            if not self._debounce.isActive():
                self._start_preview()
            return
        blocks, self.outcome = result
        self.is_ready = True
        self.report.show_blocks(blocks)
        self.accept_button.setEnabled(self.outcome is not None)
        self.previewed.emit()
        # A warning must be read first, so it takes a second Enter.
        has_warning = any(isinstance(block, str) and block.startswith("⚠") for block in blocks)
        if self._is_enter_waiting and not has_warning:
            self.accept_button.click()
        self._is_enter_waiting = False


def _compute_preview(preview: PreviewFunction, values: FormValues) -> Iterator[PreviewResult]:
    yield preview(values)


def _parse_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(PATH_SEPARATOR) if name.strip()]


def _parse_paths(text: str) -> list[Path]:
    return [Path(name).expanduser() for name in _parse_names(text)]


def single_path(values: FormValues, name: str, what: str) -> Path:
    """Return the one path in a field, or raise a `UserError` whose subject is `what`."""
    paths: list[Path] = values[name]
    if not paths:
        raise UserError(what, "no path is given", "Choose one.")
    if len(paths) > 1:
        raise UserError(what, "several paths are given", "Choose one.")
    return paths[0]
