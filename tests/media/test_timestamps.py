"""Videos whose timestamps are missing, in decoding order, or on several clocks."""

import cv2
import numpy as np
import pytest
from numbered_videos import (
    H264,
    MPEG2,
    ffmpeg_frames,
    join_bytewise,
    number_in,
    read_shuffled,
    run_ffmpeg,
    write_numbered,
)

from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe

XVID = "-c:v libxvid -bf 2 -g 20 -q:v 2"
OPEN_GOP = f"{H264} -x264-params open-gop=1:b-adapt=0:scenecut=0:keyint=22"
HEVC = "-c:v libx265 -preset ultrafast -x265-params keyint=22:log-level=none"
BEEP = "-f lavfi -i aevalsrc='0.8*sin(6000*t)*between(t,{0},{0}+0.1)':s=48000:d={1}"


def assert_frames_are_ffmpegs(path):
    expected = [number_in(image) for image in ffmpeg_frames(path)]
    assert [number_in(image) for image in read_shuffled(path)] == expected
    media = probe(path)
    with FrameReader(media) as reader:
        assert [number_in(reader.read_rgb(index)) for index in range(len(expected))] == expected
        for index in range(len(expected) - 1, 0, -7):
            preview = reader.read_keyframe(index)
            assert preview.index <= index
            assert number_in(reader.to_rgb(preview, media.size)) == expected[preview.index]
    return expected


def beep_times(media, start_s=0):
    blocks = read_audio_blocks(media, 8000, 1, 8000, round(start_s * 1e6))
    loud = np.flatnonzero(np.abs(np.concatenate(list(blocks))) > 0.3)
    return list(start_s + loud[np.diff(loud, prepend=-8000) > 800] / 8000)


@pytest.mark.parametrize(
    ("options", "suffixes"),
    [
        (XVID, "avi"),
        (XVID, "avi mp4"),
        (XVID, "ts"),
        ("-c:v libxvid -bf 1 -g 20 -q:v 2", "avi mkv"),
        (OPEN_GOP, "avi"),
        (OPEN_GOP, "avi mp4"),
        (H264, "avi ts"),
        (H264, "asf"),
        (H264, "mpg"),
        (H264, "h264"),
        (HEVC, "hevc"),
        (HEVC, "hevc mp4"),
        (MPEG2, "vob"),
        ("-c:v mpeg4 -bf 2 -g 20 -f m4v", "m4v"),
    ],
    ids=lambda value: value.split()[1] if value.startswith("-") else value,
)
def test_b_frames_without_true_timestamps_are_in_their_places(tmp_path, options, suffixes):
    """A second suffix is that of a container into which the packets are copied."""
    first_suffix, *later_suffixes = suffixes.split()
    path = write_numbered(tmp_path / f"v.{first_suffix}", 70, options)
    for suffix in later_suffixes:
        guess_timestamps = "" if suffix == "mp4" else "-fflags +genpts"
        run_ffmpeg(guess_timestamps, "-i", path, "-c copy", tmp_path / f"v.{suffix}")
        path = tmp_path / f"v.{suffix}"
    assert len(assert_frames_are_ffmpegs(path)) >= 68
    media = probe(path)
    assert media.warning is None
    assert set(np.diff(media.frame_times_us[1:])) == {40_000}


def test_stills_of_packed_b_frames_are_consecutive(tmp_path, dvcapp):
    path = write_numbered(tmp_path / "xvid.avi", 50, "-c:v libxvid -bf 2 -g 250 -q:v 2")
    numbers = []
    for step in range(6):
        still = tmp_path / f"{step}.png"
        status, _, messages = dvcapp("still", path, "--at", f"{1 + step / 25:.2f}", "-o", still)
        assert status == 0
        assert "damage" not in messages
        numbers.append(number_in(cv2.imread(str(still))))
    assert numbers == list(range(25, 31))


def test_a_bare_stream_plays_at_the_rate_that_it_states(tmp_path):
    run_ffmpeg("-f lavfi -i testsrc2=s=64x64:r=30:d=2", H264, tmp_path / "v.h264")
    assert probe(tmp_path / "v.h264").duration_us == 2_000_000


