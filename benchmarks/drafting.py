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


def run_stock_pipeline(jobs: list[object], scratch: Path) -> tuple[float, list[dict]]:
    """Return the seconds that stock.py took, and its result for each clip."""
    path = scratch / "jobs.json"
    path.write_text(json.dumps(jobs))
    started = time.perf_counter()
    command = [sys.executable, str(Path(__file__).with_name("stock.py")), str(path)]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.perf_counter() - started, [json.loads(line) for line in lines.splitlines()]


def write_key_frames(project: Path, names: list[str], scratch: Path) -> list[object]:
    """Write out the very images that dvcapp's captioner saw."""
    jobs: list[object] = []
    with Project(project) as opened:
        for video in map(opened.require_video, names):
            [draft] = opened.runs.for_video(video.id)[0].drafts
            paths = {t: str(scratch / f"{video.name}-{t}.bmp") for t in draft.trace.key_frames_us}
            media = probe(video.path)
            with FrameReader(media) as reader:
                for time_us, path in paths.items():
                    image = reader.read_rgb(media.frame_index_at(time_us), (384, 384))
                    cv2.imwrite(path, image[..., ::-1])
            jobs.append(list(paths.values()))
    return jobs


def main(folder: Path, rounds: int, defaults: bool, scratch: Path) -> None:
    clips = json.loads((folder / "captions.json").read_text())
    names = list(clips)
    references = {name: clip["captions"] for name, clip in clips.items()}
    spans = {name: [(0, clip["duration"], "")] for name, clip in clips.items()}
    segments = write_labels(scratch / "spans.json", spans)

    def cider(texts: list[str]) -> str:
        scores = score_clips(dict(zip(names, texts, strict=True)), references)
        return f"CIDEr {100 * scores.cider:.1f}"

    def report(title: str, seconds: float, outputs: list[dict]) -> None:
        frames = fmean(output["pixels"][0] for output in outputs)
        side = outputs[0]["pixels"][-1]
        score = cider([output["text"] for output in outputs])
        print(
            f"{title}: {seconds:.1f} s, {seconds / median(dvcapp_seconds):.2f}× as long; "
            f"{frames:.1f} frames of {side} pixels; {score}",
            flush=True,
        )

    dvcapp_seconds = []
    stock_seconds = []
    for index in range(rounds):
        project = scratch / f"{index}.dvcproj"
        options = "-p", project, "--segments", segments, "--model", "fast"
        result = dvcapp("analyze", folder, *options, cache=scratch / f"cache-{index}")
        dvcapp_seconds.append(result.seconds)
        seconds, outputs = run_stock_pipeline(write_key_frames(project, names, scratch), scratch)
        stock_seconds.append(seconds)
        print(f"Round {index + 1}: {result.seconds:.1f} s against {seconds:.1f} s", flush=True)
    texts = {name: text for name, _, text in result.captions}
    score = cider([texts[name] for name in names])
    print(f"fast, {len(names)} clips: {median(dvcapp_seconds):.1f} s; {score}")
    report("Stock, the same frames", median(stock_seconds), outputs)
    if defaults:
        videos = [str(folder / f"{name}.mp4") for name in names]
        seconds, outputs = run_stock_pipeline(videos, scratch)
        report("Stock, its defaults", seconds, outputs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--defaults", action=argparse.BooleanOptionalAction, default=True)
    with tempfile.TemporaryDirectory() as temporary:
        main(**vars(parser.parse_args()), scratch=Path(temporary))
