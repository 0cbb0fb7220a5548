"""Random key presses must raise no exception, and must not make the window's memory grow."""

import gc
import random
from functools import partial
from pathlib import Path

import psutil
import pytest
from helpers import write_video
from mock_server import MockServer, completion
from PySide6.QtCore import QEvent, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog

from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.models.server import ServerConfig
from dvcapp.formats.schema_file import read_schema_file
from dvcapp.ui.actions.menus import ACTIONS
from dvcapp.ui.tracks.schema_dialog import SchemaDialog
from dvcapp.workflows import editing
from dvcapp.workflows.models import ModelSelection

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")

# The test itself goes through the videos, so the random keys must not leave the current one.
EXCLUDED_IDS = "quit", "close", "next_video", "previous_video"
EXCLUDED_IDS += "verify", "find_moments"  # these would load a second pretrained model
KEYS = [spec.keys[0] for spec in ACTIONS.values() if spec.keys and spec.id not in EXCLUDED_IDS]
KEYS += ["Return", "Esc", "Tab", "Backspace", "A", "Down", "Space"] * 4
# These are pressed more often: the keys of the Tracks menu, of the schema's fields, and of values.
TRACK_KEYS = ["Alt+Down", "Alt+Up", "Alt+Shift+Down", "Alt+Shift+Up", "Shift+Return", "Shift+R"] * 3
TRACK_KEYS += ["1", "2", "Shift+G", "N", "Return", "Tab", "Shift+Tab", ".", "-", "Ctrl+Z"] * 3
DIALOG_KEYS = ["Tab"] * 4 + ["Shift+Tab", "Down", "Down", "Up", "Space", "Return", "A", "1", "Del"]
# It has every type of field, a track without captions, and a whole-video track.
SCHEMA_FILE = Path(__file__).parents[1] / "compatibility" / "format-2" / "schema.toml"
DRAFTS = (0, 1.5, "All is red."), (1, 3, "All is green."), (3, 4, "All is blue.")


def resident_mb():
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


@pytest.fixture
def draft_videos(drafted, tmp_path):
    def make(count):
        for n in range(count):
            file = write_video(tmp_path / f"{n:03}.mp4", [(n, 30, 200), (200, n, 30)], 50)
            drafted(file, *DRAFTS)

    return make


@pytest.fixture
def press_at_random(qapp, qtbot):
    """Press keys on each of a window's videos, and return the memory in use after each video.

    Dialogs are closed soon after they open. Only the schema's gets keys of its own, because the
    others could download a model or write anywhere.
    """

    def press(key, window):
        QTest.keySequence(qapp.focusWidget() or window, QKeySequence(key))

    def close_dialogs():
        for widget in qapp.topLevelWidgets():
            if isinstance(widget, SchemaDialog):
                widget.hide()  # closing it would ask whether to lose its changes
            elif widget.isVisible() and (isinstance(widget, QDialog) or widget.isModal()):
                widget.close()
        if popup := qapp.activePopupWidget():
            popup.close()

    def run(window, keys, keys_per_video):
        rng, dialog_rng = random.Random(keys_per_video), random.Random(0)

        def answer_dialog():
            dialog = qapp.activeModalWidget()
            if isinstance(dialog, SchemaDialog) and dialog_rng.random() < 0.9:
                # A key may open a further dialog, so it must not hold up this timer.
                for key in dialog_rng.choices(DIALOG_KEYS, k=5):
                    QTimer.singleShot(0, dialog, partial(press_in_schema_dialog, key))
            else:
                QTimer.singleShot(0, window, close_dialogs)

        def press_in_schema_dialog(key):
            if isinstance(qapp.activeWindow(), SchemaDialog):
                press(key, qapp.activeWindow())

        timer = QTimer(window, interval=150)
        timer.timeout.connect(answer_dialog)
        timer.start()
        sizes = []
        for video in sorted(window.document.videos.values(), key=lambda video: video.name):
            window.document.refresh("me")  # adjudicating switches to the annotator "consensus"
            window.document.show_video(video)
            qtbot.waitUntil(lambda: window.player.media is not None, timeout=30_000)
            for key in rng.choices(keys, k=keys_per_video):
                if not window.isActiveWindow():
                    close_dialogs()
                    window.activateWindow()
                    qtbot.waitUntil(window.isActiveWindow)
                press(key, window)
                qtbot.wait(5)
                qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            sizes.append(resident_mb())
        timer.stop()
        assert not [text for text in window.messages.messages if "unexpected" in text]
        assert window.document.project.history.annotators()
        assert window.document.project.database.check_integrity() == []
        return sizes

    return run


@pytest.mark.parametrize(
    ("videos", "keys_per_video"), [(24, 12), pytest.param(200, 25, marks=pytest.mark.long)]
)
def test_random_keys(videos, keys_per_video, draft_videos, new_window, project, press_at_random):
    draft_videos(videos)
    sizes = press_at_random(new_window(project.path, speech=True), KEYS, keys_per_video)
    print(f"{sizes[19]:.0f} MB after the twentieth video, and {sizes[-1]:.0f} MB after the last")
    if videos >= 200:
        assert sizes[-1] <= 1.2 * sizes[19]


@pytest.mark.parametrize("videos", [1, pytest.param(100, marks=pytest.mark.long)])
def test_random_keys_with_tracks_and_fields(
    videos, draft_videos, new_window, project, press_at_random
):
    """Each video gets 100 keys. A mock server drafts captions and fields when a key asks."""
    draft_videos(videos)
    editing.save_schema(project, read_schema_file(SCHEMA_FILE))

    def answer(request):
        return completion("Green." if "colour" in request.instruction else "Yes, 2.")

    with MockServer(answer) as server:
        runtime = RuntimeConfig("cpu", server=ServerConfig(server.url))
        window = new_window(project.path)
        window.services.draft_scheduler.set_model(
            ModelSelection.from_names(["openai:mock"], runtime)
        )
        press_at_random(window, KEYS + TRACK_KEYS, keys_per_video=100)
        window.close()
    saved = [
        revision
        for annotator in project.history.annotators()
        for revisions in project.history.revisions_by_video(annotator).values()
        for revision in revisions
    ]
    tracks = {revision.track for revision in saved}
    fields = {name for revision in saved for name in revision.fields}
    print(f"{len(saved)} revisions on the tracks {tracks}, with the fields {fields}")
    print(f"{len(server.requests)} requests to the model")
    assert saved
    if videos >= 100:
        assert len(tracks) >= 3
        assert len(fields) >= 5