@pytest.mark.parametrize(
    ("suffix", "options", "clocks_s"),
    [
        ("ts", f"{H264} -c:a aac", (0, 0, 0)),
        ("ts", f"{MPEG2} -c:a mp2", (500, 100, 90_000)),
        ("m2ts", f"{H264} -c:a ac3", (0, 600, 0)),
        ("mpg", f"{MPEG2} -c:a mp2", (0, 0, 0)),
        ("webm", "-c:v libvpx -b:v 1M -g 20 -c:a libopus", (0, 0)),
    ],
)
def test_joined_recordings_follow_each_other_with_their_sound(tmp_path, suffix, options, clocks_s):
    parts, beeps_s, total = [], [], 0
    for count, clock_s in zip((40, 60, 30), clocks_s, strict=False):
        part_options = f"{BEEP.format(0.6, count / 25)} {options} -output_ts_offset {clock_s}"
        parts.append(write_numbered(tmp_path / f"{total}.{suffix}", count, part_options, total))
        beeps_s.append(total / 25 + 0.6)
        total += count
    path = join_bytewise(tmp_path / f"joined.{suffix}", parts)

    assert assert_frames_are_ffmpegs(path) == list(range(total))
    media = probe(path)
    assert media.warning is None
    assert list(media.frame_times_us) == list(range(0, total * 40_000, 40_000))
    assert media.duration_us == total * 40_000
    for start_s in (0, 2.1, 3.9):
        later_s = [time_s for time_s in beeps_s if time_s > start_s]
        assert beep_times(media, start_s) == pytest.approx(later_s, abs=0.02)


def test_segments_on_one_clock_lose_no_frame_where_they_meet(tmp_path):
    parts = [
        write_numbered(tmp_path / f"{n}.ts", 25, f"{H264} -output_ts_offset {n + 5}", 25 * n)
        for n in range(3)
    ]
    assert assert_frames_are_ffmpegs(join_bytewise(tmp_path / "v.ts", parts)) == list(range(75))


def test_a_picture_that_stands_still_while_the_sound_goes_on_is_no_join(tmp_path):
    pause = "-vf setpts=PTS+gte(N\\,25)*12/TB -vsync passthrough"
    options = f"{BEEP.format(13.5, 14)} {pause} {H264} -bf 0 -c:a mp2"
    media = probe(write_numbered(tmp_path / "v.ts", 50, options))
    assert media.frame_times_us[25] == 13_000_000
    assert beep_times(media) == pytest.approx([13.5], abs=0.02)


@pytest.mark.parametrize("suffix", ["mp4", "avi", "flv"])
def test_an_appended_file_that_cannot_be_read_is_reported(tmp_path, suffix):
    part = write_numbered(tmp_path / f"part.{suffix}", 30, H264)
    assert probe(part).warning is None
    media = probe(join_bytewise(tmp_path / f"joined.{suffix}", [part, part]))
    is_all_read = len(media.frame_times_us) == 60
    assert is_all_read or "appended" in media.warning


def test_a_joined_recording_with_other_stream_ids_is_reported(tmp_path):
    parts = [
        write_numbered(tmp_path / f"{pid}.ts", 250, f"{H264} -mpegts_start_pid {pid}")
        for pid in (256, 300)
    ]
    assert "appended" in probe(join_bytewise(tmp_path / "v.ts", parts)).warning


def test_repaired_timestamps_survive_the_cache(tmp_path, monkeypatch):
    parts = [write_numbered(tmp_path / f"{n}.mpg", 30, H264, first=n) for n in (0, 30)]
    path = join_bytewise(tmp_path / "v.mpg", parts)
    monkeypatch.setattr("dvcapp.media.frame_index._MIN_FRAMES_TO_CACHE", 0)
    probe(path)
    monkeypatch.delattr("dvcapp.media.frame_index._build_index")
    assert [number_in(image) for image in read_shuffled(path)] == list(range(60))
