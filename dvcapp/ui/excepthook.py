"""Errors that nothing else has caught, in any thread: logged and shown, while work goes on."""

import sys
import threading
from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from dvcapp.core.errors import UserError
from dvcapp.system.log import format_error_report, log_unexpected_error


class ExceptionHandler(QObject):
    _caught = Signal(object)

    def __init__(self, window: QWidget, tell: Callable[[UserError], None]) -> None:
        super().__init__(window)
        self.dialog: QMessageBox | None = None
        self._window = window
        self._tell = tell
        self._seen: set[str] = set()  # one in a timer or a repaint would come again and again
        self._caught.connect(self._show, Qt.ConnectionType.QueuedConnection)
        sys.excepthook = lambda _kind, error, _trace: self._caught.emit(error)
        threading.excepthook = lambda facts: self._caught.emit(facts.exc_value)

    def _show(self, error: BaseException) -> None:
        if isinstance(error, UserError):
            self._tell(error)
        elif (details := format_error_report(error)) not in self._seen:
            self._seen.add(details)
            if self.dialog is None:
                self.dialog = QMessageBox(self._window)
                self.dialog.setWindowTitle("Unexpected error")
                self.dialog.setIcon(QMessageBox.Icon.Warning)
                self.dialog.setTextFormat(Qt.TextFormat.PlainText)
                self.dialog.setStandardButtons(QMessageBox.StandardButton.Ok)
                self.dialog.setModal(False)
                self.dialog.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
            self.dialog.setText(str(log_unexpected_error(error)))
            self.dialog.setDetailedText(details)
            self.dialog.show()
