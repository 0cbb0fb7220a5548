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

Stills = list[tuple[Path, str]]
TIMED = 200  # corrections, which are drafted first, as a user's would be
DEV_VIDEOS = 25


def film(stills: Stills, path: Path) -> Path:
    if not path.exists():
        with av.open(str(part := path.with_suffix(".part")), "w", "mp4") as container:
            stream = container.add_stream("h264", 1, {"qp": "0"}, width=480, height=270)
            for still, _ in stills:
                frame = av.VideoFrame.from_ndarray(cv2.imread(str(still)), "bgr24")
                container.mux(stream.encode(frame.reformat(480, 270)))
            container.mux(stream.encode())
        part.rename(path)
    return path


def main(folder: Path, out: Path, counts: list[int], model: str, split: str) -> None:
    splits: dict[str, dict[str, Stills]] = defaultdict(lambda: defaultdict(list))
    for file, entry in json.loads((folder / "captions.json").read_text()).items():
        still = folder / "images" / file, entry["sentence"]
        splits[entry["split"]][f"v_{entry['video_id']}"].append(still)
    train = sorted(splits["train"].items())
    random.Random(0).shuffle(train)
    scored = splits["test"] if split == "test" else dict(train[-DEV_VIDEOS:])
    (videos := out / "videos").mkdir(parents=True, exist_ok=True)
    cache = out / "cache"

    def labels(name: str, some: dict[str, Stills]) -> Path:
        events = {k: [(n, n + 1, text) for n, (_, text) in enumerate(v)] for k, v in some.items()}
        return write_labels(out / f"{name}.json", events)

    def draft(name: str, some: dict[str, Stills], chosen: object) -> Path:
        files = [film(splits_of[key], videos / f"{key}.mp4") for key in some]
        options = "--segments", labels(name, some), "--model", chosen
        dvcapp("analyze", *files, "-p", project := out / f"{name}.dvcproj", *options, cache=cache)
        return project

    splits_of = splits["train"] | splits["test"]
    for count in counts:
        corrected, checkpoint, note = {}, out / f"{count}.safetensors", ""
        for name, stills in train:
            if (room := count - sum(map(len, corrected.values()))) and name not in scored:
                corrected[name] = stills[:room]
                film(stills, videos / f"{name}.mp4")
        if count and not checkpoint.exists():
            if count == TIMED:
                draft("drafted", corrected, model)
            options = "--labels", labels(f"corrections-{count}", corrected), "--videos", videos
            ran = dvcapp(
                "train", *options, "--model", model, "-o", checkpoint, cache=cache, allowed=(0, 1)
            )
            note = "; no better on its held-out videos, so not kept" * ran.status
            note += f"; learnt in {ran.seconds:.0f} s" * (count == TIMED)
        project = draft(f"{split}-{count}", scored, checkpoint if checkpoint.exists() else model)
        texts = {(d["video_id"], round(d["start"])): d["caption"] for d in api.traces(project)}
        truth = {(k, n): [text] for k, v in scored.items() for n, (_, text) in enumerate(v)}
        scores = score_clips(texts, truth)
        edits = fmean(word_edit_distance(texts[key], text) for key, [text] in truth.items())
        print(
            f"{count} corrections, {scores.clips} {split} stills: CIDEr {100 * scores.cider:.1f} "
            f"± {100 * scores.cider_error:.1f}, {edits:.1f} words to edit, "
            f"{scores.distinct:.0%} distinct{note}",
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
