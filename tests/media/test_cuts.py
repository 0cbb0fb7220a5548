from helpers import write_video

from dvcapp.media.cuts import nearest_cut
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
