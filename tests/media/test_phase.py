"""Channels in opposite phase do not cancel out in the mono sound that is drawn and transcribed."""

import numpy as np
import pytest
from numbered_videos import run_ffmpeg

from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.probe import probe
from dvcapp.media.waveform import PEAKS_PER_SECOND, read_waveform_chunks

TONE = "0.8*sin(2*PI*1000*t)"


def write_sound(path, channels, codec="pcm_s16le"):
    sound = f"-f lavfi -i aevalsrc='{'|'.join(channels)}':s=16000:d=4"
    run_ffmpeg(f"-f lavfi -i color=s=32x32:d=4 {sound} -c:a {codec}", path)
    return probe(path)


def read_mono(media, start_us=0):
    return np.concatenate(list(read_audio_blocks(media, 16_000, 1, 5000, start_us)))[:, 0]


def test_a_beep_in_opposite_phase_is_drawn(tmp_path):
    beep = f"{TONE}*between(t,2,2.2)"
    media = write_sound(tmp_path / "v.mp4", [beep, f"-{beep}"], "aac")
    [chunk] = read_waveform_chunks(media)
    loud = np.flatnonzero(chunk.peaks > 0.4)
    assert loud[[0, -1]] / PEAKS_PER_SECOND == pytest.approx([2, 2.2], abs=0.011)
    assert np.median(chunk.peaks[loud]) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(
    ("channels", "amplitude"),
    [
        ([TONE, f"-0.75*{TONE}"], 0.7),
        ([TONE, f"{TONE}*(1-2*gte(t,2))"], 0.8),
        ([TONE, f"-{TONE}", "0", "0", TONE, f"-{TONE}"], 0.8 * 4 / 6),
        ([TONE, TONE], 0.8),
        ([TONE, "0"], 0.4),
        ([TONE], 0.8),
    ],
    ids=["unbalanced", "from midway", "surround", "in phase", "one side", "mono"],
)
def test_mono_keeps_its_level_and_is_the_same_from_any_start(tmp_path, channels, amplitude):
    media = write_sound(tmp_path / "v.mov", channels)
    samples = read_mono(media)
    assert np.abs(samples).reshape(40, -1).max(axis=1) == pytest.approx(amplitude, abs=0.01)
    assert np.array_equal(read_mono(media, 1_750_000), samples[28_000:])


def test_stereo_is_played_as_it_was_recorded(tmp_path):
    media = write_sound(tmp_path / "v.mov", [TONE, f"-{TONE}"])
    left, right = next(read_audio_blocks(media, 16_000, 2, 16_000)).T
    assert left.max() == pytest.approx(0.8, abs=0.01)
    assert left == pytest.approx(-right, abs=0.001)
