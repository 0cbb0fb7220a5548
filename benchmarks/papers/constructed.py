"""A constructed check that BMT uses both modalities, from raw video to drafts.

In generated videos, a box appears while a sound plays. Its colour can only be seen and its sound
only heard, and the two are drawn independently. Models learn from some videos and are scored on
others. Finished videos and models are kept in OUT, so the same command resumes.

Usage: python benchmarks/papers/constructed.py OUT
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

import av
import numpy as np

from dvcapp.captioners.registry import checkpoint_ref
from dvcapp.core.dataset import LabelledVideo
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
# Each function turns times in seconds into samples.
SOUNDS = {
    "hums": lambda times, rng: np.sin(2 * np.pi * rng.uniform(110, 180) * times),
    "whistles": lambda times, rng: np.sin(2 * np.pi * rng.uniform(1800, 2600) * times),
    "hisses": lambda times, rng: rng.uniform(-1, 1, len(times)),
}
SPLIT_SIZES = {"train": 48, "val": 8, "test": 24}
DURATION_S = 30
FPS = 2
WIDTH = 128
HEIGHT = 96
SAMPLE_RATE_HZ = 16_000

SHARED_SETTINGS = {"width": 64, "heads": 4, "batch": 8, "learning_rate": 3e-4, "patience": 8}
CAPTIONER_SETTINGS = SHARED_SETTINGS | {"epochs": 16, "smoothing": 0.1, "text_slots": 10}
PROPOSER_SETTINGS = SHARED_SETTINGS | {
    "window": DURATION_S,
    "epochs": 40,
    "batch": 4,
    "learning_rate": 1e-3,
    "audio_kernels": "7,11",
    "visual_kernels": "7,11",
    "audio_head_widths": "32,32",
    "visual_head_widths": "32,32",
    "audio_anchor_count": 2,
    "visual_anchor_count": 2,
}
ABLATIONS = {
    "both": {"audio": "whisper", "visual": "dinov2"},
    "audio only": {"audio": "whisper", "visual": "none"},
    "visual only": {"audio": "none", "visual": "dinov2"},
}


def generate_video(path: Path, rng: np.random.Generator) -> dict:
    """Write a video of events 3 to 7 s long with gaps of 1.5 to 4 s, and return its labels.

    The random draws are made even if the file exists, so that later videos stay the same.
    """
    background = rng.integers(90, 170)
    frames = np.full((DURATION_S * FPS, HEIGHT, WIDTH, 3), background, np.uint8)
    samples = rng.normal(0, 0.002, DURATION_S * SAMPLE_RATE_HZ)
    timestamps = []
    sentences = []
    end_s = 0.0
    while True:
        start_s = end_s + rng.uniform(1.5, 4)
        end_s = start_s + rng.uniform(3, 7)
        if end_s >= DURATION_S:
            break
        colour = rng.choice(list(COLOURS))
        verb = rng.choice(list(SOUNDS))
        left, top, side = rng.integers(low=(0, 0, 36), high=(68, 36, 60))
        event_frames = frames[round(start_s * FPS) : round(end_s * FPS)]
        event_frames[:, top : top + side, left : left + side] = COLOURS[colour]
        indices = np.arange(round(start_s * SAMPLE_RATE_HZ), round(end_s * SAMPLE_RATE_HZ))
        volume = rng.uniform(0.1, 0.4)
        samples[indices] += volume * SOUNDS[verb](indices / SAMPLE_RATE_HZ, rng)
        timestamps.append([start_s, end_s])
        sentences.append(f"A {colour} box {verb}.")
    if not path.exists():
        write_video(path, frames, samples)
    return {"duration": DURATION_S, "timestamps": timestamps, "sentences": sentences}


def write_video(path: Path, frames: np.ndarray, samples: np.ndarray) -> None:
    with atomic_write(path) as scratch, av.open(str(scratch), "w", "matroska") as container:
        video = container.add_stream("mpeg4", rate=FPS, width=WIDTH, height=HEIGHT)
        audio = container.add_stream("flac", rate=SAMPLE_RATE_HZ, layout="mono")
        for frame in frames:
            container.mux(video.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        audio_frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        audio_frame.sample_rate = SAMPLE_RATE_HZ
        audio_frame.pts = 0
        container.mux([*video.encode(), *audio.encode(audio_frame), *audio.encode()])


def train_once(
    out: Path, name: str, recipe: str, settings: dict, encoder: Path | None = None
) -> Path:
    """Train a model unless its checkpoint exists, and return the checkpoint's path."""
    checkpoint = out / f"{name}.safetensors"
    if not checkpoint.exists():
        data = datasets.from_labels(out / "train.json", out / "val.json", out / "videos")
        model_config, training_config = configure_preset(recipe, settings)
        job = TrainPaperModelJob(
            out, checkpoint, RuntimeConfig(), data, model_config, training_config, encoder=encoder
        )
        train(job, NullReporter())
    return checkpoint


def names_the_same(words: dict, caption: str, reference: str) -> bool:
    """Return whether two sentences use the same ones among `words`."""
    return set(tokenise(caption)) & set(words) == set(tokenise(reference)) & set(words)


def report_captions(name: str, checkpoint: Path, videos: list[LabelledVideo]) -> None:
    pipeline = CaptionPipeline(checkpoint_ref(checkpoint), RuntimeConfig(), NullReporter())
    colour_hits = []
    sound_hits = []
    for video in videos:
        drafts = pipeline.caption(probe(video.source.path), video.source.spans, NullReporter())
        for draft, (_, [reference]) in zip(drafts, video.events, strict=True):
            colour_hits.append(names_the_same(COLOURS, draft.text, reference))
            sound_hits.append(names_the_same(SOUNDS, draft.text, reference))
    both_hits = np.logical_and(colour_hits, sound_hits)
    print(
        f"{name}: of {len(both_hits)} unseen events, seen word {fmean(colour_hits):.0%}, "
        f"heard word {fmean(sound_hits):.0%}, both {both_hits.mean():.0%}",
        flush=True,
    )


def report_proposals(captioner: Path, proposer: Path, videos: list[LabelledVideo]) -> None:
    model = checkpoint_ref(captioner)
    pipeline = CaptionPipeline(model, RuntimeConfig(), NullReporter())
    predictions = {}
    for video in videos:
        job = AnalyzeJob(video.source.path, model, RuntimeConfig(), proposer=proposer)
        media = probe(video.source.path)
        predictions[video.source.name] = pipeline.propose(media, job, NullReporter())[0]
    references = {video.source.name: video.source.spans for video in videos}
    scores = score_proposals(predictions, references, (0.5,))
    print(
        f"proposals at tIoU 0.5: F1 {scores.f1:.2f}, precision {scores.precision:.2f}, "
        f"recall {scores.recall:.2f}"
    )


def main(out: Path) -> None:
    (out / "videos").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for split, size in SPLIT_SIZES.items():
        names = [f"{split}{index}" for index in range(size)]
        labels = {name: generate_video(out / "videos" / f"{name}.mkv", rng) for name in names}
        (out / f"{split}.json").write_text(json.dumps(labels))
    test_videos = datasets.load_labelled_videos(out / "test.json", out / "videos")

    for name, features in ABLATIONS.items():
        checkpoint = train_once(out, name, "bmt", CAPTIONER_SETTINGS | features)
        report_captions(name, checkpoint, test_videos)
    captioner = out / "both.safetensors"
    proposer = train_once(out, "proposer", "bmt-proposer", PROPOSER_SETTINGS, encoder=captioner)
    report_proposals(captioner, proposer, test_videos)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    main(parser.parse_args().out)
