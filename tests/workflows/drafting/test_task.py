"""When a video counts as already drafted."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from dvcapp.core.jobs import Finished, RunStarted, RuntimeConfig
from dvcapp.media.probe import probe
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import register_video

pytestmark = pytest.mark.parametrize("option", ["features", "weights"])


@pytest.fixture
def video(project, clip):
    return register_video(project, probe(clip), "clip", pytest.fail)


@pytest.fixture
def model_with(option, tmp_path, monkeypatch):
    """Select a model with these paths, relative to the test's folder, as features or weights."""
    monkeypatch.chdir(tmp_path)

    def select(*names):
        runtime = RuntimeConfig(**{option: tuple(Path(name) for name in names)})
        return ModelSelection.from_names(["fast"], runtime)

    return select


def finish(project, task):
    task.save_reply(project, RunStarted("CPU", {}))
    task.save_reply(project, Finished())


def test_a_video_is_drafted_again_with_other_features_or_weights(project, video, model_with):
    choices = [(), ("first",), ("second",), ("first", "second"), ("second", "first"), ()]
    for names in choices:
        task = DraftTask(project.settings, video, model_with(*names))
        assert not task.is_already_done(project)
        finish(project, task)
        assert DraftTask(project.settings, video, model_with(*names)).is_already_done(project)
    with closing(sqlite3.connect(project.path)) as connection:
        stored_hashes = connection.execute("SELECT DISTINCT request FROM run").fetchall()
    assert len(stored_hashes) == len(set(choices))


def test_the_spelling_of_a_path_does_not_matter(project, video, model_with, tmp_path):
    finish(project, DraftTask(project.settings, video, model_with("first")))
    for spelling in (tmp_path / "first", "other/../first"):
        assert DraftTask(project.settings, video, model_with(spelling)).is_already_done(project)


def test_a_run_of_the_first_release_counts_for_the_paths_that_it_recorded(
    project, video, model_with
):
    """That release left the paths out of the hash, but did put them in the provenance."""
    finish(project, DraftTask(project.settings, video, model_with()))
    hash_without_paths = project.runs.last_finished_request(video.id)
    started = RunStarted("CPU", model_with("first").provenance)
    project.runs.end(project.runs.start(video.id, hash_without_paths, "fast", started), "finished")

    assert DraftTask(project.settings, video, model_with("first")).is_already_done(project)
    assert not DraftTask(project.settings, video, model_with("second")).is_already_done(project)
    assert not DraftTask(project.settings, video, model_with()).is_already_done(project)
