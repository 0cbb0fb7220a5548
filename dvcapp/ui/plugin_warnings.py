"""Passing the warnings about broken plug-ins to the window, which may have no terminal."""

import logging

from PySide6.QtCore import QObject, Signal

from dvcapp import plugins


class PluginWarnings(QObject):
    """Emits each warning that the plug-in tables log, from whichever thread, until it is closed."""

    noticed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        logging.getLogger(plugins.__name__).addFilter(self._pass_on)

    def close(self) -> None:
        logging.getLogger(plugins.__name__).removeFilter(self._pass_on)

    def _pass_on(self, record: logging.LogRecord) -> bool:
        self.noticed.emit(record.getMessage().removeprefix("Warning: "))
        return True  # so that it goes to standard error too
