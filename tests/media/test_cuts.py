"""Shot cuts, the filmstrip, and their cache."""

from itertools import takewhile

import numpy as np
from helpers import ffmpeg, write_video

from dvcapp.media.cuts import nearest_cut
from dvcapp.media.filmstrip import read_filmstrip_chunks
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe


def test_the_nearest_cut_within_reach_is_found(tmp_path):
    path = write_video(tmp_path / "v.mp4", [0, 255, 0], 33)
    with FrameReader(probe(path)) as reader:
        assert nearest_cut(reader, 1_900_000, 1_000_000) == 1_320_000
        assert nearest_cut(reader, 2_100_000, 1_000_000) == 2_640_000
        assert nearest_cut(reader, 2_000_000, 500_000) is None


def test_a_fade_is_no_cut(tmp_path):
    path = write_video(tmp_path / "v.mp4", range(0, 255, 5), 1)
    with FrameReader(probe(path)) as reader:
        assert nearest_cut(reader, 1_000_000, 1_000_000) is None


def test_the_filmstrip_finds_each_cut_once_and_mends_a_damaged_cache(tmp_path, cache):
    media = probe(write_video(tmp_path / "v.mp4", [(250, 0, 0), (0, 0, 250)] * 2, 250))

    def read():
        chunks = list(read_filmstrip_chunks(media))
        thumbnails = {t: p for chunk in chunks if chunk for t, p in chunk.thumbnails.items()}
        assert [cut for chunk in chunks if chunk for cut in chunk.cuts_us] == [10e6, 20e6, 30e6]
        assert all((p[0, 0, 0] > 200) == (t % 20e6 < 10e6) for t, p in thumbnails.items())
        return chunks.count(None)  # frames decoded

    assert read() >= 1000
    assert read() == 0
    next((cache / "media" / media.fingerprint).glob("film-0-*")).write_bytes(b"PK damaged")
    assert 500 <= read() < 510


def test_a_long_video_gets_keyframes_from_coarse_to_fine_before_it_is_scanned(tmp_path):
    source = "-f lavfi -i testsrc=size=64x48:rate=1:duration=900"
    media = probe(ffmpeg(f"{source} -g 10 -pix_fmt yuv420p {{}}", tmp_path / "long.mp4"))

    def previews():
        chunks = takewhile(bool, read_filmstrip_chunks(media))  # the scan begins with None
        return [list(chunk.thumbnails) for chunk in chunks]

    times_us = [time_us for [time_us] in previews()]
    assert len(times_us) == 60
    for count in (3, 7, 15, 31):
        gaps_us = np.diff([0, *sorted(times_us[:count]), media.duration_us])
        assert gaps_us.max() < 1.1 * media.duration_us / (count + 1)
    assert previews() == [times_us]  # from the cache, all at once
    scanned = [each for each in read_filmstrip_chunks(media) if each and each.scanned_until_us]
    assert {time_us for chunk in scanned for time_us in chunk.thumbnails} > set(times_us)


def test_a_cached_index_equals_a_fresh_one(awkward, monkeypatch):
    monkeypatch.setattr("dvcapp.media.frame_index._MIN_FRAMES_TO_CACHE", 0)
    fresh = probe(awkward / "variable_rate.mp4")
    monkeypatch.delattr("dvcapp.media.frame_index._build_index")
    again = probe(awkward / "variable_rate.mp4")
    assert (again.duration_us, list(again.frame_times_us)) == (
        fresh.duration_us,
        list(fresh.frame_times_us),
    )
