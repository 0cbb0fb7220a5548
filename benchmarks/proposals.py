"""Score event proposals against human events, beside blind baselines and cross-validated.

Constants are chosen by the one-to-one score, since the evaluator's F1 rewards overlapping spans.

Usage: python benchmarks/proposals.py FOLDER   (annotations.json beside videos/NAME.mp4)
"""

import argparse
from pathlib import Path
from statistics import fmean

from dvcapp.core.progress import NullReporter
from dvcapp.core.time import SECOND_US, Span
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors import dinov2, spectrum
from dvcapp.engine.pretrained import find_and_verify_model
from dvcapp.engine.proposers.change_points import (
    ChangePointConfig,
    propose_spans,
    proposer_config,
    segment,
)
from dvcapp.formats.registry import read_segments
from dvcapp.media.probe import probe
from dvcapp.scoring.proposals import even_split, one_to_one_score, score_proposals

# The least change is not searched: it says what counts as a video in which nothing changes.
GRID = [
    ChangePointConfig(penalty=penalty, evenness=evenness)
    for penalty in (0.21, 0.26, 0.32, 0.4)
    for evenness in (0.05, 0.1, 0.2)
]
SpansByVideo = dict[str, list[Span]]


def mean_one_to_one(spans: SpansByVideo, ground_truth: SpansByVideo) -> float:
    return fmean(one_to_one_score(spans[name], events) for name, events in ground_truth.items())


def main(folder: Path) -> None:
    ground_truth = read_segments(folder / "annotations.json")
    reporter = NullReporter()
    extractor = dinov2.Dinov2Extractor(
        find_and_verify_model(dinov2.REPOSITORY, None, reporter), choose_device(None)
    )
    media = {name: probe(folder / "videos" / f"{name}.mp4") for name in ground_truth}
    features = {
        name: (
            extractor.extract(info, reporter),
            spectrum.extract(info, reporter) if info.has_audio else None,
        )
        for name, info in media.items()
    }

    def proposals(config: ChangePointConfig) -> SpansByVideo:
        return {
            name: propose_spans(media[name], *features[name], config, reporter)
            for name in ground_truth
        }

    def unsnapped_proposals(config: ChangePointConfig) -> SpansByVideo:
        """Return proposals in whole seconds, for which no video has to be decoded."""
        return {
            name: [
                Span(start * SECOND_US, min(stop * SECOND_US, media[name].duration_us))
                for start, stop in segment(*features[name], config)
            ]
            for name in ground_truth
        }

    def report(title: str, spans: SpansByVideo) -> None:
        even = {
            name: even_split(media[name].duration_us, len(spans[name])) for name in ground_truth
        }
        print(
            f"{title:<24} events a video {sum(map(len, spans.values())) / len(spans):.1f}  "
            f"one to one {100 * mean_one_to_one(spans, ground_truth):.1f} "
            f"(even split {100 * mean_one_to_one(even, ground_truth):.1f})  "
            f"F1 {100 * score_proposals(spans, ground_truth).f1:.1f} "
            f"(even split {100 * score_proposals(even, ground_truth).f1:.1f})",
            flush=True,
        )

    report("Shipped constants", proposals(ChangePointConfig()))
    report("With longer events", proposals(ChangePointConfig().with_longer_events()))
    report("Version 1", proposals(proposer_config(1, granularity=0, longer_events=True)))
    report(
        "Three even parts", {name: even_split(info.duration_us, 3) for name, info in media.items()}
    )
    blind = {
        name: even_split(info.duration_us, 2) + even_split(info.duration_us, 6)
        for name, info in media.items()
    }
    report("Two and six even parts", blind)
    grid_proposals = {config: unsnapped_proposals(config) for config in GRID}

    def best_config(videos: SpansByVideo) -> ChangePointConfig:
        return max(GRID, key=lambda config: mean_one_to_one(grid_proposals[config], videos))

    held_out = {}
    for name in ground_truth:
        others = {other: spans for other, spans in ground_truth.items() if other != name}
        held_out[name] = propose_spans(media[name], *features[name], best_config(others), reporter)
    report("Leave one video out", held_out)
    print(f"Best on all the videos: {best_config(ground_truth)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
