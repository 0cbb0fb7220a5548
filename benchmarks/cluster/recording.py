"""Measure how many videos a second the driver can take through a batch, if workers cost nothing.

`fast` drafts four segments of one real video. The stand-in workers then answer every job at once
with those drafts, whose traces and attention maps have their real sizes. The driver does all its
usual work: it fingerprints, registers and plans each video, and commits its run to the disk.

Usage: python benchmarks/cluster/recording.py [--videos 5000] [--workers 64]
"""

import argparse
import os
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

import sleeper

from dvcapp.core.annotation.records import Draft, Video, new_id
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import AnalyzeJob, Finished, ProbedVideo, ProbeJob, Reply, RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.core.time import SECOND_US, Span
from dvcapp.runner.local import LocalRunner
from dvcapp.runner.pool import PoolJob, WorkerPool, collect_replies
from dvcapp.store.project import Project
from dvcapp.system import paths
from dvcapp.workflows.drafting.batch import draft_files
from dvcapp.workflows.models import ModelSelection


class ReplayingWorker:
    """Answers each job at once. Implements `PoolWorker`."""

    def __init__(self, replies: list[Reply]) -> None:
        self._replies = replies

    def wait_until_ready(self, stop: threading.Event) -> None:
        pass

    def run(self, request: PoolJob, stop: threading.Event) -> list[Reply]:
        if isinstance(request.job, ProbeJob):
            duration_us = sleeper.EVENTS_PER_VIDEO * SECOND_US
            return [ProbedVideo(request.job.source, request.fingerprint, duration_us), Finished()]
        return [
            replace(reply, id=new_id()) if isinstance(reply, Draft) else reply
            for reply in self._replies
        ]

    def close(self) -> None:
        pass


class QuietCallbacks(NullReporter):
    def on_reply(self, video: Video, reply: Reply) -> None:
        pass

    def on_failure(self, error: UserError) -> None:
        raise error


def draft_the_sample(model: ModelSelection) -> list[Reply]:
    seconds = range(0, 2 * sleeper.EVENTS_PER_VIDEO, 2)
    spans = tuple(Span(second * SECOND_US, (second + 2) * SECOND_US) for second in seconds)
    job = AnalyzeJob(paths.sample_video(), model.captioner, model.runtime, spans)
    with LocalRunner() as runner:
        replies = collect_replies(runner, job, threading.Event())
    assert replies and isinstance(replies[-1], Finished), replies
    return replies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--videos", type=int, default=5000)
    parser.add_argument("--workers", type=int, default=64)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DVCAPP_DATA"] = os.environ["DVCAPP_CACHE"] = scratch
        model = ModelSelection.from_names(["fast"], RuntimeConfig())
        replies = draft_the_sample(model)
        videos = Path(scratch, "videos")
        sleeper.write_videos(videos, arguments.videos)

        def open_pool() -> WorkerPool:
            return WorkerPool([ReplayingWorker(replies) for _ in range(arguments.workers)])

        with Project(Path(scratch, "work.dvcproj"), create=True) as project:
            for label in ("Drafting", "Resuming"):
                started_s = time.perf_counter()
                started_cpu_s = time.process_time()
                result = draft_files(
                    [videos], project, model, QuietCallbacks(), open_pool=open_pool
                )
                elapsed_s = time.perf_counter() - started_s
                cpu_ms = 1000 * (time.process_time() - started_cpu_s) / arguments.videos
                print(
                    f"{label}: {result.drafted} drafted and {result.already_done} skipped, at "
                    f"{arguments.videos / elapsed_s:.0f} videos a second, "
                    f"with {cpu_ms:.1f} ms of CPU time each."
                )
            draft_count = arguments.videos * sleeper.EVENTS_PER_VIDEO
            print(
                f"The project has {project.path.stat().st_size / draft_count:,.0f} bytes a draft."
            )


if __name__ == "__main__":
    main()
