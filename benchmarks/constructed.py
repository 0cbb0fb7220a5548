"""A constructed check that BMT uses both modalities, from raw video to drafts.

In generated videos, a box appears while a sound plays. Its colour can only be seen and its sound
only heard, and the two are drawn independently. Models learn from some videos and are scored on
others. Finished videos and models are kept in OUT, so the same command resumes.

Usage: python benchmarks/constructed.py OUT
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

import av
import numpy as np

from dvcapp.core.jobs import AnalyzeJob, RuntimeConfig, TrainPaperModelJob
from dvcapp.core.models.presets import configure_preset
from dvcapp.core.models.vocabulary import tokenise
from dvcapp.core.progress import NullReporter
from dvcapp.engine.papers.training.train import train
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.media.probe import probe
from dvcapp.scoring.proposals import score_proposals
from dvcapp.system.files import atomic_write
from dvcapp.workflows.training import datasets

COLOURS = {"red": (220, 30, 30), "green": (30, 190, 50), "blue": (40, 60, 230)}
SOUNDS = {
    "hums": lambda t, dice: np.sin(2 * np.pi * dice.uniform(110, 180) * t),
    "whistles": lambda t, dice: np.sin(2 * np.pi * dice.uniform(1800, 2600) * t),
    "hisses": lambda t, dice: dice.uniform(-1, 1, len(t)),
}
SPLITS = {"train": 48, "val": 8, "test": 24}
SECONDS, FPS, RATE_HZ = 30, 2, 16_000
SHARED = {"width": 64, "heads": 4, "batch": 8, "learning_rate": 3e-4, "patience": 8}
CAPTIONER = SHARED | {"epochs": 16, "smoothing": 0.1, "text_slots": 10}
PROPOSER = SHARED | {
    **{"window": SECONDS, "epochs": 40, "batch": 4, "learning_rate": 1e-3},
    **{f"{m}_kernels": "7,11" for m in ("audio", "visual")},
    **{f"{m}_head_widths": "32,32" for m in ("audio", "visual")},
    **{f"{m}_anchor_count": 2 for m in ("audio", "visual")},
}
FEATURES = {
    "both": {"audio": "whisper", "visual": "dinov2"},
    "audio only": {"audio": "whisper", "visual": "none"},
    "visual only": {"audio": "none", "visual": "dinov2"},
}


def generate(path: Path, dice: np.random.Generator) -> dict:
    """Write a video of events 3 to 7 s long with gaps of 1.5 to 4 s, and return its labels."""
    pictures = np.full((SECONDS * FPS, 96, 128, 3), dice.integers(90, 170), np.uint8)
    sound, times, sentences = dice.normal(0, 0.002, SECONDS * RATE_HZ), [], []
    end = 0.0
    while (end := (start := end + dice.uniform(1.5, 4)) + dice.uniform(3, 7)) < SECONDS:
        colour, verb = dice.choice([*COLOURS]), dice.choice([*SOUNDS])
        x, y, side = dice.integers((0, 0, 36), (68, 36, 60))
        pictures[round(start * FPS) : round(end * FPS), y : y + side, x : x + side] = COLOURS[
            colour
        ]
        during = np.arange(round(start * RATE_HZ), round(end * RATE_HZ))
        sound[during] += dice.uniform(0.1, 0.4) * SOUNDS[verb](during / RATE_HZ, dice)
        times.append([start, end])
        sentences.append(f"A {colour} box {verb}.")
    if not path.exists():
        with atomic_write(path) as scratch, av.open(str(scratch), "w", "matroska") as file:
            video = file.add_stream("mpeg4", rate=FPS, width=128, height=96)
            audio = file.add_stream("flac", rate=RATE_HZ, layout="mono")
            for picture in pictures:
                file.mux(video.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            block = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "flt", "mono")
            block.sample_rate, block.pts = RATE_HZ, 0
            file.mux([*video.encode(), *audio.encode(block), *audio.encode()])
    return {"duration": SECONDS, "timestamps": times, "sentences": sentences}


def trained(out: Path, name: str, recipe: str, changes: dict, encoder: Path | None = None) -> Path:
    if not (output := out / f"{name}.safetensors").exists():
        data = datasets.from_labels(out / "train.json", out / "val.json", out / "videos")
        design, fitting = configure_preset(recipe, changes)
        train(
            TrainPaperModelJob(out, output, RuntimeConfig(), data, design, fitting, None, encoder),
            NullReporter(),
        )
    return output


def main(out: Path) -> None:
    (out / "videos").mkdir(parents=True, exist_ok=True)
    dice = np.random.default_rng(0)
    for split, count in SPLITS.items():
        names = [f"{split}{n}" for n in range(count)]
        labels = {name: generate(out / "videos" / f"{name}.mkv", dice) for name in names}
        (out / f"{split}.json").write_text(json.dumps(labels))
    unseen = datasets.load_labelled_videos(out / "test.json", out / "videos")
    for name, features in FEATURES.items():
        analyzer = CaptionPipeline(
            trained(out, name, "bmt", CAPTIONER | features), RuntimeConfig(), NullReporter()
        )
        right = []
        for video in unseen:
            drafts = analyzer.caption(probe(video.source.path), video.source.spans, NullReporter())
            for draft, (_, [sentence]) in zip(drafts, video.events, strict=True):
                said, true = set(tokenise(draft.text)), set(tokenise(sentence))
                right.append([said & {*words} == true & {*words} for words in (COLOURS, SOUNDS)])
        seen, heard = np.mean(right, axis=0)
        print(
            f"{name}: of {len(right)} unseen events, seen word {seen:.0%}, "
            f"heard word {heard:.0%}, both {fmean(map(all, right)):.0%}",
            flush=True,
        )
    captioner = out / "both.safetensors"
    proposer = trained(out, "proposer", "bmt-proposer", PROPOSER, captioner)
    analyzer, found = CaptionPipeline(captioner, RuntimeConfig(), NullReporter()), {}
    for footage in (video.source for video in unseen):
        job = AnalyzeJob(footage.path, captioner, RuntimeConfig(), proposer=proposer)
        found[footage.name] = analyzer.propose(probe(footage.path), job, NullReporter())[0]
    truth = {video.source.name: video.source.spans for video in unseen}
    scores = score_proposals(found, truth, (0.5,))
    print(
        f"proposals at tIoU 0.5: F1 {scores.f1:.2f}, precision {scores.precision:.2f}, "
        f"recall {scores.recall:.2f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    main(parser.parse_args().out)
