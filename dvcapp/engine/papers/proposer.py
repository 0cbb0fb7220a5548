"""Event spans from BMT's proposal generator. A video longer than its window is seen in several."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from dvcapp.core.models.config import Modality
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span, to_seconds, to_us
from dvcapp.engine.extractors.model_features import ModelFeatures
from dvcapp.engine.extractors.provider import FeaturesByModality, video_source_of
from dvcapp.engine.papers.base import FeatureBatch
from dvcapp.engine.papers.collate import FeatureCrop, collate_crops
from dvcapp.engine.papers.proposal_generator import (
    ProposalGenerator,
    drop_short,
    most_confident,
    non_maximum_suppression,
    to_clipped_spans,
)
from dvcapp.media.probe import MediaInfo


def window_starts(duration_s: float, window_s: float) -> list[float]:
    """Windows overlap by half, so any event up to half a window long lies whole in one."""
    return [n * window_s / 2 for n in range(max(1, math.ceil(2 * duration_s / window_s) - 1))]


def crop_window(
    network: ProposalGenerator, streams: FeaturesByModality, start_s: float
) -> FeatureCrop:
    made = {}
    for modality, stream in streams.items():
        rows = stream.rows[_first_row(network, modality, start_s) :][: network.cell_count(modality)]
        width = network.config.width_of(modality)
        made[modality] = rows if len(rows) else np.zeros((1, width), np.float32)
    return made


def collate_windows(network: ProposalGenerator, windows: Sequence[FeatureCrop]) -> FeatureBatch:
    lengths = {modality: network.cell_count(modality) for modality in network.config.features}
    return collate_crops(windows, next(network.parameters()).device, lengths)


@torch.no_grad()
def predict_proposals(
    network: ProposalGenerator,
    streams: FeaturesByModality,
    duration_s: float,
    count: int,
    reporter: ProgressReporter,
) -> Tensor:
    """Return start, end and confidence, best first: of `count` a window, those that survive NMS."""
    design, found = network.config, []
    starts, quarter = window_starts(duration_s, design.window), design.window / 4
    for n, start_s in enumerate(starts):
        reporter.progress("Finding events", n, len(starts))
        raw, _ = network(collate_windows(network, [crop_window(network, streams, start_s)]))
        rows = torch.cat(
            [
                each[0].cpu()
                + torch.tensor([_first_row(network, m, start_s) * design.stride_of(m), 0, 0])
                for m, each in network.decode_candidates(raw).items()
            ]
        )
        # Each window answers for the centres in its middle half, and the outer ones for the rest.
        low = start_s + quarter if n else -math.inf
        high = start_s + 3 * quarter if n < len(starts) - 1 else math.inf
        own = rows[(rows[:, 0] >= low) & (rows[:, 0] < high)]
        found.append(most_confident(drop_short(to_clipped_spans(own, duration_s)), count))
    return non_maximum_suppression(
        most_confident(torch.cat(found), count * len(starts)), design.nms
    )


def spans_above_threshold(rows: Tensor, threshold: float) -> list[Span]:
    """Return the spans that reach the threshold, and in any case the best one."""
    kept = (row for n, row in enumerate(rows.tolist()) if not n or row[2] >= threshold)
    return sorted(Span(to_us(start), to_us(end)) for start, end, _ in kept)


def _first_row(network: ProposalGenerator, modality: Modality, start_s: float) -> int:
    return round(start_s / network.config.stride_of(modality))


class LearnedProposer:
    def __init__(self, network: ProposalGenerator, supply: ModelFeatures) -> None:
        self.network = network.eval()
        self._supply = supply

    def provenance(self, detail: int) -> object:
        return asdict(self.network.config)

    def propose(
        self, media: MediaInfo, detail: int, reporter: ProgressReporter
    ) -> tuple[list[Span], tuple[float, ...]]:
        """Each step of `detail` doubles the proposals that are kept, and lowers the threshold."""
        design, duration_s = self.network.config, to_seconds(media.duration_us)
        streams = self._supply.load(video_source_of(media), reporter)
        count = math.ceil(design.top * 2.0**detail)
        rows = predict_proposals(self.network, streams, duration_s, count, reporter)
        strength = [0.0] * (math.ceil(duration_s) + 1)
        for *edges, confidence in reversed(rows.tolist()):
            for edge_s in edges:
                strength[round(edge_s)] = round(confidence, 2)
        spans = spans_above_threshold(rows, design.threshold ** (2.0**detail))
        end_us = media.duration_us
        return [Span(s.start_us, min(s.end_us, end_us)) for s in spans], tuple(strength)
