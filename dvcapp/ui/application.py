"""Starting Qt and showing the window."""

import gc
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from dvcapp.system.memory import share_one_heap
from dvcapp.system.paths import resource
from dvcapp.ui.excepthook import Faults
from dvcapp.ui.main_window import Window
from dvcapp.ui.system_check import need_display
from dvcapp.workflows.models import Model

_SWITCH_S = 0.001  # each call into Qt may have to wait this long for a busy reading thread


def start_qt() -> QApplication:
    share_one_heap()
    application = QApplication(["dvcapp"])
    application.setDesktopFileName("dvcapp")
    application.setWindowIcon(QIcon(str(resource("icon.svg"))))
    sys.setswitchinterval(_SWITCH_S)
    gc.freeze()  # searching the imported modules for garbage would stall the window for 0.1 s
    return application


def show(
    paths: Sequence[Path],
    project: Path | None,
    model: Model,
    annotator: str | None,
    *,
    as_last_time: bool,
) -> Window:
    """Start Qt, and show the window.

    With `as_last_time`, a project's own model or one chosen in the window replaces `model`.
    """
    need_display()
    start_qt()
    window = Window(model, annotator)
    if as_last_time:
        window.restore_model()
    window.parts.learner.insists = not as_last_time
    Faults(window, window.messages.add)
    # Python handles a signal only while it is running, so a timer wakes it now and then.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
    waker = QTimer(window, interval=200)
    waker.timeout.connect(lambda: None)
    waker.start()
    window.show()
    if not paths and project is None:
        project = next(iter(window.settings.recent), None)
    window.parts.opener.open(paths, project)
    gc.freeze()
    return window


def run(window: Window) -> int:
    """Return the exit status once the window is closed."""
    status = QApplication.exec()
    window.deleteLater()
    return status
