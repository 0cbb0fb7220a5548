"""Time the dense protocol against calling pycocoevalcap for each video and threshold.

The first 300 videos of val_2 are scored against val_1. Both timings include starting Java.

Usage: python benchmarks/scoring.py DATA/annotations/activitynet
"""

import argparse
import contextlib
import io
import json
import re
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from dvcapp.scoring.metrics import METRICS
from dvcapp.scoring.proposals import IOU_THRESHOLDS
from dvcapp.workflows.research.evaluation import EvaluationOptions, evaluate

VIDEO_COUNT = 300
REPEATS = 3
UNMATCHED_REFERENCE = "xqzvkjwxqzvk"


def temporal_iou(first: list[float], second: list[float]) -> float:
    intersection = max(0, min(first[1], second[1]) - max(first[0], second[0]))
    union = max(first[1], second[1]) - min(first[0], second[0])
    return intersection / (union + 1e-8)


def pair_captions(prediction: dict, reference: dict, threshold: float) -> list[tuple[str, str]]:
    """Pair each predicted caption of one video with the references that reach the threshold."""
    reference_events = list(zip(reference["timestamps"], reference["sentences"], strict=True))
    pairs = []
    for span, caption in zip(prediction["timestamps"], prediction["sentences"], strict=True):
        matched = [
            text for other, text in reference_events if temporal_iou(span, other) >= threshold
        ]
        if not matched:
            matched = [UNMATCHED_REFERENCE]
        pairs += [(caption, text) for text in matched]
    return pairs


def tokenise(texts: dict[tuple[str, int], str]) -> dict[tuple[str, int], list[str]]:
    ascii_only = {key: re.sub(r"[^\0-\x7f]", " ", text) for key, text in texts.items()}
    return PTBTokenizer().tokenize({key: [{"caption": text}] for key, text in ascii_only.items()})


def score_with_pycocoevalcap(predictions: dict, references: dict) -> dict[str, float]:
    """Tokenise once for each threshold, and keep one METEOR process, as the evaluator does."""
    scorers = Bleu(4), Meteor(), Rouge(), Cider()
    rows = []
    for threshold in IOU_THRESHOLDS:
        pairs_by_video = {
            name: pair_captions(predictions[name], references[name], threshold)
            for name in predictions
        }
        all_pairs = {
            (name, index): pair
            for name, pairs in pairs_by_video.items()
            for index, pair in enumerate(pairs)
        }
        predicted_tokens = tokenise({key: text for key, (text, _) in all_pairs.items()})
        reference_tokens = tokenise({key: text for key, (_, text) in all_pairs.items()})
        for name, pairs in pairs_by_video.items():
            candidates = {index: predicted_tokens[name, index] for index in range(len(pairs))}
            targets = {index: reference_tokens[name, index] for index in range(len(pairs))}
            bleus, *others = (scorer.compute_score(targets, candidates)[0] for scorer in scorers)
            rows.append([*bleus, *others])
        unpredicted_count = len(references) - len(predictions)
        rows += [[0] * len(METRICS) for _ in range(unpredicted_count)]
    columns = zip(*rows, strict=True)
    return {metric: fmean(column) for metric, column in zip(METRICS, columns, strict=True)}


def main(folder: Path) -> None:
    val_1 = json.loads((folder / "val_1.json").read_text())
    val_2 = json.loads((folder / "val_2.json").read_text())
    references = {name: val_1[name] for name in sorted(val_1)[:VIDEO_COUNT]}
    predictions = {name: val_2[name] for name in references if name in val_2}
    baseline_times_s = []
    dvcapp_times_s = []
    with tempfile.TemporaryDirectory() as temporary, contextlib.redirect_stdout(io.StringIO()):
        predictions_file = Path(temporary, "predictions.json")
        predictions_file.write_text(json.dumps(predictions))
        references_file = Path(temporary, "references.json")
        references_file.write_text(json.dumps(references))
        for _ in range(REPEATS):
            started = time.perf_counter()
            baseline_scores = score_with_pycocoevalcap(predictions, references)
            baseline_times_s.append(time.perf_counter() - started)

            started = time.perf_counter()
            evaluation = evaluate(predictions_file, [references_file], EvaluationOptions())
            dvcapp_times_s.append(time.perf_counter() - started)
    baseline_s = median(baseline_times_s)
    dvcapp_s = median(dvcapp_times_s)
    scores = evaluation.score_table.scores
    largest_difference = max(abs(scores[metric] - baseline_scores[metric]) for metric in METRICS)
    ratio = baseline_s / dvcapp_s
    print(f"pycocoevalcap {baseline_s:.1f} s, dvcapp {dvcapp_s:.1f} s, ratio {ratio:.1f}")
    print(f"Largest difference in a score: {largest_difference:.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
