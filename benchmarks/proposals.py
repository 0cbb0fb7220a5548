"""Score event proposals against human events, beside blind baselines and cross-validated.

Usage: python benchmarks/proposals.py FOLDER   (annotations.json beside videos/NAME.mp4)
"""

import argparse
from dataclasses import replace
from pathlib import Path

from dvcapp.core.progress import NullReporter
from dvcapp.core.time import Span
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors import dinov2, spectrum
from dvcapp.engine.pretrained import find_and_verify_model
from dvcapp.engine.proposers.change_points import ChangePointConfig, propose_spans
from dvcapp.formats.registry import read_segments
from dvcapp.media.probe import probe
from dvcapp.scoring.proposals import even_split, score_proposals

GRID = [
    ChangePointConfig(penalty, evenness, steps_per_event)
    for penalty in (0.16, 0.21, 0.26, 0.32)
    for evenness in (0, 0.1, 0.3)
    for steps_per_event in (0, 3, 5)
]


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

    def proposals(config: ChangePointConfig) -> dict[str, list[Span]]:
        return {
            name: propose_spans(media[name], *features[name], config, reporter)
            for name in ground_truth
        }

    def report(title: str, spans: dict[str, list[Span]]) -> None:
        scores = score_proposals(spans, ground_truth)
        even = {
            name: even_split(media[name].duration_us, len(spans[name])) for name in ground_truth
        }
        print(
            f"{title:<32} F1 {100 * scores.f1:.1f}  precision {100 * scores.precision:.1f}  "
            f"recall {100 * scores.recall:.1f}  "
            f"events a video {sum(map(len, spans.values())) / len(spans):.1f}  "
            f"even split {100 * score_proposals(even, ground_truth).f1:.1f}",
            flush=True,
        )

    report("Shipped constants", proposals(ChangePointConfig()))
    report("Segments alone", proposals(replace(ChangePointConfig(), steps_per_event=0)))
    report(
        "Three even parts", {name: even_split(info.duration_us, 3) for name, info in media.items()}
    )
    blind = {
        name: even_split(info.duration_us, 2) + even_split(info.duration_us, 6)
        for name, info in media.items()
    }
    report("Two and six even parts", blind)
    grid_proposals = [proposals(config) for config in GRID]
    held_out = {}
    for name in ground_truth:
        others = {other: spans for other, spans in ground_truth.items() if other != name}
        best = max(grid_proposals, key=lambda spans: score_proposals(spans, others).f1)
        held_out[name] = best[name]
    report("Leave one video out", held_out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
