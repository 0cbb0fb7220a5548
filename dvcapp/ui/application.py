"""Starting Qt, showing the main window and running the event loop."""

import gc
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from dvcapp.system.memory import use_single_malloc_arena
from dvcapp.system.paths import resource_path
from dvcapp.ui.excepthook import ExceptionHandler
from dvcapp.ui.garbage_collector import GarbageCollector
from dvcapp.ui.main_window import MainWindow
from dvcapp.ui.system_check import require_display
from dvcapp.workflows.models import ModelSelection

# Each call into Qt releases the GIL, and may then wait this long for a busy background thread.
_GIL_SWITCH_INTERVAL_S = 0.001
_SIGNAL_CHECK_INTERVAL_MS = 200


def start_qt() -> QApplication:
    """Create the `QApplication`, and tune the interpreter so that the window stays responsive."""
    use_single_malloc_arena()
    application = QApplication(["dvcapp"])
    application.setDesktopFileName("dvcapp")
    application.setWindowIcon(QIcon(str(resource_path("icon.svg"))))
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_S)
    gc.freeze()  # scanning the imported modules for garbage would stall the window for 0.1 s
    return application


def show_window(
    paths: Sequence[Path],
    project: Path | None,
    model: ModelSelection,
    annotator: str | None,
    *,
    restore_model: bool,
) -> MainWindow:
    """Start Qt and show the window on `paths` and `project`, or else on the most recent project.

    With `restore_model`, `model` is only a fallback: the project's fine-tuned model, or the one
    that was last chosen in the window, takes its place.
    """
    require_display()
    start_qt()
    window = MainWindow(model, annotator)
    GarbageCollector(window, lambda: window.player.playing)
    if restore_model:
        window.restore_model()
    window.services.finetuning.is_model_pinned = not restore_model
    ExceptionHandler(window, window.messages.add)
    _close_on_termination_signals(window)
    window.show()
    if not paths and project is None:
        project = next(iter(window.settings.recent_projects), None)
    window.services.opener.open(paths, project)
    gc.freeze()
    return window


def run_event_loop(window: MainWindow) -> int:
    """Run until the window is closed, and return the exit status."""
    status = QApplication.exec()
    window.deleteLater()
    return status


def _close_on_termination_signals(window: MainWindow) -> None:
    """Make SIGINT and SIGTERM close the window in the normal way, which saves pending edits."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: QTimer.singleShot(0, window.close))
    # Python runs signal handlers only while it executes Python code, so a timer wakes it regularly.
    timer = QTimer(window, interval=_SIGNAL_CHECK_INTERVAL_MS)
    timer.timeout.connect(lambda: None)
    timer.start()
