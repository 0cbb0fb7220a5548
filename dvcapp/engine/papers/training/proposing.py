"""What the proposal generator learns from, its anchors, its loss, and its score."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from dvcapp.core.dataset import LabelledVideo, VideoSource
from dvcapp.core.models.config import PaperTrainingConfig, layer_margins
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import Span, to_seconds, to_us
from dvcapp.engine.nn.losses import LossTerm, pam_losses
from dvcapp.engine.papers.proposal_generator import ProposalGenerator
from dvcapp.engine.papers.proposer import (
    collate_windows,
    crop_window,
    predict_proposals,
    spans_above_threshold,
    window_starts,
)
from dvcapp.engine.papers.training.dataset import FeatureDataset
from dvcapp.engine.papers.training.distributed import DistributedContext
from dvcapp.scoring.proposals import score_proposals

_THRESHOLDS = 0.0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99


def fit_anchors(lengths_s: Sequence[float], count: int, seed: int) -> tuple[float, ...]:
    """Return sorted k-means centres; fewer than `count` if there are not so many lengths."""
    distinct = sorted(set(lengths_s))
    if len(distinct) <= count:
        return tuple(distinct)
    cv2.setRNGSeed(seed % 2**31)
    points = np.array(lengths_s, np.float32)[:, None]
    until = cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 100, 1e-4
    labels = np.zeros((len(points), 1), np.int32)
    centres = cv2.kmeans(points, count, labels, until, 1, cv2.KMEANS_PP_CENTERS)[2]
    return tuple(sorted(centres.ravel().tolist()))


@dataclass(frozen=True)
class ProposalExample:
    """One window of a video."""

    footage: VideoSource
    start_s: float
    events: tuple[tuple[float, float], ...]  # centre and length, within the window


class ProposalTask:
    metric = "F1"

    def __init__(
        self, network: ProposalGenerator, corpus: FeatureDataset, recipe: PaperTrainingConfig
    ) -> None:
        self.network = network
        self.threshold = 0.0  # the best on the validation videos, when they were last scored
        self._corpus, self._recipe = corpus, recipe
        self.train_examples = [each for video in corpus.train for each in self._examples(video)]
        self.validation_examples = [
            each for video in corpus.validation for each in self._examples(video)
        ]

    def losses(self, batch: Sequence[ProposalExample]) -> dict[str, LossTerm]:
        network, design, recipe = self.network, self.network.config, self._recipe
        windows = [crop_window(network, self._corpus.streams(e.footage), e.start_s) for e in batch]
        raw, moments = network(collate_windows(network, windows))
        events = torch.tensor([(n, *event) for n, e in enumerate(batch) for event in e.events])
        terms = network.losses(raw, events, recipe.negative_weight)
        if design.encoder_post_attention:
            margins = layer_margins(design, recipe)
            terms |= pam_losses(design.post_attention, moments, margins, recipe.gamma)
        return terms

    def evaluate(self, team: DistributedContext, reporter: ProgressReporter) -> float:
        """F1 over tIoU 0.3 to 0.9, at the confidence threshold that gives the highest."""
        videos, count = self._corpus.validation, self.network.config.top
        found = team.all_gather(
            [
                predict_proposals(
                    self.network,
                    self._corpus.streams(video.source),
                    to_seconds(video.source.duration_us),
                    count,
                    NestedReporter(reporter).start_item("Validating", 0, 0),
                )
                for video in team.shard(videos)
            ]
        )
        truth = {str(n): [span for span, _ in video.events] for n, video in enumerate(videos)}
        scores = {
            least: score_proposals(
                {str(n): spans_above_threshold(r, least) for n, r in enumerate(found)}, truth
            )
            for least in _THRESHOLDS
        }
        self.threshold = max(scores, key=lambda least: scores[least].f1)
        return scores[self.threshold].f1

    def _examples(self, video: LabelledVideo) -> list[ProposalExample]:
        """An event counts, as far as it reaches, in each window that holds its centre."""
        window_s, examples = self.network.config.window, []
        for start_s in window_starts(to_seconds(video.source.duration_us), window_s):
            seen, events = Span(to_us(start_s), to_us(start_s + window_s)), []
            for span, _ in video.events:
                if seen.contains(span.centres(1)[0]):
                    length_s = to_seconds(span.overlap_us(seen))
                    offset_s = to_seconds(max(0, span.start_us - seen.start_us))
                    events.append((offset_s + length_s / 2, length_s))
            examples.append(ProposalExample(video.source, start_s, tuple(events)))
        return examples
