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

VIDEOS, TURNS = 300, 3


def overlap(a: list[float], b: list[float]) -> float:
    return max(0, min(a[1], b[1]) - max(a[0], b[0])) / (max(a[1], b[1]) - min(a[0], b[0]) + 1e-8)


def samples(guess: dict, truth: dict, threshold: float) -> list[tuple[str, str]]:
    known = list(zip(truth["timestamps"], truth["sentences"], strict=True))
    return [
        (sentence, partner)
        for times, sentence in zip(guess["timestamps"], guess["sentences"], strict=True)
        for partner in [s for t, s in known if overlap(times, t) >= threshold] or ["xqzvkjwxqzvk"]
    ]


def plainly(guesses: dict, truths: dict) -> dict[str, float]:
    """Tokenise once for each threshold, and keep one METEOR process, as the evaluator does."""
    scorers, rows = (Bleu(4), Meteor(), Rouge(), Cider()), []
    for threshold in IOU_THRESHOLDS:
        pairs = {name: samples(guesses[name], truths[name], threshold) for name in guesses}
        said, known = (
            PTBTokenizer().tokenize(
                {
                    (name, n): [{"caption": re.sub(r"[^\0-\x7f]", " ", pair[side])}]
                    for name, own in pairs.items()
                    for n, pair in enumerate(own)
                }
            )
            for side in (0, 1)
        )
        for name, own in pairs.items():
            corpus = [{n: side[name, n] for n in range(len(own))} for side in (known, said)]
            bleus, *others = (scorer.compute_score(*corpus)[0] for scorer in scorers)
            rows.append([*bleus, *others])
        rows += [[0] * len(METRICS)] * (len(truths) - len(guesses))
    return dict(zip(METRICS, map(fmean, zip(*rows, strict=True)), strict=True))


def main(folder: Path) -> None:
    first, second = (json.loads((folder / f"val_{n}.json").read_text()) for n in (1, 2))
    truths = {name: first[name] for name in sorted(first)[:VIDEOS]}
    guesses = {name: second[name] for name in truths if name in second}
    turns = []
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        files = Path(scratch, "guesses.json"), Path(scratch, "truths.json")
        for file, content in zip(files, (guesses, truths), strict=True):
            file.write_text(json.dumps(content))
        for _ in range(TURNS):
            began = time.perf_counter()
            theirs = plainly(guesses, truths)
            between = time.perf_counter()
            ours = evaluate(files[0], files[1:], EvaluationOptions()).score_table.scores
            turns.append((between - began, time.perf_counter() - between))
    theirs_s, ours_s = map(median, zip(*turns, strict=True))
    gap = max(abs(ours[metric] - theirs[metric]) for metric in METRICS)
    print(f"pycocoevalcap {theirs_s:.1f} s, dvcapp {ours_s:.1f} s, ratio {theirs_s / ours_s:.1f}")
    print(f"Largest difference in a score: {gap:.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
