"""A dvcapp that is about to be killed. It prints "ready" once its modules are loaded.

Usage: victim.py COMMAND..., or victim.py edit PROJECT, which types captions in the window.
"""

import importlib
import itertools
import os
import sys

from dvcapp.__main__ import main
from dvcapp.plugins import COMMANDS


def edit(project):
    from PySide6.QtCore import Qt
    from PySide6.QtTest import QTest

    from dvcapp.core.jobs import RuntimeConfig
    from dvcapp.ui import application
    from dvcapp.workflows.models import ModelSelection

    window = application.show_window(
        [], project, ModelSelection.from_names([], RuntimeConfig()), "me", restore_model=False
    )
    assert QTest.qWaitForWindowActive(window)
    print("ready", flush=True)
    for number in itertools.count():
        QTest.keyClick(window.focusWidget(), Qt.Key.Key_Return)
        window.focusWidget().selectAll()
        QTest.keyClicks(window.focusWidget(), text := f"{os.getpid()} {number}")
        QTest.keyClick(window.focusWidget(), Qt.Key.Key_Return)
        assert window.document.writer.flush()
        assert window.status.announcement.text().startswith("Saved")
        print(text, flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "edit":
        from pathlib import Path

        edit(Path(sys.argv[2]))
    importlib.import_module("dvcapp.cli.program")
    COMMANDS.load(sys.argv[1])
    print("ready", flush=True)
    try:
        main(sys.argv[1:])
    finally:
        print("done", flush=True)
