"""A dialog of options, over a preview that follows them and is worked out in the background."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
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

FormValues = Mapping[str, Any]
PreviewFunction = Callable[
    [FormValues], tuple[Sequence[ReportBlock], object]
]  # gives what to show, and a result
_SETTLE_MS = 250


class PreviewDialog(QDialog):
    """Its main button works only once the preview has a result for the options as they stand."""

    def __init__(
        self, parent: QWidget, title: str, button: str | None, preview: PreviewFunction
    ) -> None:
        """`preview` runs in another thread. Without a `button`, there is only something to read."""
        super().__init__(parent)
        self.setWindowTitle(title)
        self.fields: dict[str, Any] = {}
        self.outcome: Any = None
        self.is_ready = False
        self.report = ReportView("Preview")
        self._preview = preview
        self._getters: dict[str, Callable[[], object]] = {}
        self._rows = QFormLayout()
        self._stops: list[QWidget] = []  # for Tab
        self._working = GeneratorWorker(self)
        self._working.yielded.connect(lambda found: self._show(*found))
        self._working.failed.connect(lambda error: self._show([f"⚠ {error}"], None))
        self._waiting = QTimer(self, interval=_SETTLE_MS, singleShot=True)
        self._waiting.timeout.connect(self._start)
        kinds = QDialogButtonBox.StandardButton
        buttons = self._buttons = QDialogButtonBox(kinds.Cancel if button else kinds.Close)
        self.accept_button = buttons.addButton(button or "", QDialogButtonBox.ButtonRole.AcceptRole)
        self.accept_button.setVisible(bool(button))
        for each in buttons.findChildren(QPushButton) if button else ():
            each.setAutoDefault(False)  # or Enter would cancel while the preview is being made
        self.accept_button.setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addLayout(self._rows)
        layout.addWidget(self.report, 1)
        layout.addWidget(buttons)
        self.resize(860, 620)

    @property
    def values(self) -> FormValues:
        return {name: get() for name, get in self._getters.items()}

    def add_text(self, name: str, label: str, value: str = "", placeholder: str = "") -> None:
        field = QLineEdit(value, placeholderText=placeholder)
        field.textChanged.connect(self._outdate)
        self._add(name, label, field, lambda: field.text().strip())

    def add_checkbox(self, name: str, label: str, value: bool = False) -> None:
        field = QCheckBox(label)
        field.setChecked(value)
        field.toggled.connect(self._outdate)
        self._add(name, "", field, field.isChecked)

    def add_number(self, name: str, label: str, value: int, most: int, suffix: str = "") -> None:
        field = QSpinBox(maximum=most, suffix=suffix)
        field.setValue(value)
        field.valueChanged.connect(self._outdate)
        self._add(name, label, field, field.value)

    def add_choice(self, name: str, label: str, titles: Mapping[Any, str]) -> None:
        field = QComboBox()
        field.addItems(list(titles.values()))
        field.currentIndexChanged.connect(self._outdate)
        self._add(name, label, field, lambda: list(titles)[field.currentIndex()])

    def add_paths(self, name: str, label: str, value: Path | None, kind: str = "files") -> None:
        """Add a field for existing "files", a "folder" or a "new" file. Its value is a list."""
        field, browse, both = (
            QLineEdit(str(value or "")),
            QPushButton("Choose…", autoDefault=False),
            QWidget(),
        )
        field.textChanged.connect(self._outdate)
        browse.clicked.connect(
            lambda: field.setText(
                " | ".join(self._browse(label, field.text(), kind)) or field.text()
            )
        )
        both.setLayout(factory.hbox(field, browse))
        self._add(
            name,
            label,
            both,
            lambda: [Path(p.strip()).expanduser() for p in field.text().split(" | ") if p.strip()],
        )
        self.fields[name] = factory.with_accessible_name(field, label)

    def ask(self) -> bool:
        """Show the dialog, and return whether its main button was pressed."""
        self._outdate()
        self._start()
        chain = [*self._stops, self.report, *self._buttons.buttons()]
        for pair in pairwise(chain):
            self.setTabOrder(*pair)
        chain[0].setFocus()
        accepted = bool(self.exec())
        self._waiting.stop()
        self._working.cancel()
        self.deleteLater()
        return accepted

    def _add(self, name: str, label: str, field: QWidget, get: Callable[[], object]) -> None:
        self.fields[name], self._getters[name] = field, get
        self._rows.addRow(label, field)
        self._stops += [field] if field.layout() is None else field.findChildren(QWidget)

    def _browse(self, title: str, start: str, kind: str) -> list[str]:
        if kind == "files":
            return QFileDialog.getOpenFileNames(self, title, start)[0]
        if kind == "folder":
            return [QFileDialog.getExistingDirectory(self, title, start)]
        return [QFileDialog.getSaveFileName(self, title, start)[0]]

    def _outdate(self) -> None:
        self.is_ready = False
        self._working.cancel()
        self.accept_button.setEnabled(False)
        self._waiting.start()

    def _start(self) -> None:
        self._waiting.stop()
        self.report.show_blocks(["Working…"])
        self._working.start(_once(self._preview, self.values))

    def _show(self, parts: Sequence[ReportBlock], outcome: object) -> None:
        self.outcome, self.is_ready = outcome, True
        self.report.show_blocks(parts)
        self.accept_button.setEnabled(outcome is not None)


def _once(preview: PreviewFunction, values: FormValues) -> Iterator[object]:
    yield preview(values)


def single_path(values: FormValues, name: str, what: str) -> Path:
    if len(values[name]) != 1:
        raise UserError(
            what, "none is named" if not values[name] else "several are named", "Choose one."
        )
    path: Path = values[name][0]
    return path
