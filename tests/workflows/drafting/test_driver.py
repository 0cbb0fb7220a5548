"""A batch on a pool of workers, which are threads here that answer as a model process would."""

import shutil
import threading
import time
from pathlib import Path

import pytest
from helpers import draft, record, write_video

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import (
    AnalyzeJob,
    Failed,
    FieldsJob,
    Finished,
    ProbedVideo,
    ProbeJob,
    RunStarted,
    RuntimeConfig,
)
from dvcapp.media.probe import probe
from dvcapp.runner.pool import WorkerPool
from dvcapp.store.project import Project
from dvcapp.store.runs import RunRepository
from dvcapp.workflows import editing
from dvcapp.workflows.drafting import eta
from dvcapp.workflows.drafting.batch import draft_files
from dvcapp.workflows.models import ModelSelection

CHECKPOINT = Path(__file__).parents[2] / "compatibility/format-1/bmt.safetensors"


def answer(job):
    if not isinstance(job, ProbeJob):
        drafts = [draft(0, 0.1, job.source.stem), draft(0.1, 0.2, "Then.")]
        return [RunStarted("CPU", {}), *drafts, Finished()]
    try:
        media = probe(job.source)
    except UserError as error:
        return [Failed(error)]
    return [ProbedVideo(media.path, media.fingerprint, media.duration_us), Finished()]


class ThreadWorker:
    def __init__(self, respond):
        self.respond = respond

    def wait_until_ready(self, stop):
        pass

    def run(self, request, stop):
        return self.respond(request.job)

    def close(self):
        pass


class Batch:
    """Runs batches, and keeps their jobs and what they report."""

    def __init__(self, project):
        self.project = project
        self.model = str(CHECKPOINT)
        self.jobs, self.failures, self.jobs_at_first_reply = [], [], None

    def run(self, paths, respond=answer, workers=3, **options):
        def note_and_respond(job):
            self.jobs.append(job)
            return respond(job)

        def open_pool():
            return WorkerPool([ThreadWorker(note_and_respond) for _ in range(workers)])

        model = ModelSelection.from_names([self.model], RuntimeConfig("cpu"))
        result = draft_files(paths, self.project, model, self, open_pool=open_pool, **options)
        return result.drafted, result.already_done, result.failed

    def outcomes(self):
        """Return, by video name, whether each of its runs finished and how many drafts it has."""
        return {
            each.video.name: [(run.finished, len(run.drafts)) for run in each.runs]
            for each in self.project.load_annotations()
        }

    def on_reply(self, video, reply):
        self.jobs_at_first_reply = self.jobs_at_first_reply or len(self.jobs)
        if isinstance(reply, Finished):
            with Project(self.project.path) as other:  # what is reported has been committed
                assert other.runs.last_finished_request(video.id) is not None

    def on_failure(self, error):
        self.failures.append(error)

    def progress(self, stage, done=0, total=0):
        pass

    def notice(self, text):
        pass


@pytest.fixture
def batch(project):
    return Batch(project)


@pytest.fixture
def folder(tmp_path):
    for number in range(20):
        write_video(tmp_path / f"videos/{number:02d}.mp4", [(10 * number, 0, 0)], 5)
    return tmp_path / "videos"


ALL_ONCE = {f"{number:02d}": [(True, 2)] for number in range(20)}


def test_each_video_is_drafted_once_and_resuming_needs_no_worker(batch, folder):
    (folder / "bad.mp4").write_text("Not a video.")
    (folder / "link.mp4").symlink_to("03.mp4")
    assert batch.run([folder, folder / "missing.mp4"]) == (20, 1, 2)
    assert batch.outcomes() == ALL_ONCE
    assert {Path(error.subject).name for error in batch.failures} == {"bad.mp4", "missing.mp4"}

    batch.jobs.clear()
    assert batch.run([folder]) == (0, 21, 1)
    assert [job.source.name for job in batch.jobs] == ["bad.mp4"]
    assert batch.run([folder / "00.mp4"], again=True) == (1, 0, 0)
    assert batch.outcomes()["00"] == [(True, 2), (True, 2)]


def test_the_first_draft_does_not_wait_for_all_files_to_be_probed(batch, folder):
    batch.run([folder], workers=1)
    assert batch.jobs_at_first_reply <= 6
    assert len(batch.jobs) == 40


