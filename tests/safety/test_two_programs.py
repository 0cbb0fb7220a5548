"""Two programs that add the same videos at once both succeed, and add them once.

Each test lets the second program do all its work between the first one's reading and its writing.
"""

from contextlib import contextmanager

import pytest

from dvcapp.media.probe import probe
from dvcapp.store.database import Database
from dvcapp.store.project import Project
from dvcapp.workflows import editing
from dvcapp.workflows.videos import register_video


@pytest.fixture
def before_next_write(monkeypatch):
    def schedule(other_work):
        begin_write = Database.begin_write

        @contextmanager
        def overtaken(database):
            monkeypatch.setattr(Database, "begin_write", begin_write)
            other_work()
            with begin_write(database) as connection:
                yield connection

        monkeypatch.setattr(Database, "begin_write", overtaken)

    return schedule


@pytest.fixture
def labels(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("video_id,start,end,caption\nclip,0,1,One.\n")
    return path


def captions(path):
    with Project(path) as project:
        [annotations] = project.load_annotations()
    return {name: [each.text for each in own] for name, own in annotations.revisions.items()}


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("other", ["a", "b"])
def test_two_imports(dvcapp, project, labels, before_next_write, exists, other):
    if exists:
        project.videos.save()
    command = "import", labels, "-p", project.path, "--annotator"
    before_next_write(lambda: dvcapp(*command, other))
    status, out, err = dvcapp(*command, "a")
    assert status == 0, err
    assert "and 0 videos" in out + err
    assert captions(project.path) == {"a": ["One."], other: ["One."]}


def test_two_merges(dvcapp, project, labels, tmp_path, before_next_write):
    for name in "ab":
        dvcapp("import", labels, "-p", tmp_path / f"{name}.dvcproj", "--annotator", name)
    before_next_write(lambda: dvcapp("merge", tmp_path / "b.dvcproj", "-p", project.path))
    status, _, err = dvcapp("merge", tmp_path / "a.dvcproj", "-p", project.path)
    assert status == 0, err
    assert captions(project.path) == {"a": ["One."], "b": ["One."]}


def test_two_analyses_of_one_file(project, clip, before_next_write):
    project.videos.save()
    media = probe(clip)
    with Project(project.path) as other:
        before_next_write(lambda: register_video(other, media, "clip", pytest.fail))
        video = register_video(project, media, "clip", pytest.fail)
        assert other.videos.all() == [video]


def test_an_analysis_during_an_import(dvcapp, project, clip, labels, before_next_write):
    before_next_write(lambda: register_video(project, probe(clip), "clip", pytest.fail))
    assert dvcapp("import", labels, "-p", project.path)[0] == 0
    [video] = project.videos.all()
    assert (video.path, video.duration_us) == (clip, 12_000_000)


def test_two_changes_of_settings(project, before_next_write):
    project.videos.save()
    with Project(project.path) as other:
        before_next_write(lambda: editing.update_settings(other, topic="Cooking"))
        editing.update_settings(project, style="plain")
    assert (project.settings.topic, project.settings.style) == ("Cooking", "plain")


def test_a_failure_undoes_all_the_writes_that_joined_a_transaction(project):
    with pytest.raises(ZeroDivisionError), project.database.begin_write():
        editing.update_settings(project, topic="Cooking")
        raise ZeroDivisionError
    assert project.settings.topic == ""
    assert editing.update_settings(project, style="plain") == project.settings
