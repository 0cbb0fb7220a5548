"""Opening, playing and seeking videos, with and without audio or an audio device."""

import json
import sys
import time
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from awkward_media import CLIPS, read_code
from helpers import ffmpeg, pixels, span

from dvcapp.media.frames import FrameReader
from dvcapp.ui.playback import picture


@pytest.fixture
def click_window(window_on, awkward):
    """A window on a video with a click at 2.2 s, inside its only event."""
    return window_on(awkward / "audio_starts_late.mp4", (2, 2.6, "A click."))


class FakeStream:
    """Stands in for a sounddevice stream, and accepts audio at its real rate."""

    samplerate = 48000
    latency = 0.0
    write_available = 0

    def __init__(self):
        self.blocks = []

    def write(self, block):
        self.blocks.append(block)
        time.sleep(len(block) / self.samplerate)

    def start(self):
        pass

    close = start


def use_fake_device(monkeypatch, open_stream):
    module = SimpleNamespace(OutputStream=open_stream, PortAudioError=RuntimeError)
    monkeypatch.setitem(sys.modules, "sounddevice", module)


def play_event(qtbot, window, press):
    press("F5")
    assert window.player.playing
    qtbot.waitUntil(lambda: not window.player.playing)
    assert window.player.frame_span == span(2.56, 2.6)
    qtbot.waitUntil(lambda: window.player.shown_index == 64)


def test_an_event_plays_with_its_own_sound(click_window, qtbot, press, monkeypatch):
    stream = FakeStream()
    use_fake_device(monkeypatch, lambda **_: stream)
    play_event(qtbot, click_window, press)
    click = np.argmax(np.abs(np.concatenate(stream.blocks)[:, 0]) > 0.3) / 48000
    assert 2 + click == pytest.approx(2.2, abs=0.01)
    assert not click_window.messages.messages


def test_playback_goes_on_without_a_sound_device(click_window, qtbot, press, monkeypatch):
    def refuse(**_):
        raise RuntimeError("Error querying device -1")

    use_fake_device(monkeypatch, refuse)
    play_event(qtbot, click_window, press)
    assert "Playing without sound: no sound device" in click_window.messages.messages[0]


def test_volume_and_mute_reach_the_speaker(click_window, qtbot, press, monkeypatch):
    peaks = []
    for keys in ((), ("9",) * 5, ("Shift+M",)):
        stream = FakeStream()
        use_fake_device(monkeypatch, lambda stream=stream, **_: stream)
        press(*keys)
        play_event(qtbot, click_window, press)
        peaks.append(np.abs(np.concatenate(stream.blocks)).max())
    assert peaks == pytest.approx([peaks[0], peaks[0] / 4, 0])
    assert peaks[0] > 0.5


def test_an_event_loops_and_a_preview_rests_on_its_boundary(
    click_window, qtbot, press, sees, monkeypatch
):
    use_fake_device(monkeypatch, lambda **_: FakeStream())
    times = []
    click_window.player.position_changed.connect(times.append)
    press("L", "F5")
    qtbot.waitUntil(lambda: (np.diff(times) < 0).sum() >= 2)
    assert all(span(2, 2.6).contains(time_us) for time_us in times)
    for key, index in (("Shift+I", 50), ("Shift+O", 64)):
        press(key)
        qtbot.waitUntil(lambda: not click_window.player.playing)
        sees(click_window, index)


def test_another_sound_track_is_heard_and_drawn(window_on, tmp_path, qtbot, press, monkeypatch):
    sources = "-f lavfi -i color=s=64x64:d=2 -f lavfi -i anullsrc=d=2 -f lavfi -i sine=d=2"
    mapping = "-map 0 -map 1 -map 2 -c:a flac -metadata:s:a:1 language=fin"
    window = window_on(ffmpeg(f"{sources} {mapping} {{}}", tmp_path / "two.mkv"), (0, 0.5, "A."))
    previews = window.services.previews
    stream = FakeStream()
    use_fake_device(monkeypatch, lambda **_: stream)
    qtbot.waitUntil(lambda: previews.decoded_audio_s == 2)
    assert previews.max_peak == 0
    press("T", "F5")
    assert window.workbench.transport.track.currentText() == "Track 2 (fin, mono)"
    qtbot.waitUntil(lambda: previews.max_peak > 0.1 and not window.player.playing)
    assert np.concatenate(stream.blocks).max() > 0.05


