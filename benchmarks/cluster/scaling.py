"""Time `dvcapp analyze` with 16 workers and with one, on a model that only sleeps.

The whole command is timed, from the start of Python to its exit. Each video has four given
segments, so no proposer runs. With the defaults, the run with one worker takes 50 minutes.

Usage: python benchmarks/cluster/scaling.py [--videos 2000] [--sleep 1.5] [--workers 16 1]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import sleeper

from dvcapp.store.project import Project


def time_analyze(videos: Path, segments_file: Path, sleep_s: float, workers: int) -> float:
    """Return the seconds that the command takes, after checking that it drafted each video once."""
    project_path = videos.parent / f"{workers}.dvcproj"
    command = [sys.executable, "-m", "dvcapp", "analyze", str(videos), "-p", str(project_path)]
    command += ["--segments", str(segments_file), "--model", f"sleeper:{sleep_s}"]
    command += ["--device", "cpu"]
    if workers > 1:
        command += ["--workers", str(workers)]
    started_s = time.perf_counter()
    finished = subprocess.run(command, capture_output=True, text=True)
    elapsed_s = time.perf_counter() - started_s
    if finished.returncode != 0:
        sys.exit(finished.stderr[-2000:])

    with Project(project_path) as project:
        runs_by_video = project.runs.by_video()
    assert len(runs_by_video) == len(list(videos.iterdir()))
    for [run] in runs_by_video.values():
        assert run.finished and len(run.drafts) == sleeper.EVENTS_PER_VIDEO
    return elapsed_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--videos", type=int, default=2000)
    parser.add_argument("--sleep", type=float, default=1.5, help="seconds for each video")
    parser.add_argument("--workers", type=int, nargs="+", default=[16, 1])
    arguments = parser.parse_args()

    total_sleep_s = arguments.videos * arguments.sleep
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DVCAPP_DATA"] = os.environ["DVCAPP_CACHE"] = scratch
        sleeper.install(Path(scratch, "site"))
        videos = Path(scratch, "videos")
        segments_file = sleeper.write_videos(videos, arguments.videos)
        for workers in arguments.workers:
            seconds[workers] = time_analyze(videos, segments_file, arguments.sleep, workers)
            print(
                f"--workers {workers}: {seconds[workers]:.1f} s. The sleeps alone add up to "
                f"{total_sleep_s / seconds[workers]:.2f} times that.",
                flush=True,
            )
    if 1 in seconds:
        for workers in seconds.keys() - {1}:
            print(
                f"{workers} workers are {seconds[1] / seconds[workers]:.1f} times as fast as one."
            )


if __name__ == "__main__":
    main()
