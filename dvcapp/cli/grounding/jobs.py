"""Run one job for each of many videos, going on past the videos that cannot be read."""

import math
from collections.abc import Callable, Sequence

from dvcapp.cli.printing import print_error
from dvcapp.cli.terminal import ProgressDisplay
from dvcapp.core.annotation.records import Video
from dvcapp.core.errors import ModelError
from dvcapp.core.jobs import Failed, Job, Progress, Reply
from dvcapp.core.progress import DownloadStage
from dvcapp.core.text import pluralize
from dvcapp.core.time import to_seconds
from dvcapp.runner.local import LocalRunner


def run_video_jobs(
    jobs: Sequence[tuple[Video, Job]],
    verb: str,
    on_reply: Callable[[Video, Reply], None] = lambda _video, _reply: None,
) -> bool:
    """Return whether every job finished. Raises `ModelError`, which would fail them all.

    Progress is one bar for all the jobs, in seconds of video, and `verb` begins its label.
    """
    stage = f"{verb} {pluralize(len(jobs), 'video')} (seconds of video)"
    total_s = math.ceil(sum(to_seconds(video.duration_us) for video, _ in jobs))
    finished_s = 0.0
    have_all_finished = True
    with LocalRunner() as runner, ProgressDisplay() as display:
        for video, job in jobs:
            duration_s = to_seconds(video.duration_us)
            share = 0.0  # it never falls, although each stage of a job counts from 0
            for reply in runner.replies(job):
                if isinstance(reply, Failed):
                    if isinstance(reply.error, ModelError):
                        raise reply.error
                    print_error(reply.error)
                    have_all_finished = False
                elif isinstance(reply, Progress) and not isinstance(reply.stage, DownloadStage):
                    share = max(share, reply.done / max(reply.total, 1))
                    display.progress(stage, round(finished_s + share * duration_s), total_s)
                else:
                    display.show(reply)
                    on_reply(video, reply)
            finished_s += duration_s
    return have_all_finished
