"""The training task of the proposal generator: its anchors, examples, loss and metric."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from dvcapp.core.dataset import LabelledVideo, VideoSource
from dvcapp.core.models.config import EpochMetrics, PaperTrainingConfig, layer_margins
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

_CONFIDENCE_THRESHOLDS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_KMEANS_MAX_ITERATIONS = 100
_KMEANS_TOLERANCE_S = 1e-4


def fit_anchors(lengths_s: Sequence[float], count: int, seed: int) -> tuple[float, ...]:
    """Return anchor lengths in rising order: the k-means centres of the events' lengths.

    If there are no more than `count` distinct lengths, those are the anchors.
    """
    distinct_lengths_s = sorted(set(lengths_s))
    if len(distinct_lengths_s) <= count:
        return tuple(distinct_lengths_s)
    cv2.setRNGSeed(seed % 2**31)  # OpenCV takes a signed 32-bit seed
    points = np.array(lengths_s, np.float32)[:, None]
    stop_rule = cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS
    _, _, centres = cv2.kmeans(
        points,
        count,
        bestLabels=np.zeros((len(points), 1), np.int32),
        criteria=(stop_rule, _KMEANS_MAX_ITERATIONS, _KMEANS_TOLERANCE_S),
        attempts=1,
        flags=cv2.KMEANS_PP_CENTERS,
    )
    return tuple(sorted(centres.ravel().tolist()))


@dataclass(frozen=True)
class ProposalExample:
    """One window of a video, with the events in it."""

    video: VideoSource
    start_s: float
    events: tuple[tuple[float, float], ...]  # centre, from the window's start, and length


class ProposalTask:
    """The `TrainingTask` of BMT's proposal generator."""

    metric = "F1"

    def __init__(
        self,
        network: ProposalGenerator,
        dataset: FeatureDataset,
        training_config: PaperTrainingConfig,
    ) -> None:
        self.network = network
        self.threshold = 0.0  # the confidence threshold that was best in the last `evaluate`
        self._dataset = dataset
        self._training_config = training_config
        self.train_examples = [
            example for video in dataset.train for example in self._examples_of(video)
        ]
        self.validation_examples = [
            example for video in dataset.validation for example in self._examples_of(video)
        ]

    def losses(self, batch: Sequence[ProposalExample]) -> dict[str, LossTerm]:
        """Return the detection losses, and any modulation losses of the encoder."""
        network = self.network
        config = network.config
        windows = [
            crop_window(network, self._dataset.features_of(example.video), example.start_s)
            for example in batch
        ]
        head_outputs, video_pam = network(collate_windows(network, windows))
        events = [
            (batch_index, centre_s, length_s)
            for batch_index, example in enumerate(batch)
            for centre_s, length_s in example.events
        ]
        negative_weight = self._training_config.negative_weight
        terms = network.losses(head_outputs, torch.tensor(events), negative_weight)
        if config.encoder_post_attention:
            margins = layer_margins(config, self._training_config)
            gamma = self._training_config.gamma
            terms |= pam_losses(config.post_attention, video_pam, margins, gamma)
        return terms

    def evaluate(self, distributed: DistributedContext, reporter: ProgressReporter) -> float:
        """Return F1 over tIoU 0.3 to 0.9 at the best confidence threshold, and keep that one."""
        videos = self._dataset.validation
        local_proposals = [self._propose(video, reporter) for video in distributed.shard(videos)]
        proposals_by_video = distributed.all_gather(local_proposals)
        references = {
            str(index): [span for span, _ in video.events] for index, video in enumerate(videos)
        }
        f1_by_threshold = {}
        for threshold in _CONFIDENCE_THRESHOLDS:
            predictions = {
                str(index): spans_above_threshold(proposals, threshold)
                for index, proposals in enumerate(proposals_by_video)
            }
            f1_by_threshold[threshold] = score_proposals(predictions, references).f1
        self.threshold = max(f1_by_threshold, key=lambda threshold: f1_by_threshold[threshold])
        return f1_by_threshold[self.threshold]

    def with_pam_metrics(self, epoch: EpochMetrics, term_losses: Sequence[float]) -> EpochMetrics:
        return epoch  # a proposer writes no captions, whose α could be averaged

    def _propose(self, video: LabelledVideo, reporter: ProgressReporter) -> Tensor:
        return predict_proposals(
            self.network,
            self._dataset.features_of(video.source),
            duration_s=to_seconds(video.source.duration_us),
            max_per_window=self.network.config.top,
            reporter=NestedReporter(reporter).start_item("Validating", 0, 0),
        )

    def _examples_of(self, video: LabelledVideo) -> list[ProposalExample]:
        """Return an example for each window of a video.

        An event belongs to every window that contains its centre, and is clipped to that window.
        """
        window_s = self.network.config.window
        examples = []
        for start_s in window_starts(to_seconds(video.source.duration_us), window_s):
            window = Span(to_us(start_s), to_us(start_s + window_s))
            events = []
            for span, _ in video.events:
                [centre_us] = span.centres(1)
                if window.contains(centre_us):
                    length_s = to_seconds(span.overlap_us(window))
                    offset_s = to_seconds(max(0, span.start_us - window.start_us))
                    events.append((offset_s + length_s / 2, length_s))
            examples.append(ProposalExample(video.source, start_s, tuple(events)))
        return examples
