"""Starting Qt and showing the window."""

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
from dvcapp.ui.main_window import MainWindow
from dvcapp.ui.system_check import require_display
from dvcapp.workflows.models import ModelSelection

_SWITCH_S = 0.001  # each call into Qt may have to wait this long for a busy reading thread


def start_qt() -> QApplication:
    use_single_malloc_arena()
    application = QApplication(["dvcapp"])
    application.setDesktopFileName("dvcapp")
    application.setWindowIcon(QIcon(str(resource_path("icon.svg"))))
    sys.setswitchinterval(_SWITCH_S)
    gc.freeze()  # searching the imported modules for garbage would stall the window for 0.1 s
    return application


def show_window(
    paths: Sequence[Path],
    project: Path | None,
    model: ModelSelection,
    annotator: str | None,
    *,
    restore_model: bool,
) -> MainWindow:
    """Start Qt, and show the window.

    With `restore_model`, a project's own model or one chosen in the window replaces `model`.
    """
    require_display()
    start_qt()
    window = MainWindow(model, annotator)
    if restore_model:
        window.restore_model()
    window.services.finetuning.is_model_pinned = not restore_model
    ExceptionHandler(window, window.messages.add)
    # Python handles a signal only while it is running, so a timer wakes it now and then.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
    waker = QTimer(window, interval=200)
    waker.timeout.connect(lambda: None)
    waker.start()
    window.show()
    if not paths and project is None:
        project = next(iter(window.settings.recent_projects), None)
    window.services.opener.open(paths, project)
    gc.freeze()
    return window


def run_event_loop(window: MainWindow) -> int:
    """Return the exit status once the window is closed."""
    status = QApplication.exec()
    window.deleteLater()
    return status