def test_a_video_gets_its_fields_after_its_captions(batch, folder):
    batch.model = "fast"
    project = batch.project
    batch.run([folder / "00.mp4"])
    video = project.require_video("00")
    record(
        project, "me", video.id, "Accept", [edits.accept(project.load_events(video.id, "me")[0])]
    )
    editing.save_schema(project, TEMPLATES["video-generation"])
    batch.jobs.clear()
    assert batch.run([folder / "00.mp4"]) == (1, 0, 0)
    assert [type(job) for job in batch.jobs] == [AnalyzeJob, FieldsJob]


def test_bad_files_alone_make_no_project(batch, tmp_path):
    (tmp_path / "bad.mp4").write_text("Not a video.")
    assert batch.run([tmp_path / "bad.mp4", tmp_path / "missing.mp4"]) == (0, 0, 2)
    assert not batch.project.path.exists()


def test_namesakes_are_numbered_in_the_given_order_whichever_is_probed_first(batch, folder):
    for number, name in enumerate(("first", "second")):
        (folder / name).mkdir()
        shutil.copy(folder / f"0{number}.mp4", folder / name / "clip.mp4")
    other_is_drafted = threading.Event()

    def respond(job):
        if job.source.parent.name == "first":
            assert other_is_drafted.wait(30)
        elif not isinstance(job, ProbeJob):
            other_is_drafted.set()
        return answer(job)

    batch.run([folder / "first", folder / "second", folder / "05.mp4"], respond)
    assert batch.project.require_video("clip").path.parent.name == "first"
    assert batch.project.require_video("clip-2").path.parent.name == "second"


def test_the_job_of_a_lost_worker_goes_to_another(batch, folder):
    lost = []

    def respond(job):
        if job.source.stem == "07" and type(job) not in lost:
            lost.append(type(job))
            return None
        return answer(job)

    assert batch.run([folder], respond) == (20, 0, 0)
    assert (len(lost), batch.outcomes()) == (2, ALL_ONCE)


def test_a_failed_video_is_tried_again_by_the_next_command(batch, folder):
    def respond(job):
        if job.source.stem == "07" and not isinstance(job, ProbeJob):
            return [*answer(job)[:2], Failed(UserError(job.source, "it is odd", "Mend it."))]
        return answer(job)

    assert batch.run([folder], respond) == (19, 0, 1)
    assert batch.run([folder]) == (1, 19, 0)
    assert len(batch.project.load_events(batch.project.require_video("07").id, "me")) == 2


def test_a_model_error_ends_the_batch_and_keeps_what_has_arrived(batch, folder):
    def respond(job):
        if job.source.stem == "05" and not isinstance(job, ProbeJob):
            return [Failed(ModelError("The model", "it is broken", "Mend it."))]
        return answer(job)

    with pytest.raises(ModelError):
        batch.run([folder], respond, workers=1)
    outcomes = batch.outcomes()
    assert outcomes["00"] == [(True, 2)]
    assert "19" not in outcomes


def test_a_worker_that_cannot_start_ends_the_batch(batch, folder, monkeypatch):
    def refuse(worker, stop):
        raise ModelError("A worker", "it cannot be started", "Install it.")

    monkeypatch.setattr(ThreadWorker, "wait_until_ready", refuse)
    with pytest.raises(ModelError, match="cannot be started"):
        batch.run([folder])


def test_a_stop_in_the_middle_of_saving_leaves_no_part_of_a_run(batch, folder, monkeypatch):
    add_draft = RunRepository.add_draft

    def stop_after_a_draft(runs, run_id, record):
        add_draft(runs, run_id, record)
        if record.text == "12":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunRepository, "add_draft", stop_after_a_draft)
        batch.run([folder])
    assert batch.outcomes()["12"] == []
    batch.run([folder])
    assert batch.outcomes() == ALL_ONCE


def test_progress_gives_the_rate_and_the_time_left(monkeypatch):
    meter = eta.ThroughputMeter()
    monkeypatch.setattr(time, "monotonic", lambda: 100)
    meter.start()
    assert meter.annotate("2 workers", 300) == "2 workers"
    monkeypatch.setattr(time, "monotonic", lambda: 140)
    meter.start()
    for _ in range(3):
        meter.count_videos()
    assert meter.annotate("a", 300) == "a (4.5 videos a minute, about 1 h 7 min left)"

    monkeypatch.setattr(time, "monotonic", lambda: 1000)  # as in the window, after an idle time
    meter.restart()
    monkeypatch.setattr(time, "monotonic", lambda: 1020)
    meter.count_videos()
    assert meter.describe_remaining(8) == "about 2 min left"
