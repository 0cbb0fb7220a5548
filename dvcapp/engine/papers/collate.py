"""Cutting a span's rows out of a video's features, by each paper's rule, and batching them."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from dvcapp.core.dataset import VideoSource
from dvcapp.core.features import StridedFeatures
from dvcapp.core.models.config import Modality, PaperModelConfig
from dvcapp.core.time import Span
from dvcapp.engine.papers.base import FeatureBatch, MaskedFeatures

FeatureCrop = dict[Modality, NDArray[np.float32]]


def crop_features(
    design: PaperModelConfig,
    streams: Mapping[Modality, StridedFeatures],
    footage: VideoSource,
    span: Span,
) -> FeatureCrop:
    """A stream with no rows gives one row of zeros."""
    made = {}
    for modality, stream in streams.items():
        if not len(stream.rows):
            made[modality] = np.zeros((1, design.width_of(modality)), np.float32)
        elif not stream.stride_us:
            made[modality] = stream.rows[[footage.spans.index(span)]]
        else:
            made[modality] = stream.rows[row_indices(design, stream, span)]
    return made


def row_spans(design: PaperModelConfig, stream: StridedFeatures, span: Span) -> NDArray[np.int64]:
    """Return the time that each row of a crop stands for, [rows, 2]."""
    if not len(stream.rows) or not stream.stride_us:
        return np.array([[span.start_us, span.end_us]], np.int64)
    edges: NDArray[np.int64] = row_indices(design, stream, span)[:, None] + np.array([0, 1])
    if design.architecture == "bmt":
        edges[:] = edges * stream.duration_us // len(stream.rows)
    else:
        edges *= stream.stride_us
    return edges


def row_indices(design: PaperModelConfig, stream: StridedFeatures, span: Span) -> NDArray[np.int64]:
    """BMT crops in proportion to the duration. The others go by stride, and thin a long span."""
    count = len(stream.rows)
    if design.architecture == "bmt":
        first, stop = (count * t // stream.duration_us for t in (span.start_us, span.end_us))
        first = min(first, count - 1)
        return np.arange(first, min(max(stop, first + 1), count), dtype=np.int64)
    last = min(-(-span.end_us // stream.stride_us), count - 1)
    first = max(0, min(span.start_us // stream.stride_us, last - 1))
    room = design.video_slots - 2 * (design.architecture == "mart")  # for CLS and SEP
    return np.linspace(first, last, min(last - first + 1, room)).astype(np.int64)


def collate_crops(
    crops: Sequence[FeatureCrop],
    device: torch.device,
    lengths: Mapping[Modality, int] | None = None,
) -> FeatureBatch:
    """Pad to the longest, or to `lengths`. BMT's proposal heads read the padding, which is 1."""
    sources = {}
    for modality, first in crops[0].items():
        counts = np.array([len(each[modality]) for each in crops])
        longest = lengths[modality] if lengths else counts.max()
        rows = np.ones((len(crops), longest, first.shape[1]), np.float32)
        mask = np.arange(longest) < counts[:, None]
        rows[mask] = np.concatenate([each[modality] for each in crops])
        sources[modality] = MaskedFeatures(
            *(torch.from_numpy(part).to(device) for part in (rows, mask))
        )
    return sources
