"""Proposes events with BMT's proposal generator, in sliding windows if the video is long."""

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


class LearnedProposer:
    """A proposer that runs a trained proposal generator on a video's features."""

    def __init__(self, network: ProposalGenerator, model_features: ModelFeatures) -> None:
        self.network = network.eval()
        self._model_features = model_features

    def provenance(self, granularity: int) -> object:
        """Return the settings to record with a run."""
        return asdict(self.network.config)

    def propose(
        self, media: MediaInfo, granularity: int, reporter: ProgressReporter
    ) -> tuple[list[Span], tuple[float, ...]]:
        """Return the proposed spans, and a boundary score for each second of the video.

        Each step up in `granularity` doubles the number of proposals that are kept, and squares
        the confidence threshold, which lowers it.
        """
        features = self._model_features.load(video_source_of(media), reporter)
        return self.propose_from_features(features, media.duration_us, granularity, reporter)

    def propose_from_features(
        self,
        features: FeaturesByModality,
        duration_us: int,
        granularity: int,
        reporter: ProgressReporter,
    ) -> tuple[list[Span], tuple[float, ...]]:
        """Do what `propose` does, for a video whose features are loaded."""
        config = self.network.config
        duration_s = to_seconds(duration_us)
        factor = 2.0**granularity
        max_per_window = math.ceil(config.top * factor)
        proposals = predict_proposals(self.network, features, duration_s, max_per_window, reporter)
        spans = [
            Span(span.start_us, min(span.end_us, duration_us))
            for span in spans_above_threshold(proposals, config.threshold**factor)
        ]
        return spans, _boundary_scores(proposals, duration_s)


def window_starts(duration_s: float, window_s: float) -> list[float]:
    """Return the start, in seconds, of each window that a video is cut into.

    Windows overlap by half, so any event up to half a window long lies entirely within one.
    """
    window_count = max(1, math.ceil(2 * duration_s / window_s) - 1)
    return [index * window_s / 2 for index in range(window_count)]


def crop_window(
    network: ProposalGenerator, features: FeaturesByModality, start_s: float
) -> FeatureCrop:
    """Return the rows of one window. A modality that has none there gives one row of zeros."""
    crop = {}
    for modality, sequence in features.items():
        first_row = _first_row(network, modality, start_s)
        rows = sequence.rows[first_row : first_row + network.cell_count(modality)]
        if len(rows) == 0:
            rows = np.zeros((1, network.config.width_of(modality)), np.float32)
        crop[modality] = rows
    return crop


def collate_windows(network: ProposalGenerator, windows: Sequence[FeatureCrop]) -> FeatureBatch:
    """Batch windows, each padded to the full length that the network expects."""
    lengths = {modality: network.cell_count(modality) for modality in network.config.features}
    return collate_crops(windows, next(network.parameters()).device, lengths)


@torch.no_grad()
def predict_proposals(
    network: ProposalGenerator,
    features: FeaturesByModality,
    duration_s: float,
    max_per_window: int,
    reporter: ProgressReporter,
) -> Tensor:
    """Return a video's proposals as rows of start, end and confidence, best first.

    The best `max_per_window` of each window are pooled, and non-maximum suppression thins them.
    """
    window_s = network.config.window
    quarter_s = window_s / 4
    starts_s = window_starts(duration_s, window_s)
    proposals_by_window = []
    for index, start_s in enumerate(starts_s):
        reporter.progress("Finding events", index, len(starts_s))
        candidates = _window_candidates(network, features, start_s)
        # A window keeps the candidates that are centred in its middle half. The first and last
        # windows also keep those that are centred nearer to the ends of the video.
        min_centre_s = start_s + quarter_s if index > 0 else -math.inf
        max_centre_s = start_s + 3 * quarter_s if index < len(starts_s) - 1 else math.inf
        centres_s = candidates[:, 0]
        candidates = candidates[(centres_s >= min_centre_s) & (centres_s < max_centre_s)]
        proposals = drop_short(to_clipped_spans(candidates, duration_s))
        proposals_by_window.append(most_confident(proposals, max_per_window))
    ranked = most_confident(torch.cat(proposals_by_window), max_per_window * len(starts_s))
    return non_maximum_suppression(ranked, network.config.nms)


def spans_above_threshold(proposals: Tensor, threshold: float) -> list[Span]:
    """Return, in time order, the spans of the proposals whose confidence reaches `threshold`.

    The proposals must come best first. The best one is always kept.
    """
    return sorted(
        Span(to_us(start_s), to_us(end_s))
        for rank, (start_s, end_s, confidence) in enumerate(proposals.tolist())
        if rank == 0 or confidence >= threshold
    )


def _window_candidates(
    network: ProposalGenerator, features: FeaturesByModality, start_s: float
) -> Tensor:
    """Return one window's rows of centre, length and confidence, timed from the video's start."""
    head_outputs, _ = network(collate_windows(network, [crop_window(network, features, start_s)]))
    shifted = []
    for modality, candidates in network.decode_candidates(head_outputs).items():
        offset_s = _first_row(network, modality, start_s) * network.config.stride_of(modality)
        shifted.append(candidates[0].cpu() + torch.tensor([offset_s, 0, 0]))
    return torch.cat(shifted)


def _first_row(network: ProposalGenerator, modality: Modality, start_s: float) -> int:
    return round(start_s / network.config.stride_of(modality))


def _boundary_scores(proposals: Tensor, duration_s: float) -> tuple[float, ...]:
    """Return, for each second, the confidence of the best proposal that starts or ends there."""
    scores = [0.0] * (math.ceil(duration_s) + 1)
    for start_s, end_s, confidence in reversed(proposals.tolist()):  # the best one writes last
        scores[round(start_s)] = round(confidence, 2)
        scores[round(end_s)] = round(confidence, 2)
    return tuple(scores)
