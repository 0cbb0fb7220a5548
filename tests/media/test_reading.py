"""Frames and audio are read exactly, from files with awkward timing, codecs and damage."""

import json
import random

import numpy as np
import pytest
from awkward_media import CLIPS, read_code

from dvcapp.core.errors import UserError
from dvcapp.core.time import to_us
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.frames import FrameReader, to_upright_array
from dvcapp.media.probe import probe, probe_with_frame
from dvcapp.media.waveform import PEAKS_PER_SECOND, read_waveform_chunks

INTACT_CLIPS = [clip for clip in CLIPS if clip.video and not clip.truncated]


def expected_for(folder, name):
    manifest = json.loads((folder / "manifest.json").read_text())
    if name in manifest["skipped"]:
        pytest.skip("this ffmpeg cannot encode it")
    return manifest["files"][name]


def onsets(loudness, per_second):
    loud = np.flatnonzero(loudness > 0.3 * loudness.max())
    return loud[np.diff(loud, prepend=-per_second) > per_second / 10] / per_second


@pytest.mark.parametrize("name", [clip.name for clip in INTACT_CLIPS])
def test_frames_have_their_own_times_in_any_order(awkward, name):
    expected = expected_for(awkward, name)
    media = probe(awkward / name)
    assert media.warning is None
    assert list(media.size) == expected["display_size"]
    assert media.frame_times_us / 1e6 == pytest.approx(expected["frame_times"], abs=0.001)
    count = expected["frame_count"]
    wanted = [count - 1, 0, *random.Random(0).choices(range(count), k=12), *range(count)[45:55]]
    with FrameReader(media) as reader:
        assert [read_code(reader.read_rgb(index)) for index in wanted] == wanted


@pytest.mark.parametrize("name", [clip.name for clip in INTACT_CLIPS])
def test_frames_stay_exact_through_the_cache_previews_and_abandoned_seeks(awkward, name):
    count = expected_for(awkward, name)["frame_count"]
    rng = random.Random(1)
    with FrameReader(probe(awkward / name), cache_bytes=2_000_000) as reader:
        index = 0
        for _ in range(60):
            index = (index + rng.choice([-40, -3, -1, -1, 1, 2, 5, 30])) % count
            allowed_steps = iter(range(rng.choice([0, 3, 999, 999])))
            if rng.random() < 0.2:
                frame = reader.read_keyframe(index)
            else:
                behind = rng.choice([0, 3, 20])
                should_stop = lambda left=allowed_steps: next(left, None) is None  # noqa: E731
                frame = reader.read_frame(index, cache_behind=behind, should_stop=should_stop)
                assert frame.index == index or should_stop()
            assert read_code(reader.to_rgb(frame, (112, 16))) == frame.index <= index


@pytest.mark.parametrize("name", [clip.name for clip in INTACT_CLIPS if clip.audio])
def test_audio_is_aligned_with_the_frames(awkward, name):
    clicks = expected_for(awkward, name)["click_times"]
    media = probe(awkward / name)
    peaks = np.concatenate([part.peaks for part in read_waveform_chunks(media)])
    assert onsets(peaks, PEAKS_PER_SECOND) == pytest.approx(clicks, abs=0.0201)
    samples = np.concatenate(list(read_audio_blocks(media, 48000, 2, 1024, to_us(2))))
    assert len(samples) == round((media.duration_us / 1e6 - 2) * 48000)
    assert 2 + onsets(np.abs(samples[:, 0]), 48000) == pytest.approx(clicks[1:], abs=0.01)


def test_a_truncated_file_gives_what_is_left_and_says_so(awkward):
    media = probe(awkward / "truncated.mp4")
    assert "truncated.mp4" in media.warning
    assert "cut short" in media.warning
    assert 2e6 < media.duration_us < 5e6
    with FrameReader(media) as reader:
        assert read_code(reader.read_rgb(30)) == 30
        assert reader.read_rgb(len(media.frame_times_us) - 1).shape == (180, 320, 3)


@pytest.mark.parametrize("name", ["vp9_opus.webm", "mpeg4.avi"])
def test_truncation_is_noticed_in_other_containers(awkward, tmp_path, name):
    data = (awkward / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) // 2])
    assert "cut short" in probe(tmp_path / name).warning


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.mp4", "no such file"),
        ("empty.mp4", "is empty"),
        ("text.mp4", "not a video"),
        ("manifest.json", "not a video"),
        ("truncated_no_index.mp4", "cut short"),
        ("audio_only.m4a", "no video stream"),
    ],
)
def test_unreadable_files_are_explained(awkward, name, cause):
    with pytest.raises(UserError, match=cause) as raised:
        probe(awkward / name)
    assert name in raised.value.subject
    assert raised.value.remedy


def test_text_that_ffmpeg_would_draw_is_no_video(tmp_path):
    (tmp_path / "notes.txt").write_text("Some notes.\n" * 5000)
    with pytest.raises(UserError, match="not a video"):
        probe(tmp_path / "notes.txt")


@pytest.mark.parametrize("clip", INTACT_CLIPS, ids=lambda clip: clip.name)
def test_the_frame_that_probing_offers_is_the_first(awkward, clip):
    expected_for(awkward, clip.name)
    media, frame = probe_with_frame(awkward / clip.name)
    with FrameReader(media) as reader:
        first = reader.read_rgb(0)
    offered = (
        first if frame is None else to_upright_array(frame, media, media.size, "rgb24", "BICUBIC")
    )
    assert np.array_equal(offered, first)