@pytest.mark.parametrize("name", [clip.name for clip in CLIPS if clip.frames > 100])
def test_every_awkward_file_steps_and_plays(
    window_on, awkward, name, qtbot, press, sees, monkeypatch
):
    use_fake_device(monkeypatch, lambda **_: FakeStream())
    truth = json.loads((awkward / "manifest.json").read_text())["files"][name]
    window = window_on(awkward / name, (truth["frame_times"][52], truth["frame_times"][58], "A."))
    press("F5")
    qtbot.waitUntil(lambda: not window.player.playing)
    sees(window, 57)
    press(*["Left"] * 10)
    sees(window, 47)
    press("Right")
    sees(window, 48)
    image = window.workbench.video_view.image
    width, height = truth["display_size"]
    assert image.width() / image.height() == pytest.approx(width / height, rel=0.01)


def test_a_jump_is_a_second_and_a_step_a_frame_at_any_rate(window_on, awkward, press, sees):
    window = window_on(awkward / "variable_rate.mp4")
    for key, index in (
        ("Shift+Right", 30),
        ("Shift+Right", 60),
        ("Shift+Right", 70),
        ("Right", 71),
    ):
        press(key)
        sees(window, index)
    press("End")
    sees(window, 149)
    press("Home")
    sees(window, 0)


def test_a_marked_frame_comes_back_from_anywhere(
    window_on, new_window, project, awkward, tmp_path, press, sees, dvcapp, qtbot
):
    path = ffmpeg(
        "-i {} -an -g 999 -sc_threshold 0 {}", awkward / "ntsc_2997.mp4", tmp_path / "v.mp4"
    )
    window = window_on(path, (1, 2, "Before."), (5, 7, "Marked."), (9, 10, "After."))
    press("Down", *["Right"] * 10)
    sees(window, 159)
    press("I")
    for keys in (("Up", "Down"), ("Down", "Up"), ("+", "+", "+", "Shift+I")):
        press(*keys)
        qtbot.waitUntil(lambda: not window.player.playing)
        sees(window, 159)
    window.close()
    sees(new_window(project.path), 159)
    press("A")  # a retimed draft is still undecided, and would not be exported
    start = json.loads(dvcapp("export", "-p", project.path, "-f", "jsonl", "-o", "-")[1])["start"]
    assert start == 5.305  # just before the frame's own 5.3053
    dvcapp("still", path, "--at", start, "-o", tmp_path / "still.png")
    assert read_code(cv2.imread(str(tmp_path / "still.png"))) == 159


def test_a_boundary_set_while_playing_is_the_frame_on_screen(window_on, awkward, press, qtbot):
    window = window_on(awkward / "no_audio.mp4", (0, 6, "All."))
    press("+", "+", "+", "Space")
    qtbot.waitUntil(lambda: window.player.shown_index > 10)
    on_screen = read_code(pixels(window.workbench.video_view.image))
    window.action_collection["start_here"].trigger()
    assert window.document.selected.span.start_us == on_screen * 40_000


def test_a_silent_video_plays(window, qtbot, press):
    press("Space")
    qtbot.waitUntil(lambda: window.player.shown_index > 3)
    press("Space")
    assert not window.player.playing
    assert not window.action_collection["next_track"].isEnabled()
    assert not window.messages.messages


def test_a_bad_file_leaves_the_open_project_alone(window, qtbot, tmp_path):
    for name in ("empty.mp4", "empty.dvcproj"):
        (tmp_path / name).touch()
        window.services.opener.open([tmp_path / name])
        qtbot.waitUntil(lambda name=name: name in "".join(window.messages.messages))
    assert all("the file is empty" in message for message in window.messages.messages)
    assert len(window.document.events) == 3
    assert (tmp_path / "empty.dvcproj").stat().st_size == 0


def test_scrub_previews_come_ever_closer_to_the_frame(window, qtbot, monkeypatch):
    monkeypatch.setattr(picture, "_PREVIEW_EVERY_S", 0)
    read_frame = FrameReader.read_frame

    def read_one_frame_at_a_time(reader, index, *, should_stop=None, **options):
        if should_stop is None:  # the filmstrip's reader, which runs at the same time
            return read_frame(reader, index, **options)
        may_stop = iter([False, True])
        return read_frame(
            reader, index, should_stop=lambda: next(may_stop) and should_stop(), **options
        )

    monkeypatch.setattr(FrameReader, "read_frame", read_one_frame_at_a_time)
    player = window.player
    shown = []
    player.frame_changed.connect(lambda _, preview: shown.append((player.shown_index, preview)))
    player.scrub(10 * 40_000)
    qtbot.waitUntil(lambda: (10, False) in shown)
    previews = [index for index, is_preview in shown if is_preview]
    assert len(previews) > 1
    assert previews == sorted(set(previews))
