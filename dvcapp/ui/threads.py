"""Slow reading, done off the window's thread."""

import threading
from collections.abc import Iterable
from itertools import chain

from PySide6.QtCore import QObject, Qt, Signal

from dvcapp.core.errors import UserError, error_summary


class GeneratorWorker(QObject):
    """Runs one generator at a time in a thread, and hands its items to the window's thread."""

    yielded = Signal(object)
    failed = Signal(object)  # UserError
    _made = Signal(object, object)

    def __init__(self, parent: QObject, gate: threading.Event | None = None) -> None:
        """The work waits whenever `gate` is clear."""
        super().__init__(parent)
        self._gate = gate
        self._abandoned = threading.Event()
        self._threads: list[threading.Thread] = []
        self._made.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def is_running(self) -> bool:
        return not self._abandoned.is_set() and any(t.is_alive() for t in self._threads[:1])

    def start(self, items: Iterable[object]) -> None:
        """Take up `items`. Whatever ran before is abandoned, and delivers nothing more.

        None is not delivered: it only lets slow work be paused or abandoned.
        """
        self.cancel()
        self._abandoned = threading.Event()
        thread = threading.Thread(target=self._run, args=(items, self._abandoned), daemon=True)
        self._threads = [thread, *(old for old in self._threads if old.is_alive())]
        thread.start()

    def cancel(self) -> None:
        self._abandoned.set()

    def close(self) -> None:
        self.cancel()
        for thread in self._threads:
            thread.join()

    def _run(self, items: Iterable[object], abandoned: threading.Event) -> None:
        try:
            # With a gate, the first item waits too. Without, it is made even if abandoned at once.
            for item in chain([None] * (self._gate is not None), items):
                if abandoned.is_set():
                    return
                if item is not None:
                    self._made.emit(abandoned, item)
                if self._gate is not None:
                    self._gate.wait()
        except UserError as error:
            if not abandoned.is_set():
                self._made.emit(abandoned, error)
        except Exception as error:  # whoever waits is told, and then the thread's hook logs it
            cause = f"it stopped unexpectedly ({error_summary(error)})"
            if not abandoned.is_set():
                self._made.emit(abandoned, UserError("Work in the background", cause, "Try again."))
            raise

    def _deliver(self, abandoned: threading.Event, item: object) -> None:
        if not abandoned.is_set():
            (self.failed if isinstance(item, UserError) else self.yielded).emit(item)
