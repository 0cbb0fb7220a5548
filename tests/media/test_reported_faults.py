"""Kinds of media file that have caused bugs in other annotation tools."""

import tracemalloc
import unicodedata
from itertools import takewhile

import cv2
import numpy as np
import pytest
from awkward_media import read_code
from helpers import ffmpeg

from dvcapp.media import waveform
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.filmstrip import read_filmstrip_chunks
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.media.tempo import change_tempo
from dvcapp.media.waveform import PEAKS_PER_SECOND, read_waveform_chunks

BEEP_SOURCE = "aevalsrc='between(t,{0},{0}+0.05)*sin(6000*t)':d={1}"


def peak_time(media):
    peaks = np.concatenate([chunk.peaks for chunk in read_waveform_chunks(media)])
    return np.argmax(peaks > 0.3) / PEAKS_PER_SECOND


def test_picture_and_sound_share_a_zero_when_a_file_starts_late(awkward, tmp_path):
    source = awkward / "mpeg4.avi"
    media = probe(
        ffmpeg("-i {} -t 3 -c copy -output_ts_offset 0.066 {}", source, tmp_path / "v.mkv")
    )
    assert (media.origin_us, media.frame_times_us[0], media.duration_us) == (66_000, 0, 3_000_000)
    assert peak_time(media) == pytest.approx(1, abs=0.0101)
    with FrameReader(media) as reader:
        assert [read_code(reader.read_rgb(media.frame_index_at(t))) for t in (2_999_999, 0)] == [
            74,
            0,
        ]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_video_is_upright_in_stills_and_thumbnails(awkward, tmp_path, dvcapp, degrees):
    """The reference is the same file as the ffmpeg program shows it."""
    path = tmp_path / "turned.mp4"
    data = bytearray((awkward / "no_audio.mp4").read_bytes())
    cos, sin = (round(f(np.radians(degrees))) << 16 for f in (np.cos, np.sin))
    matrix = data.index(b"tkhd", data.rindex(b"moov")) + 44
    data[matrix : matrix + 20] = np.array([cos, sin, 0, -sin, cos], ">i4").tobytes()
    path.write_bytes(data)
    expected = cv2.imread(str(ffmpeg("-i {} -frames:v 1 {}", path, tmp_path / "reference.png")))
    assert dvcapp("still", path, "--at", 0, "-o", tmp_path / "still.png")[0] == 0
    assert np.mean(cv2.absdiff(cv2.imread(str(tmp_path / "still.png")), expected)) < 3
    previews = takewhile(bool, read_filmstrip_chunks(probe(path)))
    thumbnails = {time: image for chunk in previews for time, image in chunk.thumbnails.items()}
    thumbnail = thumbnails[min(thumbnails)]  # the first keyframe stands in for it
    assert thumbnail.shape[1] / 64 == pytest.approx(expected.shape[1] / expected.shape[0], abs=0.02)
    small = cv2.resize(expected, thumbnail.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert np.mean(cv2.absdiff(thumbnail, small)) < 12


@pytest.mark.parametrize(
    "sound",
    [
        f"-itsoffset 2 -f lavfi -i {BEEP_SOURCE.format(1, 3)}",
        f"-f lavfi -i {BEEP_SOURCE.format(3, 5)} -af aselect='not(between(t,1,2))'",
    ],
    ids=["late", "with a gap"],
)
def test_a_beep_is_drawn_when_it_is_heard(tmp_path, sound):
    picture = "-f lavfi -i color=s=64x64:d=5"
    media = probe(ffmpeg(f"{picture} {sound} -c:a pcm_s16le {{}}", tmp_path / "v.mkv"))
    assert peak_time(media) == pytest.approx(3, abs=0.0101)


def test_three_hours_of_sound_take_little_memory_and_are_read_once(tmp_path, monkeypatch):
    sources = "-f lavfi -i color=s=16x16:r=1:d=10800 -f lavfi -i sine=r=2000:d=10800"
    media = probe(ffmpeg(f"{sources} -c:v mpeg4 -c:a pcm_u8 {{}}", tmp_path / "long.mkv"))
    tracemalloc.start()
    count = sum(len(chunk.peaks) for chunk in read_waveform_chunks(media))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 10800 * PEAKS_PER_SECOND
    assert peak_bytes < 60e6
    monkeypatch.delattr(waveform, "read_audio_blocks")
    assert sum(len(chunk.peaks) for chunk in read_waveform_chunks(media)) == count


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_an_odd_path_is_neither_an_option_nor_an_address(awkward, tmp_path, dvcapp, form):
    path = tmp_path / unicodedata.normalize(form, "vidéo 料理/-a #1 50%.mp4")
    path.parent.mkdir()
    path.write_bytes((awkward / "no_audio.mp4").read_bytes())
    assert dvcapp("still", path, "--at", 1, "-o", path.with_suffix(".png"))[0] == 0
    assert read_code(cv2.imdecode(np.fromfile(path.with_suffix(".png"), np.uint8), 1)) == 25


@pytest.mark.parametrize("speed", [0.5, 1, 2, 3])
def test_speed_changes_the_length_and_keeps_the_pitch(tmp_path, speed):
    sources = "-f lavfi -i color=s=64x64:d=6 -f lavfi -i sine=440:d=6"
    media = probe(ffmpeg(f"{sources} {{}}", tmp_path / "v.mp4"))
    samples = np.concatenate(
        list(change_tempo(read_audio_blocks(media, 48000, 2, 1024), 48000, speed))
    )
    assert len(samples) / 48000 == pytest.approx(6 / speed, abs=0.05)
    assert np.abs(np.fft.rfft(samples[24000:72000, 0])).argmax() == pytest.approx(440, abs=2)
