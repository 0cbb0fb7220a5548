"""Rerun the PAM paper's experiment, at a small width, on a folder of captioned clips.

Each run trains on `train`, keeps its best epoch on `val`, and is scored once on `test`. Finished
runs are kept in OUT, so the same command resumes.

Usage: python benchmarks/pam.py FOLDER OUT [--jobs 2] [--set NAME=VALUE ...]
"""

import argparse
import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean, stdev

import torch

from dvcapp.core.jobs import ExtractJob, RuntimeConfig, TrainPaperModelJob
from dvcapp.core.models.presets import configure_preset
from dvcapp.core.progress import NullReporter
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors.provider import FeatureProvider, write_features
from dvcapp.engine.loading import load_captioner
from dvcapp.engine.papers.captioner import caption_videos
from dvcapp.engine.papers.collate import crop_features
from dvcapp.engine.papers.training.train import train
from dvcapp.formats.models.checkpoints import read_header
from dvcapp.scoring.clips import score_clips
from dvcapp.system.files import atomic_write
from dvcapp.workflows.training import datasets

VARIANTS = {"vtransformer": ("none", "pam", "dm", "qm", "km"), "mart": ("none", "km")}
SEEDS = 0, 1, 2
SETTINGS = {
    **{"visual": "dinov2", "width": 128, "heads": 4, "video_slots": 12, "text_slots": 18},
    **{"epochs": 5, "batch": 64, "learning_rate": 1e-3},
}
OWN_SETTINGS = {"vtransformer": {"inner": 128}, "mart": {"word_width": 128}}


def run(folder: Path, out: Path, changes: dict, threads: int, which: tuple[str, str, int]) -> dict:
    name, kind, seed = which
    result, machine = (
        out / f"{name}-{kind}-{seed}.json",
        RuntimeConfig(features=(out / "dinov2.h5",)),
    )
    checkpoint = result.with_suffix(".safetensors")
    if result.exists():
        return json.loads(result.read_text())
    torch.set_num_threads(threads)
    chosen = SETTINGS | OWN_SETTINGS[name] | changes | {"post_attention": kind, "seed": seed}
    job = TrainPaperModelJob(
        folder, checkpoint, machine, datasets.from_clips(folder), *configure_preset(name, chosen)
    )
    train(job, NullReporter())
    training = read_header(checkpoint)["training"]
    scores = tested(checkpoint, folder, machine)
    scores["val"] = 100 * training["history"][training["epoch"] - 1]["score"]
    with atomic_write(result) as scratch:
        scratch.write_text(json.dumps(scores))
    print(f"{result.stem}: kept epoch {training['epoch']}, val {scores['val']:.1f}", flush=True)
    return scores


def tested(checkpoint: Path, folder: Path, machine: RuntimeConfig) -> dict:
    bank, clips = FeatureProvider(machine, choose_device(None)), datasets.load_clips(folder, "test")
    captioner = load_captioner(checkpoint, bank, NullReporter())
    design, events = captioner.network.config, []
    for footage in (clip.source for clip in clips):
        streams, [span] = bank.load_for_model(design, footage, NullReporter()), footage.spans
        events.append([(span, crop_features(design, streams, footage, span))])
    drafts = [v[0][0] for v in caption_videos(captioner.network, captioner.vocabulary, events, 1)]
    texts = {clip.source.name: draft.text for clip, draft in zip(clips, drafts, strict=True)}
    scores = score_clips(texts, {clip.source.name: clip.captions[0] for clip in clips})
    layers = zip(*(draft.trace.layers for draft in drafts), strict=True)
    return {
        "test": 100 * scores.cider,
        "error": 100 * scores.cider_error,
        "alphas": [fmean(a for each in layer for a in each.alpha) for layer in layers],
        "captions": texts,
    }


def main(folder: Path, out: Path, jobs: int, changes: list[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    if not (features := out / "dinov2.h5").exists():
        clips = (c.source for s in ("train", "val", "test") for c in datasets.load_clips(folder, s))
        write_features(
            ExtractJob(folder, features, RuntimeConfig(), tuple(clips), ("dinov2",)), NullReporter()
        )
    variants = [(name, kind) for name, kinds in VARIANTS.items() for kind in kinds]
    runs = [(*variant, seed) for seed in SEEDS for variant in reversed(variants)]
    threads = max(1, (os.cpu_count() or 1) // jobs)
    work = partial(run, folder, out, dict(change.split("=", 1) for change in changes), threads)
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        results = dict(zip(runs, pool.map(work, runs), strict=True))
    print("| Model | Setting | Test CIDEr | Each seed | Val CIDEr | Mean α, by layer |")
    print("|---|---|---|---|---|---|")
    for name, kind in variants:
        own = [results[name, kind, seed] for seed in SEEDS]
        test, val = ([each[split] for each in own] for split in ("test", "val"))
        alphas = zip(*(each["alphas"] for each in own), strict=True)
        print(
            f"| {name} | {kind} | {fmean(test):.1f} ± {stdev(test):.1f} "
            f"| {', '.join(f'{score:.1f}' for score in test)} "
            f"| {fmean(val):.1f} ± {stdev(val):.1f} "
            f"| {', '.join(f'{fmean(layer):.2f}' for layer in alphas)} |"
        )
    print(f"Standard error over the test clips: {fmean(r['error'] for r in results.values()):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--jobs", type=int, default=2, help="runs at once")
    parser.add_argument("--set", dest="changes", action="append", default=[])
    main(**vars(parser.parse_args()))
