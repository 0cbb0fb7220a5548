"""Shot cuts, the filmstrip, and their cache."""

from helpers import write_video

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


def test_a_cached_index_equals_a_fresh_one(awkward, monkeypatch):
    monkeypatch.setattr("dvcapp.media.frame_index._MIN_FRAMES_TO_CACHE", 0)
    fresh = probe(awkward / "variable_rate.mp4")
    monkeypatch.delattr("dvcapp.media.frame_index._build_index")
    again = probe(awkward / "variable_rate.mp4")
    assert (again.duration_us, list(again.frame_times_us)) == (
        fresh.duration_us,
        list(fresh.frame_times_us),
    )
