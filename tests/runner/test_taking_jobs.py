"""A pool's worker takes several short videos at once, and drafts them ahead together."""

import threading
from pathlib import Path

from dvcapp.core.jobs import AnalyzeJob, DraftAheadJob, Finished, Notice, RuntimeConfig
from dvcapp.core.models.model_info import ModelRef
from dvcapp.runner import pool
from dvcapp.runner.pool import LocalWorker, PoolJob, ProcessDiedError, WorkerPool


def request(name, *, is_short=True, upcoming=()):
    job = AnalyzeJob(Path(name), ModelRef("smolvlm", "fast"), RuntimeConfig())
    return PoolJob(job, name, is_short, upcoming)


class NotingWorker:
    """Starts once all jobs are queued, and is lost the first time that it gets `fatal_name`."""

    def __init__(self, fatal_name=None):
        self.may_start = threading.Event()
        self.fatal_name = fatal_name
        self.runs = []  # each job's name, and then those of its upcoming jobs

    def wait_until_ready(self, stop):
        self.may_start.wait()

    def run(self, request, stop):
        self.runs.append("".join(each.fingerprint for each in (request, *request.upcoming)))
        if request.fingerprint == self.fatal_name:
            self.fatal_name = None
            return None
        return [request.fingerprint]

    def close(self):
        pass


def run_all(worker, names):
    with WorkerPool([worker]) as workers:
        futures = [workers.submit(request(name, is_short=name.islower())) for name in names]
        worker.may_start.set()
        assert [future.result(timeout=30) for future in futures] == [[name] for name in names]
    return " ".join(worker.runs)


def test_a_group_ends_when_it_is_full_or_at_a_long_video(monkeypatch):
    monkeypatch.setattr(pool, "MAX_JOBS_TOGETHER", 3)
    assert run_all(NotingWorker(), "abcdEFgh") == "abc b c d E F gh h"


def test_a_lost_worker_gives_back_the_rest_of_its_group():
    assert run_all(NotingWorker(fatal_name="b"), "abcd") == "abcd b bcd c d"


def test_a_process_that_dies_while_it_drafts_ahead_costs_no_video_a_try(monkeypatch):
    jobs = []

    def collect_replies(runner, job, stop):
        jobs.append(job)
        if len(jobs) <= 1 + pool.MAX_RETRIES:
            raise ProcessDiedError(job.source, "it died", "Try again.")
        return [Finished()]

    monkeypatch.setattr(pool, "collect_replies", collect_replies)
    first = request("a", upcoming=(request("b"),))
    assert LocalWorker({}).run(first, threading.Event()) == [Finished()]
    assert [type(job) for job in jobs] == [DraftAheadJob, *[AnalyzeJob] * (1 + pool.MAX_RETRIES)]


def test_the_notices_of_drafting_ahead_go_with_the_first_job(monkeypatch):
    def collect_replies(runner, job, stop):
        return [Notice("Slow."), Finished()] if isinstance(job, DraftAheadJob) else [Finished()]

    monkeypatch.setattr(pool, "collect_replies", collect_replies)
    first = request("a", upcoming=(request("b"),))
    assert LocalWorker({}).run(first, threading.Event()) == [Notice("Slow."), Finished()]
