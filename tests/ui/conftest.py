import gc

import pytest
from awkward_media import read_code
from helpers import add_run, draft, pixels
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest

from dvcapp.core.dataset import name_from_path
from dvcapp.core.jobs import Cancelled, RunStarted, RuntimeConfig
from dvcapp.media.probe import probe
from dvcapp.ui.main_window import MainWindow
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import register_video


class ScriptedRunner:
    """Stands in for the model process, so that a test decides when each job ends."""

    def __init__(self, **_):
        self.jobs = []
        self.replies = []

    def submit(self, job):
        self.jobs.append(job)
        self.replies.append(RunStarted("CPU", {"detail": getattr(job, "granularity", 0)}))

    def poll(self):
        return self.replies.pop(0) if self.replies else None

    def interrupt(self):
        self.replies.append(Cancelled())

    cancel = interrupt

    def close(self):
        self.replies.clear()


@pytest.fixture(autouse=True)
def no_dead_windows():
    """Free earlier tests' windows here. Python could do it in any thread, which crashes Qt."""
    gc.collect()


@pytest.fixture(autouse=True)
def patient_writer(monkeypatch):
    """Let each key wait for its commit even on a busy machine, and report a lock at once."""
    monkeypatch.setattr("dvcapp.ui.project.writer.BRIEF_WAIT_S", 30)
    monkeypatch.setattr("dvcapp.ui.project.writer._REPORT_LOCK_AFTER_S", 0)


@pytest.fixture
def scripted_runner(monkeypatch):
    monkeypatch.setattr("dvcapp.ui.inference.job_queue.LocalRunner", ScriptedRunner)


@pytest.fixture
def new_window(qtbot):
    def make(*paths, project=None, speech=False):
        window = MainWindow(ModelSelection.from_names(["fast"], RuntimeConfig()), "me")
        window.action_collection["speech"].setChecked(speech)
        window.action_collection["recaption"].setChecked(False)  # it would start the model
        qtbot.addWidget(window)
        _ = window.workbench.timeline  # otherwise a timer would create it in the middle of a test
        window.resize(1358, 728)
        with qtbot.waitActive(window):
            window.show()
        window.services.opener.open(paths, project)
        return window

    return make


@pytest.fixture
def drafted(project):
    """Enter a video with drafts of (start, end, text), so that no model starts for it."""

    def enter(path, *drafts):
        video = register_video(project, probe(path), name_from_path(path), print)
        add_run(project, video, [draft(*each) for each in drafts])
        return video

    return enter


@pytest.fixture
def window_on(new_window, drafted, project, qtbot):
    def make(path, *drafts):
        drafted(path, *drafts)
        opened = new_window(project.path)
        # A video opens on its first event.
        start_us = min((draft(*each).span.start_us for each in drafts), default=0)
        first_index = probe(path).frame_index_at(start_us)
        qtbot.waitUntil(lambda: opened.player.shown_index == first_index)
        return opened

    return make


@pytest.fixture
def window(window_on, clip):
    return window_on(clip, (0, 4, "All is red."), (4, 8, "All is green."), (8, 12, "All is blue."))


@pytest.fixture
def press(qtbot, qapp):
    """Send shortcuts, and then with `text=` letters, to whichever widget has the focus."""

    def send(*keys, text=""):
        for key in keys:
            QTest.keySequence(qapp.focusWidget(), QKeySequence(key))
        if text:
            qtbot.keyClicks(qapp.focusWidget(), text)

    return send


@pytest.fixture
def in_dialog(qtbot, qapp, press):
    """Press a key that opens a dialog, and call `work` with the dialog while it is open."""

    def run(key, work):
        window, done = qapp.activeWindow(), []

        def inside():
            dialog = qapp.activeModalWidget()
            try:
                qtbot.waitUntil(dialog.isActiveWindow)
                work(dialog)
                done.append(not dialog.isVisible())
            finally:
                dialog.close()

        QTimer.singleShot(0, inside)
        press(key)
        assert done == [True]
        window.activateWindow()  # as a window manager would
        qtbot.waitUntil(window.isActiveWindow)

    return run


@pytest.fixture
def fill_in(qtbot, qapp):
    """Open a command's form, fill it in, press its button if that works, and return its preview."""

    def run(window, command, **values):
        previews = []

        def inside():
            form = qapp.activeModalWidget()
            try:
                for name, value in values.items():
                    field = form.fields[name]
                    setter = "setChecked" if value is True else "setText"
                    getattr(field, "setCurrentText", getattr(field, setter, None))(value)
                qtbot.waitUntil(lambda: form.is_ready, timeout=60_000)
                previews.append(form.report.toPlainText())
                QTest.keyClick(form.focusWidget(), Qt.Key.Key_Return)
                assert form.result() == form.accept_button.isEnabled()
            finally:
                form.close()

        QTimer.singleShot(0, inside)
        window.action_collection[command].trigger()
        qtbot.waitUntil(lambda: not window.services.tasks.is_running, timeout=60_000)
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow)
        return previews[0]

    return run


@pytest.fixture
def sees(qtbot):
    """Wait until the picture on screen is the one that bears this frame number."""

    def wait(window, index):
        def check():
            image = window.workbench.video_view.image
            assert not image.isNull()
            assert read_code(pixels(image)) == index

        qtbot.waitUntil(check)

    return wait
