"""Opening and playing media, whatever is missing."""

import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import add_run, draft, span

from dvcapp.media.probe import probe
from dvcapp.workflows.library import register


@pytest.fixture
def clicking(new_window, qtbot, project, awkward):
    video = register(project, probe(awkward / "audio_starts_late.mp4"), "clicks", print)
    add_run(project, video, [draft(2, 2.6, "A click.")])
    window = new_window(project.path)
    qtbot.waitUntil(lambda: window.player.shown_index == 0)
    return window


class Speaker:
    """Stands in for a sounddevice stream, and takes sound at its real rate."""

    samplerate, latency, write_available = 48000, 0.0, 0

    def __init__(self):
        self.heard = []

    def write(self, block):
        self.heard.append(block)
        time.sleep(len(block) / self.samplerate)

    def start(self):
        pass

    close = start


def plug_in(monkeypatch, open_stream):
    module = SimpleNamespace(OutputStream=open_stream, PortAudioError=RuntimeError)
    monkeypatch.setitem(sys.modules, "sounddevice", module)


def play_event(qtbot, window, press):
    press("F5")
    assert window.player.playing
    qtbot.waitUntil(lambda: not window.player.playing)
    assert window.player.frame_span == span(2.56, 2.6)
    qtbot.waitUntil(lambda: window.player.shown_index == 64)


def test_an_event_plays_with_its_own_sound(clicking, qtbot, press, monkeypatch):
    speaker = Speaker()
    plug_in(monkeypatch, lambda **_: speaker)
    play_event(qtbot, clicking, press)
    click = np.argmax(np.abs(np.concatenate(speaker.heard)[:, 0]) > 0.3) / 48000
    assert 2 + click == pytest.approx(2.2, abs=0.01)
    assert not clicking.messages.messages


def test_playback_goes_on_without_a_sound_device(clicking, qtbot, press, monkeypatch):
    def refuse(**_):
        raise RuntimeError("Error querying device -1")

    plug_in(monkeypatch, refuse)
    play_event(qtbot, clicking, press)
    assert "Playing without sound: no sound device" in clicking.messages.messages[0]


def test_the_timeline_fills_in(clicking, qtbot):
    timeline = clicking.workbench.timeline
    qtbot.waitUntil(lambda: len(timeline.filmstrip.times_us) == 16)
    qtbot.waitUntil(lambda: len(timeline.waveform.peaks) == 600)
    assert timeline.waveform.peaks[99:102].max() > 0.5 > timeline.waveform.peaks[:98].max()


def test_a_silent_video_plays(window, qtbot, press):
    press("Space")
    qtbot.waitUntil(lambda: window.player.shown_index > 3)
    press("Space")
    assert not window.player.playing
    assert window.workbench.timeline.waveform.silent
    assert not window.messages.messages


def test_a_bad_file_leaves_the_open_project_alone(window, qtbot, tmp_path):
    for name in ("empty.mp4", "empty.dvcproj"):
        (tmp_path / name).touch()
        window.opener.open([tmp_path / name])
        qtbot.waitUntil(lambda name=name: name in "".join(window.messages.messages))
    assert all("the file is empty" in message for message in window.messages.messages)
    assert len(window.document.events) == 3
    assert (tmp_path / "empty.dvcproj").stat().st_size == 0


def test_captions_stay_editable_without_the_video(window, new_window, qtbot, clip, press):
    window.close()
    clip.unlink()
    again = new_window()
    again.opener.open_last()
    qtbot.waitUntil(lambda: "no longer there" in "".join(again.messages.messages))
    press("A")
    assert again.document.events[0].status == "accepted"
