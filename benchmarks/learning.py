"""Measure what corrections teach, with YouCook2's sentences standing in for them.

Each source video's stills become a video of one-second events. Corrections come a video at a time,
in a seeded order, and `dvcapp train` holds some of them out as it always does. With `--split dev`,
the last training videos are scored instead of the test split. The same command resumes.

Usage: python benchmarks/learning.py DATA/youcook2-stills OUT [--counts 0 50 200 1000]
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import av
import cv2
from commands import dvcapp, write_labels

from dvcapp import api
from dvcapp.core.text import word_edit_distance
from dvcapp.scoring.clips import score_clips
from dvcapp.system.paths import DEFAULT_MODEL

Stills = list[tuple[Path, str]]  # one source video's images, each with its sentence
# Only this count of corrections is timed. Its videos are drafted first, as a user's would be.
TIMED_COUNT = 200
DEV_VIDEO_COUNT = 25


def write_video(stills: Stills, path: Path) -> Path:
    """Write a video that shows each still for one second, unless it exists already."""
    if path.exists():
        return path
    partial_path = path.with_suffix(".part")
    with av.open(str(partial_path), "w", "mp4") as container:
        stream = container.add_stream("h264", 1, {"qp": "0"}, width=480, height=270)
        for still, _ in stills:
            frame = av.VideoFrame.from_ndarray(cv2.imread(str(still)), "bgr24")
            container.mux(stream.encode(frame.reformat(480, 270)))
        container.mux(stream.encode())
    partial_path.rename(path)
    return path


def read_splits(folder: Path) -> dict[str, dict[str, Stills]]:
    """Return the stills by split, and then by video."""
    splits: dict[str, dict[str, Stills]] = defaultdict(lambda: defaultdict(list))
    for file_name, entry in json.loads((folder / "captions.json").read_text()).items():
        still = (folder / "images" / file_name, entry["sentence"])
        splits[entry["split"]][f"v_{entry['video_id']}"].append(still)
    return splits


def first_corrections(videos: list[tuple[str, Stills]], count: int) -> dict[str, Stills]:
    """Take whole videos in order, and part of the last, until there are `count` stills."""
    corrections = {}
    remaining = count
    for name, stills in videos:
        if remaining == 0:
            break
        corrections[name] = stills[:remaining]
        remaining -= len(corrections[name])
    return corrections


def main(folder: Path, out: Path, counts: list[int], model: str, split: str) -> None:
    splits = read_splits(folder)
    stills_by_video = splits["train"] | splits["test"]
    train = sorted(splits["train"].items())
    random.Random(0).shuffle(train)
    scored = splits["test"] if split == "test" else dict(train[-DEV_VIDEO_COUNT:])
    train = [(name, stills) for name, stills in train if name not in scored]
    video_folder = out / "videos"
    video_folder.mkdir(parents=True, exist_ok=True)
    cache = out / "cache"

    def video_files(videos: dict[str, Stills]) -> list[Path]:
        return [write_video(stills_by_video[name], video_folder / f"{name}.mp4") for name in videos]

    def labels_file(title: str, videos: dict[str, Stills]) -> Path:
        events = {
            name: [(second, second + 1, text) for second, (_, text) in enumerate(stills)]
            for name, stills in videos.items()
        }
        return write_labels(out / f"{title}.json", events)

    def draft(title: str, videos: dict[str, Stills], model_name: str | Path) -> Path:
        project = out / f"{title}.dvcproj"
        options = ["--segments", labels_file(title, videos), "--model", model_name]
        dvcapp("analyze", *video_files(videos), "-p", project, *options, cache=cache)
        return project

    def finetune(count: int, checkpoint: Path) -> str:
        """Fine-tune on that many corrections, and return a remark for the result's line."""
        corrections = first_corrections(train, count)
        video_files(corrections)
        if count == TIMED_COUNT:
            draft("drafted", corrections, model)
        labels = labels_file(f"corrections-{count}", corrections)
        options = ["--labels", labels, "--videos", video_folder, "--model", model]
        result = dvcapp("train", *options, "-o", checkpoint, cache=cache, allowed=(0, 1))
        remark = ""
        if result.status != 0:
            remark += "; no better on its held-out videos, so not kept"
        if count == TIMED_COUNT:
            remark += f"; fine-tuned in {result.seconds:.0f} s"
        return remark

    references = {
        (name, second): [text]
        for name, stills in scored.items()
        for second, (_, text) in enumerate(stills)
    }
    for count in counts:
        checkpoint = out / f"{count}.safetensors"
        remark = ""
        if count > 0 and not checkpoint.exists():
            remark = finetune(count, checkpoint)
        project = draft(f"{split}-{count}", scored, checkpoint if checkpoint.exists() else model)
        texts = {
            (trace["video_id"], round(trace["start"])): trace["caption"]
            for trace in api.traces(project)
        }
        scores = score_clips(texts, references)
        edits = fmean(word_edit_distance(texts[key], text) for key, [text] in references.items())
        print(
            f"{count} corrections, {scores.clips} {split} stills: CIDEr {100 * scores.cider:.1f} "
            f"± {100 * scores.cider_error:.1f}, {edits:.1f} words to edit, "
            f"{scores.distinct:.0%} distinct{remark}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[0, 50, 200, 1000])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    main(**vars(parser.parse_args()))
