"""A file that is cut short while it is in use gives an error, and no copies of its last frame."""

import json
import os

import pytest
from numbered_videos import H264, number_in, write_numbered

from dvcapp.core.annotation.events import current_events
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


@pytest.mark.usefixtures("installed_plugins")
@pytest.mark.parametrize("moment", ["before the model opens it", "while the model reads it"])
def test_a_video_cut_short_while_it_is_drafted_is_drafted_again_once_whole(
    tmp_path, dvcapp, project, monkeypatch, moment
):
    path = write_numbered(tmp_path / "v.mkv", 100, NOISY)
    whole = path.read_bytes()
    segments = tmp_path / "segments.json"
    segments.write_text(json.dumps({"v": {"timestamps": [[0, 1], [2.5, 3], [3, 4]]}}))
    command = "analyze", path, "-p", project.path, "--model", "able", "--segments", segments

    def probe_and_cut(source):
        media = probe(source)
        os.truncate(source, len(whole) // 2)
        return media if moment == "while the model reads it" else probe(source)

    with monkeypatch.context() as patch:
        patch.setattr("dvcapp.engine.worker.probe", probe_and_cut)
        status, _, messages = dvcapp(*command)
    assert status == 1
    assert "v.mkv: the file was cut short" in messages
    video = project.videos.find_by_name("v")
    assert project.runs.last_finished_request(video.id) is None

    path.write_bytes(whole)
    assert dvcapp(*command)[0] == 0
    [annotations] = project.load_annotations(video)
    events = current_events(annotations.runs, ())
    assert [event.span.seconds for event in events] == [(0, 1), (2.5, 3), (3, 4)]
    assert project.runs.last_finished_request(video.id) is not None
