"""A batch in one model process, which is a stand-in here, drafts its short videos together."""

from pathlib import Path

import pytest
from helpers import draft, write_video

from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import DraftAheadJob, Failed, Finished, RunStarted, RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.workflows.drafting import planning, probing
from dvcapp.workflows.drafting.batch import draft_files
from dvcapp.workflows.models import ModelSelection

NAMES = ["a", "b", "c", "d", "e"]


class Batch(NullReporter):
    """Stands in for both the runner and the callbacks."""

    def __init__(self, project):
        self.project = project
        self.groups, self.failures = [], []
        self.draft_ahead = Finished

    def run(self, *paths):
        model = ModelSelection.from_names(["fast"], RuntimeConfig("cpu"))
        result = draft_files(paths, self.project, model, self, runner=self)
        return result.drafted, result.already_done, result.failed

    def replies(self, job):
        if isinstance(job, DraftAheadJob):
            self.groups.append("".join(each.source.stem for each in job.jobs))
            return [self.draft_ahead()]
        return [RunStarted("CPU", {}), draft(0, 0.1, job.source.stem), Finished()]

    def captions(self):
        return [
            each.text
            for annotations in self.project.load_annotations()
            for run in annotations.runs
            for each in run.drafts
        ]

    def on_reply(self, video, reply):
        pass

    def on_failure(self, error):
        self.failures.append(Path(error.subject).name)


@pytest.fixture
def batch(project):
    return Batch(project)


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate(NAMES):
        write_video(tmp_path / f"videos/{name}.mp4", [(40 * number, 0, 0)], 5)
    return tmp_path / "videos"


def test_groups_leave_out_finished_long_and_bad_videos(batch, folder, monkeypatch):
    monkeypatch.setattr(probing, "_MAX_GROUP_FILES", 5)
    monkeypatch.setattr(planning, "_MAX_SHORT_VIDEO_US", 1_000_000)
    (folder / "bad.mp4").write_text("Not a video.")
    write_video(folder / "a long one.mp4", [0], 50)
    assert batch.run(folder / "b.mp4") == (1, 0, 0)
    assert batch.run(folder) == (5, 1, 1)
    assert batch.groups == ["ac", "de"]
    assert batch.failures == ["bad.mp4"]
    assert sorted(batch.captions()) == sorted([*NAMES, "a long one"])


def test_a_link_to_a_video_of_the_same_group_doubles_nothing(batch, folder):
    (folder / "link.mp4").symlink_to("a.mp4")
    assert batch.run(folder) == (5, 1, 0)
    assert batch.captions() == NAMES


def test_videos_are_drafted_singly_if_their_group_fails(batch, folder):
    batch.draft_ahead = lambda: Failed(UserError("a.mp4", "the process died", "Try again."))
    assert batch.run(folder) == (5, 0, 0)
    assert batch.captions() == NAMES


def test_a_model_that_cannot_be_loaded_ends_the_batch_with_nothing_written(batch, folder):
    batch.draft_ahead = lambda: Failed(ModelError("fast", "it is damaged", "Download it again."))
    with pytest.raises(ModelError):
        batch.run(folder)
    assert not batch.project.videos.all()


def test_a_file_that_changes_before_its_turn_is_probed_again(batch, folder):
    def replace_a_file():
        write_video(folder / "c.mp4", [0], 25)
        return Finished()

    batch.draft_ahead = replace_a_file
    assert batch.run(folder) == (5, 0, 0)
    assert batch.project.videos.find_by_name("c").duration_us == 1_000_000
