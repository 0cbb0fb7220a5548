import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import add_run, draft, record, span
from numbered_videos import H264, write_numbered

from dvcapp.core.annotation import edits
from dvcapp.media.probe import probe
from dvcapp.workflows.videos import register_video

# 25 frames a second for 2 s, then 10 a second for 3 s, and then 50 a second for 1 s.
VARIABLE_RATE = (
    "-vf settb=1/1000,setpts='if(lt(N,50),N*40,if(lt(N,80),2000+(N-50)*100,5000+(N-80)*20))' "
    "-vsync passthrough -enc_time_base 1/1000"
)


@pytest.fixture(scope="session")
def numbered(tmp_path_factory):
    path = tmp_path_factory.mktemp("numbered") / "numbered.mp4"
    return write_numbered(path, 130, f"{VARIABLE_RATE} {H264}")


@pytest.fixture
def run(dvcapp, project, tmp_path, monkeypatch):
    """Run a command on the project, in its folder, and return its messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        status, _, messages = dvcapp(*arguments, "-p", project.path)
        assert status == code, messages
        return messages

    return run


@pytest.fixture
def add_numbered(project, numbered, tmp_path):
    """Add a copy of the numbered video to the project, under any name."""

    def add(name, splits=()):
        path = Path(shutil.copy(numbered, tmp_path / f"{len(project.videos.all())}.mp4"))
        video = replace(register_video(project, probe(path), name, pytest.fail), splits=splits)
        project.videos.save(video)
        return video

    return add


@pytest.fixture
def reviewed(project, add_numbered):
    """A video whose six drafts each met another fate."""
    video = add_numbered("test.take 1")
    texts = "A cat sits.", "a dog runs", "It rains.", "A bird sings.", "Nothing.", "A man waves."
    add_run(project, video, [draft(start, start + 1, text) for start, text in enumerate(texts)])
    cat, dog, rain, bird, nothing, man = project.load_events(video.id, "zoe")
    revisions = [
        edits.reword(cat, "A fox sits by a <video> sign."),
        edits.reword(dog, "A dog runs!"),
        replace(edits.accept(rain), span=span(2, 2.8)),
        edits.accept(bird),
        edits.reject(nothing),
        replace(edits.reword(man, "A piñata swings."), span=span(5.1, 6)),
    ]
    record(project, "zoe", video.id, "Review", revisions)
    return video
