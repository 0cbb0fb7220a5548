"""The frames of the events and videos around the selected one are ready before the user goes."""

import shutil
import threading

import pytest
from awkward_media import read_code
from helpers import pixels

from dvcapp.media.frames import FrameReader
from dvcapp.ui.playback.picture import FrameRequest

EVENTS = (1, 3, "One."), (5, 7, "Two."), (13, 15, "Three."), (17, 19, "Four.")
FRAMES_PER_SECOND = 25


@pytest.fixture
def numbered_window(window_on, awkward):
    return window_on(awkward / "h264_long_gop.mp4", *EVENTS)


def ready_indices(window):
    return {request.index for request, _ in window.player._read_ahead._images}


def shown_code(window):
    return read_code(pixels(window.workbench.video_view.image))


def test_the_neighbouring_events_show_before_the_key_is_released(numbered_window, qtbot, press):
    window = numbered_window
    for key, ready_s, shown_s in (
        ("Down", {1, 5}, 5),
        ("Down", {1, 5, 13}, 13),
        ("Up", {5, 13, 17}, 5),
    ):
        wanted = {seconds * FRAMES_PER_SECOND for seconds in ready_s}
        qtbot.waitUntil(lambda wanted=wanted: ready_indices(window) == wanted)
        press(key)
        assert shown_code(window) == shown_s * FRAMES_PER_SECOND


def test_stepping_from_the_next_event_takes_no_seek(
    numbered_window, qtbot, press, sees, monkeypatch
):
    window = numbered_window
    decoder = window.player.decoder
    qtbot.waitUntil(lambda: 125 in ready_indices(window))
    seeking_threads = []
    seek = FrameReader._seek

    def seek_and_note(*arguments, **options):
        seeking_threads.append(threading.current_thread())
        seek(*arguments, **options)

    monkeypatch.setattr(FrameReader, "_seek", seek_and_note)
    press("Down")
    qtbot.waitUntil(lambda: decoder._last_sent_index == 125)
    for frames, index in ((1, 126), (-2, 124)):
        window.player.step(frames)
        sees(window, index)
    assert decoder._worker._thread not in seeking_threads


def test_a_late_frame_does_not_replace_one_that_was_ready(numbered_window, qtbot, press):
    window = numbered_window
    player, old_image = window.player, window.workbench.video_view.image
    qtbot.waitUntil(lambda: 125 in ready_indices(window))
    press("Down")
    player.decoder.decoded.emit(FrameRequest(player.media, 25, (2, 2)), 25, old_image, False)
    assert shown_code(window) == 125


def test_the_next_video_opens_at_once_on_its_first_event(
    window_on, drafted, awkward, tmp_path, qtbot, press
):
    drafted(shutil.copy(awkward / "no_audio.mp4", tmp_path / "second.mp4"), (3, 4, "Late."))
    window = window_on(
        shutil.copy(awkward / "h264_long_gop.mp4", tmp_path / "first.mp4"), EVENTS[0]
    )
    qtbot.waitUntil(lambda: 75 in ready_indices(window))
    press("PgDown")
    assert (window.document.video.name, shown_code(window)) == ("second", 75)


def test_closing_the_project_lets_go_of_the_video(numbered_window, qtbot):
    read_ahead = numbered_window.player._read_ahead
    qtbot.waitUntil(lambda: read_ahead._waiting_reader is not None)
    numbered_window.services.opener.close_project()
    qtbot.waitUntil(lambda: read_ahead._waiting_reader is None and not read_ahead._images)
