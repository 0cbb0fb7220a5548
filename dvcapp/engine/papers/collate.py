"""Crops a span's rows from a video's features, by each paper's rule, and batches the crops."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from dvcapp.core.dataset import VideoSource
from dvcapp.core.features import StridedFeatures
from dvcapp.core.models.config import RECURRENT_ARCHITECTURES, Modality, PaperModelConfig
from dvcapp.core.time import Span
from dvcapp.engine.papers.base import FeatureBatch, MaskedFeatures

FeatureCrop = dict[Modality, NDArray[np.float32]]  # each [rows, width]
_MART_SPECIAL_SLOTS = 2  # [CLS] and [SEP]


def crop_features(
    config: PaperModelConfig,
    features: Mapping[Modality, StridedFeatures],
    video: VideoSource,
    span: Span,
) -> FeatureCrop:
    """Return the rows that the network reads for one span.

    A modality without any rows, such as the audio of a silent video, gives one row of zeros.
    """
    crop = {}
    for modality, sequence in features.items():
        if len(sequence.rows) == 0:
            crop[modality] = np.zeros((1, config.width_of(modality)), np.float32)
        elif sequence.stride_us == 0:  # there is one row for each of the video's events
            crop[modality] = sequence.rows[[video.spans.index(span)]]
        else:
            crop[modality] = sequence.rows[row_indices(config, sequence, span)]
    return crop


def row_spans(config: PaperModelConfig, features: StridedFeatures, span: Span) -> NDArray[np.int64]:
    """Return the start and end, in microseconds, of each row of a span's crop: [rows, 2]."""
    if len(features.rows) == 0 or features.stride_us == 0:
        return np.array([[span.start_us, span.end_us]], np.int64)
    edges: NDArray[np.int64] = row_indices(config, features, span)[:, None] + np.array([0, 1])
    if config.architecture == "bmt":
        return edges * features.duration_us // len(features.rows)
    return edges * features.stride_us


def row_indices(
    config: PaperModelConfig, features: StridedFeatures, span: Span
) -> NDArray[np.int64]:
    """Return the indices of the rows in a span's crop. There is always at least one.

    BMT takes the same fraction of the rows as the span is of the video. The other networks find
    the rows by their stride, and subsample them evenly if they exceed `video_slots`.
    """
    row_count = len(features.rows)
    if config.architecture == "bmt":
        first = min(row_count * span.start_us // features.duration_us, row_count - 1)
        stop = row_count * span.end_us // features.duration_us
        stop = min(max(stop, first + 1), row_count)
        return np.arange(first, stop, dtype=np.int64)

    end_row = (span.end_us + features.stride_us - 1) // features.stride_us  # rounded up
    last = min(end_row, row_count - 1)
    first = max(0, min(span.start_us // features.stride_us, last - 1))
    max_rows = config.video_slots
    if config.architecture in RECURRENT_ARCHITECTURES:
        max_rows -= _MART_SPECIAL_SLOTS
    return np.linspace(first, last, num=min(last - first + 1, max_rows)).astype(np.int64)


def collate_crops(
    crops: Sequence[FeatureCrop],
    device: torch.device,
    lengths: Mapping[Modality, int] | None = None,
) -> FeatureBatch:
    """Pad crops to the longest one, or to `lengths`, and stack them on `device`.

    The padding value is 1. It matters, because BMT's proposal heads read the padding.
    """
    batch = {}
    for modality, first_rows in crops[0].items():
        row_counts = np.array([len(crop[modality]) for crop in crops])
        length = lengths[modality] if lengths else row_counts.max()
        mask = np.arange(length) < row_counts[:, None]
        rows = np.ones((len(crops), length, first_rows.shape[1]), np.float32)
        rows[mask] = np.concatenate([crop[modality] for crop in crops])
        batch[modality] = MaskedFeatures(
            rows=torch.from_numpy(rows).to(device), mask=torch.from_numpy(mask).to(device)
        )
    return batch
