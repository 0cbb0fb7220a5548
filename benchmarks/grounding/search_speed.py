"""Time a search over ten hours of indexed video, in one process and as a whole command.

The time of a search does not depend on what the frames show, so the indexes hold random embeddings
for files that stand in for videos. Each search is for a new sentence, which the real model embeds.

Usage: python benchmarks/grounding/search_speed.py [--hours 10] [--videos 200]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

from dvcapp.core.annotation.records import Video, new_id
from dvcapp.core.time import to_us
from dvcapp.grounding.calibration import load_calibration, unit_length
from dvcapp.grounding.index import FRAME_INTERVAL_US, VideoIndex, store_index
from dvcapp.store.project import Project
from dvcapp.workflows.grounding.finding import search

SENTENCES = "a dog jumps", "someone opens a door", "a red car turns left"
NOISE = 0.03  # of each dimension, which spreads frames about as widely as real ones


def indexed_videos(folder: Path, count: int, duration_us: int) -> list[Video]:
    rng = np.random.default_rng(0)
    mean = load_calibration().image_mean
    videos = []
    for number in range(count):
        path = folder / f"{number}.mp4"
        path.touch()
        noise = rng.standard_normal((round(duration_us / FRAME_INTERVAL_US), len(mean)), np.float32)
        embeddings = unit_length(mean + NOISE * noise).astype(np.float16)
        video = Video(new_id(), path.stem, duration_us, new_id(), path)
        store_index(video.fingerprint, VideoIndex(duration_us, 0, embeddings))
        videos.append(video)
    return videos


def processor_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def report(title: str, run: Callable[[str], object]) -> None:
    wall_times, processor_times = [], []
    for sentence in SENTENCES:
        wall_start, processor_start = time.perf_counter(), processor_time()
        run(sentence)
        wall_times.append(time.perf_counter() - wall_start)
        processor_times.append(processor_time() - processor_start)
    print(f"{title}: {median(wall_times):.2f} s, {median(processor_times):.2f} s of CPU time")


def main(hours: float, videos: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DVCAPP_CACHE"] = os.environ["DVCAPP_DATA"] = scratch
        records = indexed_videos(Path(scratch), videos, to_us(hours * 3600 / videos))
        with Project(Path(scratch, "search.dvcproj"), create=True) as project:
            project.videos.save(*records)

        def run_command(*arguments: str) -> None:
            command = [sys.executable, "-m", "dvcapp", *arguments, "-p", str(project.path)]
            subprocess.run(command, check=True, capture_output=True)

        assert not search("warm up", records, None).to_index
        report("A search, as in the window", lambda sentence: search(sentence, records, None))
        report("dvcapp find", lambda sentence: run_command("find", sentence))
        report("dvcapp backups, which only starts up", lambda _: run_command("backups"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--videos", type=int, default=200)
    main(**vars(parser.parse_args()))
