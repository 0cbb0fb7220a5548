"""Measure the peak memory of exporting 100,000 reviewed events without clips, in each format.

Every event began as a draft with a trace of α for 8 layers, and every third was reworded. Each
figure is for a new process. The last column is its CPU time as a multiple of that for JSON Lines.

Usage: python benchmarks/exports/memory.py [--events N] [FORMAT...]
"""

import argparse
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from dvcapp.core.annotation.records import Draft, LayerTrace, Revision, Run, Trace, Video, new_id
from dvcapp.core.time import SECOND_US, Span
from dvcapp.store.bulk_import import ImportBatch, insert_batch
from dvcapp.store.project import Project

EVENTS_PER_VIDEO = 5
WORDS_PER_CAPTION = 14
VIDEOS_PER_BATCH = 1000
WORDS = ("a", "man", "woman", "slowly", "lifts", "the", "heavy", "piñata", "onto", "table", "and")
TRACE = Trace(
    tokens=("word",) * WORDS_PER_CAPTION,
    probabilities=(0.5,) * WORDS_PER_CAPTION,
    layers=tuple(LayerTrace(f"layer {n}", (0.25,) * WORDS_PER_CAPTION) for n in range(8)),
)
OPTIONS = {
    "jsonl": [],
    "csv": ["--include", "draft,rejected,path"],
    "activitynet": [],
    "huggingface": ["--manifest", "1"],
    "sharegpt": ["--no-clips"],
    "llava": ["--no-clips"],
    "preferences": ["--no-clips"],
    "webdataset": ["--no-clips"],
    "charades-sta": [],
    "qvhighlights": [],
    "label-studio": [],
}


def sentence(generator: random.Random) -> str:
    return " ".join(generator.choices(WORDS, k=WORDS_PER_CAPTION)).capitalize() + "."


def write_project(path: Path, event_count: int) -> None:
    generator = random.Random(0)
    spans = [Span(n * 5 * SECOND_US, (n + 1) * 5 * SECOND_US) for n in range(EVENTS_PER_VIDEO)]
    video_count = event_count // EVENTS_PER_VIDEO
    with Project(path, create=True) as project:
        for first in range(0, video_count, VIDEOS_PER_BATCH):
            batch = ImportBatch()
            for number in range(first, min(first + VIDEOS_PER_BATCH, video_count)):
                file = path.parent / "videos" / f"v_{number:06}.mp4"
                video = Video(new_id(), file.stem, spans[-1].end_us, new_id(), file)
                drafts = tuple(Draft(span, sentence(generator), 0.5, TRACE) for span in spans)
                batch.new_videos.append(video)
                batch.runs.append((video.id, Run(new_id(), "model", "CPU", {}, True, drafts)))
                for draft in drafts:
                    text = sentence(generator) if generator.random() < 1 / 3 else draft.text
                    revision = Revision(draft.id, draft.span, text, draft.id)
                    batch.revisions["annotator"].append((video.id, revision))
            insert_batch(project.database, "lead", "Import", batch)


def measure_export(project: Path, name: str) -> tuple[float, float]:
    """Return the peak memory in MB and the CPU seconds of one export."""
    command = ["export", "-p", str(project), "-f", name, "-o", str(project.parent / name)]
    process = subprocess.Popen(
        [sys.executable, "-m", "dvcapp", *command, *OPTIONS[name]], stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime


def main(event_count: int, names: list[str], scratch: Path) -> None:
    os.environ["DVCAPP_DATA"] = str(scratch)
    project = scratch / "large.dvcproj"
    # A child's peak starts at its parent's size, so the project is built in another process.
    builder = multiprocessing.Process(target=write_project, args=(project, event_count))
    builder.start()
    builder.join()
    results = {name: measure_export(project, name) for name in ["jsonl", *names]}
    _, baseline_s = results["jsonl"]
    for name, (peak_mb, cpu_s) in results.items():
        label = " ".join([name, *OPTIONS[name]])
        print(f"{label:36} {peak_mb:4.0f} MB {cpu_s:5.1f} s {cpu_s / baseline_s:4.1f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(OPTIONS)[1:])
    parser.add_argument("--events", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(arguments.events, arguments.formats, Path(folder))
