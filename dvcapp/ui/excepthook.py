"""Reporting uncaught exceptions from any thread, without stopping the application."""

import sys
import threading
from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from dvcapp.core.errors import UserError
from dvcapp.system.log import format_error_report, log_unexpected_error


class ExceptionHandler(QObject):
    """Installs itself as `sys.excepthook` and `threading.excepthook`.

    A `UserError` goes to `show_user_error`. Any other exception is logged, and shown in a dialog
    that does not take the keyboard focus.
    """

    _caught = Signal(object)  # carries the exception to the GUI thread

    def __init__(self, window: QWidget, show_user_error: Callable[[UserError], None]) -> None:
        super().__init__(window)
        self.dialog: QMessageBox | None = None
        self._window = window
        self._show_user_error = show_user_error
        # An exception in a timer or a repaint would recur endlessly, so each is reported once.
        self._reported: set[str] = set()
        self._caught.connect(self._report, Qt.ConnectionType.QueuedConnection)
        sys.excepthook = lambda _type, error, _traceback: self._caught.emit(error)
        threading.excepthook = lambda args: self._caught.emit(args.exc_value)

    def _report(self, error: BaseException) -> None:
        if isinstance(error, UserError):
            self._show_user_error(error)
            return
        details = format_error_report(error)
        if details in self._reported:
            return
        self._reported.add(details)
        if self.dialog is None:
            self.dialog = _create_dialog(self._window)
        self.dialog.setText(str(log_unexpected_error(error)))
        self.dialog.setDetailedText(details)
        self.dialog.show()


def _create_dialog(parent: QWidget) -> QMessageBox:
    dialog = QMessageBox(parent)
    dialog.setWindowTitle("Unexpected error")
    dialog.setIcon(QMessageBox.Icon.Warning)
    dialog.setTextFormat(Qt.TextFormat.PlainText)
    dialog.setStandardButtons(QMessageBox.StandardButton.Ok)
    dialog.setModal(False)
    dialog.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
    return dialog
