import pytest
from helpers import add_run, draft
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest

from dvcapp.core.messages import Machine
from dvcapp.media.probe import probe
from dvcapp.ui.theme import apply_theme
from dvcapp.ui.window import Window
from dvcapp.workflows.drafting import Model
from dvcapp.workflows.library import register


@pytest.fixture
def new_window(qtbot, qapp):
    apply_theme(qapp)

    def make(*paths, project=None):
        window = Window(Model.named("fast", Machine()), "me")
        qtbot.addWidget(window)
        with qtbot.waitActive(window):
            window.show()
            window.resize(1300, 720)
        window.opener.open(paths, project)
        return window

    return make


@pytest.fixture
def window(new_window, qtbot, project, clip):
    """The window on a video that already has three drafts, so that no model starts."""
    video = register(project, probe(clip), "clip", print)
    texts = "All is red.", "All is green.", "All is blue."
    add_run(project, video, [draft(4 * n, 4 * n + 4, text) for n, text in enumerate(texts)])
    opened = new_window(project.path)
    qtbot.waitUntil(lambda: opened.player.shown_index == 0)
    return opened


@pytest.fixture
def press(qtbot, qapp):
    """Send shortcuts, or with `text=` letters, to whichever widget has the focus."""

    def send(*keys, text=""):
        for key in keys:
            QTest.keySequence(qapp.focusWidget(), QKeySequence(key))
        if text:
            qtbot.keyClicks(qapp.focusWidget(), text)

    return send
