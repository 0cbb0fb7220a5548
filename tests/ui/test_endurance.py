"""Random key presses must raise no exception, and must not make the window's memory grow."""

import gc
import random

import psutil
import pytest
from helpers import write_video
from PySide6.QtCore import QEvent, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog

from dvcapp.ui.actions.menus import ACTIONS

# The test itself goes through the videos, so the random keys must not leave the current one.
EXCLUDED_IDS = "quit", "close", "next_video", "previous_video"
EXCLUDED_IDS += "verify", "find_moments"  # these would load a second pretrained model
KEYS = [spec.keys[0] for spec in ACTIONS.values() if spec.keys and spec.id not in EXCLUDED_IDS]
KEYS += ["Return", "Esc", "Tab", "Backspace", "A", "Down", "Space"] * 4
DRAFTS = (0, 1.5, "All is red."), (1, 3, "All is green."), (3, 4, "All is blue.")


def resident_mb():
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


@pytest.mark.parametrize(
    ("videos", "keys_per_video"), [(24, 12), pytest.param(200, 25, marks=pytest.mark.long)]
)
def test_random_keys(videos, keys_per_video, new_window, drafted, project, tmp_path, qapp, qtbot):
    rng = random.Random(videos)
    sizes = []
    for n in range(videos):
        file = write_video(tmp_path / f"{n:03}.mp4", [(n, 30, 200), (200, n, 30)], 50)
        drafted(file, *DRAFTS)
    window = new_window(project.path, speech=True)

    def close_dialogs():
        for widget in qapp.topLevelWidgets():
            if widget.isVisible() and (isinstance(widget, QDialog) or widget.isModal()):
                widget.close()
        if popup := qapp.activePopupWidget():
            popup.close()

    closer = QTimer(window, interval=150)
    closer.timeout.connect(close_dialogs)
    closer.start()
    for video in sorted(window.document.videos.values(), key=lambda video: video.name):
        window.document.show_video(video)
        qtbot.waitUntil(lambda: window.player.media is not None, timeout=30_000)
        for key in rng.choices(KEYS, k=keys_per_video):
            if not window.isActiveWindow():
                close_dialogs()
                window.activateWindow()
                qtbot.waitUntil(window.isActiveWindow)
            QTest.keySequence(qapp.focusWidget() or window, QKeySequence(key))
            qtbot.wait(5)
            qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        sizes.append(resident_mb())
    closer.stop()
    print(f"{sizes[19]:.0f} MB after the twentieth video, and {sizes[-1]:.0f} MB after the last")
    assert not [text for text in window.messages.messages if "unexpected" in text]
    assert window.document.project.history.annotators()
    assert project.database.check_integrity() == []
    if videos >= 200:
        assert sizes[-1] <= 1.2 * sizes[19]
