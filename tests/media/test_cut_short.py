"""A file that is cut short while it is in use gives an error, and no copies of its last frame."""

import os

import pytest
from numbered_videos import H264, number_in, write_numbered

from dvcapp.core.errors import UserError
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe

# The noise makes the file larger than what FFmpeg reads ahead.
NOISY = f"-f lavfi -i anoisesrc=d=4 {H264} -vf noise=alls=20:allf=t -c:a ac3 -b:a 640k"


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts", "v.avi"])
def test_frames_and_sound_that_were_cut_off_are_an_error(tmp_path, name):
    path = write_numbered(tmp_path / name, 100, NOISY)
    whole = path.read_bytes()
    media = probe(path)
    blocks = read_audio_blocks(media, 16_000, 2, 1000)
    next(blocks)
    with FrameReader(media) as reader:
        os.truncate(path, len(whole) // 2)
        for index in (90, 99, 70):
            with pytest.raises(UserError, match="cut short"):
                reader.read_rgb(index)
        with pytest.raises(UserError, match="cut short"):
            list(blocks)
        with pytest.raises(UserError, match="cut short"):
            FrameReader(media)

    path.write_bytes(whole)
    with FrameReader(media) as reader:
        assert number_in(reader.read_rgb(90)) == 90


def test_a_file_that_only_grows_can_still_be_read(tmp_path):
    path = write_numbered(tmp_path / "v.ts", 100, H264)
    whole = path.read_bytes()
    os.truncate(path, len(whole) // 2)
    media = probe(path)
    path.write_bytes(whole)
    with FrameReader(media) as reader:
        assert number_in(reader.read_rgb(30)) == 30
