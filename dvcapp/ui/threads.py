"""Running slow work, such as reading files, outside the GUI thread."""

import threading
from collections.abc import Iterable

from PySide6.QtCore import QObject, Qt, Signal

from dvcapp.core.errors import UserError, error_summary
from dvcapp.ui.pause_gate import PauseGate


class GeneratorWorker(QObject):
    """Iterates over a generator in a background thread, and emits its items on the GUI thread.

    The work can be paused or cancelled only where the generator yields. It may yield None for that
    purpose alone, which is not emitted. A `UserError` that it yields or raises goes to `failed`.
    """

    yielded = Signal(object)
    failed = Signal(object)  # UserError
    _produced = Signal(object, object)  # the run's cancellation flag, and an item

    def __init__(self, parent: QObject, gate: PauseGate | None = None) -> None:
        """With a `gate`, the work waits before each item for as long as the gate is closed."""
        super().__init__(parent)
        self._gate = gate
        self._cancelled = threading.Event()  # of the latest run
        self._threads: list[threading.Thread] = []  # the latest first
        self._produced.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def is_running(self) -> bool:
        """Whether the latest run is still going and has not been cancelled."""
        if self._cancelled.is_set() or not self._threads:
            return False
        return self._threads[0].is_alive()

    def start(self, items: Iterable[object]) -> None:
        """Iterate over `items` in a new thread. An earlier run is cancelled first."""
        self.cancel()
        self._cancelled = threading.Event()
        thread = threading.Thread(target=self._run, args=(items, self._cancelled), daemon=True)
        self._threads = [thread, *(old for old in self._threads if old.is_alive())]
        thread.start()

    def cancel(self) -> None:
        """Emit nothing more of the latest run. Its thread stops when the generator next yields."""
        self._cancelled.set()

    def close(self) -> None:
        """Cancel, and wait for every thread to stop."""
        self.cancel()
        for thread in self._threads:
            thread.join()

    def _run(self, items: Iterable[object], cancelled: threading.Event) -> None:
        try:
            self._iterate(items, cancelled)
        except UserError as error:
            if not cancelled.is_set():
                self._produced.emit(cancelled, error)
        except Exception as error:
            # Tell whoever is waiting for the result, and then let `threading.excepthook` log it.
            if not cancelled.is_set():
                cause = f"it stopped unexpectedly ({error_summary(error)})"
                self._produced.emit(cancelled, UserError("A background task", cause, "Try again."))
            raise

    def _iterate(self, items: Iterable[object], cancelled: threading.Event) -> None:
        # Without a gate, the first item is computed even if the run is cancelled at once.
        if self._gate is not None:
            if cancelled.is_set():
                return
            self._gate.wait()
        for item in items:
            if cancelled.is_set():
                return
            if item is not None:
                self._produced.emit(cancelled, item)
            if self._gate is not None:
                self._gate.wait()

    def _deliver(self, cancelled: threading.Event, item: object) -> None:
        """Runs on the GUI thread. The run may have been cancelled while the item was queued."""
        if cancelled.is_set():
            return
        if isinstance(item, UserError):
            self.failed.emit(item)
        else:
            self.yielded.emit(item)
