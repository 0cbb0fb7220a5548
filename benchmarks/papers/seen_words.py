"""Measure how well each row of the inspector tells a true word from a false one.

In one human caption of each COCO picture, an object is swapped for an absent one. Both captions are
traced on a still video of the picture, and the two words are compared by their picture drop, their
probability and their α. These pictures are for validation only. Each result is added to a file in
OUT, so the same command resumes.

Usage: python benchmarks/papers/seen_words.py COCO_FOLDER OUT [--model NAME] [--cpu-seconds N]
"""

import argparse
import json
import math
import random
import sys
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import unpack_detail
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.media.probe import MediaInfo, probe
from dvcapp.system.files import atomic_write
from dvcapp.system.memory import keep_freed_memory
from dvcapp.system.paths import DEFAULT_MODEL
from dvcapp.workflows.models import ModelSelection

sys.path += [str(Path(__file__).parents[1]), str(Path(__file__).parents[1] / "grounding")]
from embedded import auc, swap_object
from truth import Picture, as_clip, read_pictures

RESAMPLES = 2000


def word_rows(
    pipeline: CaptionPipeline, media: MediaInfo, caption: str, word: slice
) -> dict[str, float]:
    """Return the value of each of the inspector's rows for some characters of a caption."""
    trial = Trial((Span(0, media.duration_us),), text=caption, drops=("picture",))
    [draft] = pipeline.trace(media, trial, NullReporter())
    assert draft.detail is not None
    if draft.text != caption:
        raise SystemExit(f'The model reads "{caption}" as "{draft.text}", so its word is lost.')
    trace = draft.trace
    edges = np.cumsum([0, *map(len, trace.tokens)])
    indices = np.flatnonzero((edges[:-1] < word.stop) & (edges[1:] > word.start))
    drops = unpack_detail(draft.detail).drops["picture"]
    rows = {
        "picture drop": sum(drops[index] for index in indices),
        "probability": math.prod(trace.probabilities[index] for index in indices),
    }
    for layer in trace.layers:
        rows[f"α in {layer.name}"] = fmean(layer.alpha[index] for index in indices)
    return rows


def measure(pipeline: CaptionPipeline, picture: Picture, out: Path) -> dict[str, Any] | None:
    """Trace the first of a picture's captions that names an object, and its swapped copy."""
    rng = random.Random(picture.path.name)  # so that a resumed run makes the same swaps
    for written in picture.captions:
        caption = " ".join(written.split())
        swap = swap_object(caption, picture.present, rng)
        if swap is None:
            continue
        swapped, false_word = swap
        true_word = slice(false_word.start, false_word.stop + len(caption) - len(swapped))
        media = probe(as_clip(picture, "still", out).path)
        return {
            "captions": [caption, swapped],
            "true": word_rows(pipeline, media, caption, true_word),
            "false": word_rows(pipeline, media, swapped, false_word),
        }
    return None


def report(pairs: list[dict[str, Any]]) -> None:
    print(f"{len(pairs)} pictures. AUC with its 95% interval, from resampling the pictures:")
    samples = np.random.default_rng(0).integers(len(pairs), size=(RESAMPLES, len(pairs)))
    for row in pairs[0]["true"]:
        true, false = (np.array([pair[kind][row] for pair in pairs]) for kind in ("true", "false"))
        low, high = np.percentile([auc(true[each], false[each]) for each in samples], [2.5, 97.5])
        print(
            f"{row}: {auc(true, false):.3f} ({low:.3f} to {high:.3f}); "
            f"median {np.median(true):.3g} for true words, {np.median(false):.3g} for false"
        )


def main(folder: Path, out: Path, model: str, cpu_seconds: float) -> None:
    keep_freed_memory()
    selection = ModelSelection.from_names([model], RuntimeConfig())
    results_path = out / f"seen-words-{selection.sha256[:12]}.json"
    results = json.loads(results_path.read_bytes()) if results_path.exists() else {}
    pictures = read_pictures(folder)
    random.Random(0).shuffle(pictures)  # so that a run that stops early has a random sample
    pending = [picture for picture in pictures if picture.path.name not in results]
    if pending and cpu_seconds > 0:
        pipeline = CaptionPipeline(selection.captioner, selection.runtime, NullReporter())
        for picture in pending:
            results[picture.path.name] = measure(pipeline, picture, out)
            with atomic_write(results_path) as path:
                path.write_text(json.dumps(results, indent=1), encoding="utf-8")
            if time.process_time() > cpu_seconds:
                break
    print(f"{len(results)} of {len(pictures)} pictures are done. Some name no object to swap.")
    pairs = [pair for pair in results.values() if pair is not None]
    if pairs:
        report(pairs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument(
        "--cpu-seconds", type=float, default=math.inf, help="stop after this much processor time"
    )
    main(**vars(parser.parse_args()))
