"""Time `fast` beside transformers' own pipeline, on clips with captions.

Each side is a new process with the models downloaded and nothing else cached.

Usage: python benchmarks/drafting.py DATA/clips-with-sound [--rounds 3] [--no-defaults]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

import cv2
from commands import dvcapp, write_labels

from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import score_clips
from dvcapp.store.project import Project


def stock(jobs: list[object], scratch: Path) -> tuple[float, list[dict]]:
    (path := scratch / "jobs.json").write_text(json.dumps(jobs))
    began = time.perf_counter()
    command = [sys.executable, str(Path(__file__).with_name("stock.py")), str(path)]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.perf_counter() - began, [json.loads(line) for line in lines.splitlines()]


def key_frames(project: Path, names: list[str], scratch: Path) -> list[object]:
    """Write out the very pictures that dvcapp's captioner saw."""
    jobs: list[object] = []
    with Project(project) as opened:
        for video in map(opened.require_video, names):
            [draft] = opened.runs.for_video(video.id)[0].drafts
            paths = {t: str(scratch / f"{video.name}-{t}.bmp") for t in draft.trace.key_frames_us}
            with FrameReader(media := probe(video.path)) as reader:
                for time_us, path in paths.items():
                    picture = reader.read_rgb(media.frame_index_at(time_us), (384, 384))
                    cv2.imwrite(path, picture[..., ::-1])
            jobs.append(list(paths.values()))
    return jobs


def main(folder: Path, rounds: int, defaults: bool, scratch: Path) -> None:
    clips = json.loads((folder / "captions.json").read_text())
    names, references = list(clips), {name: clip["captions"] for name, clip in clips.items()}
    spans = {name: [(0, clip["duration"], "")] for name, clip in clips.items()}
    segments = write_labels(scratch / "spans.json", spans)

    def cider(texts: list[str]) -> str:
        return (
            f"CIDEr {100 * score_clips(dict(zip(names, texts, strict=True)), references).cider:.1f}"
        )

    def report(title: str, seconds: float, found: list[dict]) -> None:
        frames, side = fmean(each["pixels"][0] for each in found), found[0]["pixels"][-1]
        print(
            f"{title}: {seconds:.1f} s, {seconds / median(ours):.2f}× as long; "
            f"{frames:.1f} frames of {side} pixels; {cider([each['text'] for each in found])}",
            flush=True,
        )

    ours, theirs = [], []
    for n in range(rounds):
        project = scratch / f"{n}.dvcproj"
        options = "-p", project, "--segments", segments, "--model", "fast"
        ran = dvcapp("analyze", folder, *options, cache=scratch / f"cache-{n}")
        ours.append(ran.seconds)
        seconds, found = stock(key_frames(project, names, scratch), scratch)
        theirs.append(seconds)
        print(f"Round {n + 1}: {ran.seconds:.1f} s against {seconds:.1f} s", flush=True)
    texts = {name: text for name, _, text in ran.captions}
    print(f"fast, {len(names)} clips: {median(ours):.1f} s; {cider([texts[n] for n in names])}")
    report("Stock, the same frames", median(theirs), found)
    if defaults:
        report("Stock, its defaults", *stock([str(folder / f"{n}.mp4") for n in names], scratch))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--defaults", action=argparse.BooleanOptionalAction, default=True)
    with tempfile.TemporaryDirectory() as temporary:
        main(**vars(parser.parse_args()), scratch=Path(temporary))
