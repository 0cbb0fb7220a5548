"""Rerun the PAM paper's experiment, at a small width, on a folder of captioned clips.

Each run trains on `train`, keeps its best epoch on `val`, and is scored once on `test`. Finished
runs are kept in OUT, so the same command resumes.

Usage: python benchmarks/papers/pam.py FOLDER OUT [--jobs 2] [--set NAME=VALUE ...]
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
from dvcapp.engine.captioners.base import EngineLoadContext
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors.provider import FeatureProvider, write_features
from dvcapp.engine.loading import load_paper_captioner
from dvcapp.engine.papers.captioner import caption_videos
from dvcapp.engine.papers.collate import crop_features
from dvcapp.engine.papers.training.train import train
from dvcapp.formats.models.checkpoints import read_header
from dvcapp.scoring.clips import score_clips
from dvcapp.system.files import atomic_write
from dvcapp.workflows.training import datasets

POST_ATTENTION_KINDS = {"vtransformer": ("none", "pam", "dm", "qm", "km"), "mart": ("none", "km")}
SEEDS = (0, 1, 2)
SHARED_SETTINGS = {
    "visual": "dinov2",
    "width": 128,
    "heads": 4,
    "video_slots": 12,
    "text_slots": 18,
    "epochs": 5,
    "batch": 64,
    "learning_rate": 1e-3,
}
ARCHITECTURE_SETTINGS = {"vtransformer": {"inner": 128}, "mart": {"word_width": 128}}
FEATURE_FILE = "dinov2.h5"


def run_experiment(
    folder: Path, out: Path, overrides: dict, threads: int, experiment: tuple[str, str, int]
) -> dict:
    """Train and score one architecture, post-attention kind and seed, unless that is done."""
    architecture, kind, seed = experiment
    result_path = out / f"{architecture}-{kind}-{seed}.json"
    if result_path.exists():
        return json.loads(result_path.read_text())

    torch.set_num_threads(threads)
    settings = SHARED_SETTINGS | ARCHITECTURE_SETTINGS[architecture] | overrides
    settings |= {"post_attention": kind, "seed": seed}
    model_config, training_config = configure_preset(architecture, settings)
    checkpoint = result_path.with_suffix(".safetensors")
    runtime = RuntimeConfig(features=(out / FEATURE_FILE,))
    data = datasets.from_clips(folder)
    job = TrainPaperModelJob(folder, checkpoint, runtime, data, model_config, training_config)
    train(job, NullReporter())

    training = read_header(checkpoint)["training"]
    best_epoch = training["epoch"]
    result = score_test_split(checkpoint, folder, runtime)
    result["val"] = 100 * training["history"][best_epoch - 1]["score"]
    with atomic_write(result_path) as scratch:
        scratch.write_text(json.dumps(result))
    print(f"{result_path.stem}: kept epoch {best_epoch}, val {result['val']:.1f}", flush=True)
    return result


def score_test_split(checkpoint: Path, folder: Path, runtime: RuntimeConfig) -> dict:
    """Return the test clips' CIDEr with its standard error, each layer's mean α, and captions."""
    provider = FeatureProvider(runtime, choose_device(None))
    captioner = load_paper_captioner(EngineLoadContext(str(checkpoint), provider, NullReporter()))
    config = captioner.network.config
    clips = datasets.load_clips(folder, "test")
    videos = []
    for clip in clips:
        [span] = clip.source.spans
        features = provider.load_for_model(config, clip.source, NullReporter())
        videos.append([(span, crop_features(config, features, clip.source, span))])
    generated = caption_videos(captioner.network, captioner.vocabulary, videos, num_beams=1)
    drafts = [draft for [[draft]] in generated]  # each clip has one event and one beam

    captions = {clip.source.name: draft.text for clip, draft in zip(clips, drafts, strict=True)}
    references = {clip.source.name: clip.captions[0] for clip in clips}
    scores = score_clips(captions, references)
    traces_by_layer = zip(*(draft.trace.layers for draft in drafts), strict=True)
    mean_alphas = [
        fmean(alpha for trace in traces for alpha in trace.alpha) for traces in traces_by_layer
    ]
    return {
        "test": 100 * scores.cider,
        "error": 100 * scores.cider_error,
        "alphas": mean_alphas,
        "captions": captions,
    }


def extract_features(folder: Path, output: Path) -> None:
    videos = tuple(
        clip.source
        for split in ("train", "val", "test")
        for clip in datasets.load_clips(folder, split)
    )
    write_features(ExtractJob(folder, output, RuntimeConfig(), videos, ("dinov2",)), NullReporter())


def format_row(architecture: str, kind: str, results: list[dict]) -> str:
    """Return a row of the Markdown table, from one variant's result for each seed."""
    test_scores = [result["test"] for result in results]
    validation_scores = [result["val"] for result in results]
    alphas_by_layer = zip(*(result["alphas"] for result in results), strict=True)
    cells = [
        architecture,
        kind,
        f"{fmean(test_scores):.1f} ± {stdev(test_scores):.1f}",
        ", ".join(f"{score:.1f}" for score in test_scores),
        f"{fmean(validation_scores):.1f} ± {stdev(validation_scores):.1f}",
        ", ".join(f"{fmean(alphas):.2f}" for alphas in alphas_by_layer),
    ]
    return f"| {' | '.join(cells)} |"


def main(folder: Path, out: Path, jobs: int, assignments: list[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    if not (out / FEATURE_FILE).exists():
        extract_features(folder, out / FEATURE_FILE)

    variants = [(name, kind) for name, kinds in POST_ATTENTION_KINDS.items() for kind in kinds]
    experiments = [(*variant, seed) for seed in SEEDS for variant in reversed(variants)]
    overrides = dict(assignment.split("=", 1) for assignment in assignments)
    threads = max(1, (os.cpu_count() or 1) // jobs)
    run = partial(run_experiment, folder, out, overrides, threads)
    with ProcessPoolExecutor(jobs, mp_context=multiprocessing.get_context("spawn")) as pool:
        results = dict(zip(experiments, pool.map(run, experiments), strict=True))

    print("| Model | Setting | Test CIDEr | Each seed | Val CIDEr | Mean α, by layer |")
    print("|---|---|---|---|---|---|")
    for architecture, kind in variants:
        print(format_row(architecture, kind, [results[architecture, kind, seed] for seed in SEEDS]))
    standard_error = fmean(result["error"] for result in results.values())
    print(f"Standard error over the test clips: {standard_error:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--jobs", type=int, default=2, help="how many runs to train at once")
    parser.add_argument("--set", dest="assignments", action="append", default=[])
    main(**vars(parser.parse_args()))
