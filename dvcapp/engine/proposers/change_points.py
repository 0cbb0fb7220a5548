"""Propose events by kernel change-point detection on per-second image and audio features.

A video is cut into segments, each as uniform as possible, and a boundary is kept only if enough
changes across it. As an option, runs of neighbouring segments are proposed as longer events too.
The features have one row per second, so a row index is also a time. docs/model.md has the
measurements.
"""

from dataclasses import asdict, dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.features import Features
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import SECOND_US, Span
from dvcapp.engine.extractors import spectrum
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.media.cuts import nearest_cut
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import MediaInfo

_Matrix = NDArray[np.float64]

_MIN_SEGMENT_ROWS = 2
_WINDOW_ROWS = 300  # a longer video is cut one window at a time, so that the cost stays linear
_MAX_LAST_WINDOW_ROWS = 1.2 * _WINDOW_ROWS  # the last window stretches, to leave no short remainder
_SEGMENTS_PER_LONGER_EVENT = 3
_MIN_LONGER_EVENTS = 2  # per window
_BOUNDARY_CONTEXT_ROWS = 3  # on each side of a boundary that is being scored
_MAX_SNAP_DISTANCE_US = SECOND_US  # from a boundary to the shot cut that it moves to
_AUDIO_WEIGHT = 0.3
# Squared distances that count as no change. Without them, a still shot's noise would make events.
_VISUAL_NOISE_FLOOR = 0.05
_AUDIO_NOISE_FLOOR = 24 * 6.0**2
# This puts a squared distance in sound on the scale of one in the picture.
_AUDIO_CHANGE_SCALE = _VISUAL_NOISE_FLOOR / _AUDIO_NOISE_FLOOR


@dataclass(frozen=True)
class ChangePointConfig:
    """The proposer's constants, which benchmarks/proposals.py cross-validates.

    The field names are stored in each run's provenance, where "step" means a segment.
    """

    penalty: float = 0.26  # per segment; it is divided by the square root of the window's seconds
    evenness: float = 0.2  # the weight of the prior against segments of very unequal length
    steps_per_event: int = 0  # segments in each longer event, on average; 0 proposes none
    # The least change across a boundary, as a squared distance between two segments' mean features.
    # A slow pan over a still picture mostly stays under it. A new shot is several times as much.
    min_change: float = 0.1
    joins_repeats: bool = True  # whether neighbours whose drafts read alike become one event

    def with_granularity(self, granularity: float) -> "ChangePointConfig":
        """Return these constants with both thresholds halved for each unit of `granularity`.

        A negative granularity doubles them instead, which gives fewer and longer events. A positive
        one asks for more events, so repeats are not joined, which would take them away again.
        """
        return replace(
            self,
            penalty=self.penalty / 2**granularity,
            min_change=self.min_change / 2**granularity,
            joins_repeats=self.joins_repeats and granularity <= 0,
        )

    def with_longer_events(self) -> "ChangePointConfig":
        """Return these constants with longer events, which lie over segments that stay apart."""
        return replace(self, steps_per_event=_SEGMENTS_PER_LONGER_EVENT, joins_repeats=False)


# A checkpoint names its version, and any granularity that it has learnt is relative to that. So a
# version's constants must not change once it has been released.
PROPOSER_VERSIONS = {
    1: ChangePointConfig(penalty=0.26, evenness=0.1, min_change=0.0, joins_repeats=False),
    2: ChangePointConfig(),
}


def proposer_config(version: int, granularity: float, longer_events: bool) -> ChangePointConfig:
    """Return the constants for the three settings of the proposer that a checkpoint holds."""
    config = PROPOSER_VERSIONS[version].with_granularity(granularity)
    return config.with_longer_events() if longer_events else config


class ChangePointProposer:
    """The default proposer. It has no trained weights of its own."""

    def __init__(self, feature_provider: FeatureProvider, config: ChangePointConfig) -> None:
        self._feature_provider = feature_provider
        self._config = config

    def provenance(self, granularity: int) -> object:
        return asdict(self._config.with_granularity(granularity))

    def propose(
        self, media: MediaInfo, granularity: int, reporter: ProgressReporter
    ) -> tuple[list[Span], tuple[float, ...]]:
        visual, audio = extract_timelines(self._feature_provider, media, reporter)
        config = self._config.with_granularity(granularity)
        spans = propose_spans(media, visual, audio, config, reporter)
        return spans, boundary_scores(visual, audio)


def extract_timelines(
    feature_provider: FeatureProvider, media: MediaInfo, reporter: ProgressReporter
) -> tuple[Features, Features | None]:
    """Return a video's DINOv2 features, and its audio spectrum if it has sound."""
    visual = feature_provider.extractor("dinov2", reporter).extract(media, reporter)
    audio = spectrum.extract(media, reporter) if media.has_audio else None
    return visual, audio


def propose_spans(
    media: MediaInfo,
    visual: Features,
    audio: Features | None,
    config: ChangePointConfig,
    reporter: ProgressReporter,
) -> list[Span]:
    """Return the events in start order, with each boundary moved to a shot cut if one is near."""
    row_ranges = segment(visual, audio, config)
    row_count = len(visual.rows)
    time_us_of_row = {0: 0, row_count: media.duration_us}
    inner_rows = sorted({row for row_range in row_ranges for row in row_range} - {0, row_count})
    previous_us = 0
    with FrameReader(media) as reader:
        for done, row in enumerate(inner_rows):
            reporter.progress("Finding events", done, len(inner_rows))
            time_us = int(visual.spans_us[row, 0])
            cut_us = nearest_cut(reader, time_us, _MAX_SNAP_DISTANCE_US)
            if cut_us is not None and cut_us >= previous_us + SECOND_US:
                time_us = cut_us
            time_us_of_row[row] = time_us
            previous_us = time_us
    return sorted(Span(time_us_of_row[start], time_us_of_row[stop]) for start, stop in row_ranges)


def segment(
    visual: Features, audio: Features | None, config: ChangePointConfig
) -> set[tuple[int, int]]:
    """Return the segments and the longer events, as half-open ranges of rows."""
    all_edges = [0]
    all_longer_edges = [0]
    row_count = len(visual.rows)
    start = 0
    while start < row_count:
        is_last_window = row_count - start < _MAX_LAST_WINDOW_ROWS
        stop = row_count if is_last_window else start + _WINDOW_ROWS
        window_rows = stop - start

        costs = _range_costs(visual, audio, start, stop)
        lengths = _range_lengths(window_rows)
        costs += config.evenness * (lengths / window_rows) ** 2
        costs[lengths < min(_MIN_SEGMENT_ROWS, window_rows)] = np.inf
        edges = _cheapest_partition(costs + config.penalty / np.sqrt(window_rows))
        if not is_last_window and edges[-2] >= _WINDOW_ROWS // 2:
            # The window, and not the video, ended the last segment, so the next window redoes it.
            edges.pop()

        longer_edges = _merge_segments(costs, edges, config.steps_per_event)
        all_edges += [start + edge for edge in edges[1:]]
        all_longer_edges += [start + edge for edge in longer_edges[1:]]
        start += edges[-1]

    kept_edges = _edges_with_change(all_edges, visual, audio, config.min_change)
    kept_longer_edges = sorted(set(all_longer_edges).intersection(kept_edges))
    return {*pairwise(kept_edges), *pairwise(kept_longer_edges)}


def _edges_with_change(
    edges: list[int], visual: Features, audio: Features | None, min_change: float
) -> list[int]:
    """Return the edges, without those at which neither the picture nor the sound changes enough.

    The kernel adapts to each window, so by itself it finds segments even where little happens.
    """
    timelines = [_unit_rows(visual.rows)]
    if audio is not None:
        timelines.append(audio.rows.astype(np.float64) * np.sqrt(_AUDIO_CHANGE_SCALE))
    kept = [edges[0]]
    for edge, next_edge in pairwise(edges[1:]):
        differences = [
            rows[kept[-1] : edge].mean(axis=0) - rows[edge:next_edge].mean(axis=0)
            for rows in timelines
        ]
        if max(np.square(difference).sum() for difference in differences) >= min_change:
            kept.append(edge)
    return [*kept, edges[-1]]


def _unit_rows(rows: NDArray[np.floating]) -> _Matrix:
    precise_rows = rows.astype(np.float64)
    precise_rows /= np.maximum(np.linalg.norm(precise_rows, axis=1, keepdims=True), 1e-9)
    return precise_rows


def boundary_scores(visual: Features, audio: Features | None) -> tuple[float, ...]:
    """Return, for each row, how much a boundary at its start lowers the scatter nearby: 0 to 1."""
    row_count = len(visual.rows)
    scores: list[float] = []
    for window_start in range(0, row_count, _WINDOW_ROWS):
        window_stop = min(row_count, window_start + _WINDOW_ROWS)
        start = max(0, window_start - _BOUNDARY_CONTEXT_ROWS)
        stop = min(row_count, window_stop + _BOUNDARY_CONTEXT_ROWS)
        costs = _range_costs(visual, audio, start, stop) * (stop - start)

        boundaries = np.arange(window_start, window_stop) - start
        left = np.maximum(boundaries - _BOUNDARY_CONTEXT_ROWS, 0)
        right = np.minimum(boundaries + _BOUNDARY_CONTEXT_ROWS, stop - start)
        gains = costs[left, right] - costs[left, boundaries] - costs[boundaries, right]
        scores.extend((gains / _BOUNDARY_CONTEXT_ROWS).clip(0, 1).round(2).tolist())
    return tuple(scores)


def _range_costs(visual: Features, audio: Features | None, start: int, stop: int) -> _Matrix:
    """Return a matrix whose entry [a, b] is the cost of making one segment of rows [a, b).

    Both indices count from `start`.
    """
    costs = _kernel_scatter(_unit_rows(visual.rows[start:stop]), _VISUAL_NOISE_FLOOR)
    if audio is not None:
        audio_rows = audio.rows[start:stop].astype(np.float64)
        costs += _AUDIO_WEIGHT * _kernel_scatter(audio_rows, _AUDIO_NOISE_FLOOR)
    return costs


def _range_lengths(row_count: int) -> NDArray[np.int64]:
    """Return a matrix whose entry [a, b] is b - a."""
    edges = np.arange(row_count + 1, dtype=np.int64)
    return edges[None] - edges[:, None]


def _kernel_scatter(rows: _Matrix, noise_floor: float) -> _Matrix:
    """Return the scatter of each range [a, b) under a Gaussian kernel, divided by `len(rows)`."""
    squared_norms = np.square(rows).sum(axis=1)
    squared_distances = squared_norms[:, None] + squared_norms[None] - 2 * rows @ rows.T
    bandwidth = max(squared_distances.mean(), noise_floor)
    kernel = np.exp(-squared_distances / bandwidth)
    # A summed-area table gives the kernel's sum over every square block [a, b) × [a, b) at once.
    table = np.pad(kernel.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    block_sums = table.diagonal()[:, None] + table.diagonal()[None] - 2 * table
    lengths = _range_lengths(len(rows))
    scatter: _Matrix = (lengths - block_sums / np.maximum(lengths, 1)) / len(rows)
    return scatter


def _cheapest_partition(costs: _Matrix) -> list[int]:
    """Return the edges of the partition with the least total cost, by dynamic programming."""
    best_cost = np.zeros(len(costs))
    previous_edge = np.zeros(len(costs), dtype=int)
    for edge in range(1, len(costs)):
        totals = best_cost[:edge] + costs[:edge, edge]
        previous_edge[edge] = totals.argmin()
        best_cost[edge] = totals.min()
    edges = [len(costs) - 1]
    while edges[0] > 0:
        edges.insert(0, int(previous_edge[edges[0]]))
    return edges


def _merge_segments(costs: _Matrix, edges: list[int], segments_per_event: int) -> list[int]:
    """Return the edges of the longer events, made by merging the most alike neighbours in turn."""
    if segments_per_event == 0:
        return []
    segment_count = len(edges) - 1
    event_count = max(_MIN_LONGER_EVENTS, round(segment_count / segments_per_event))
    kept = list(edges)
    while len(kept) - 1 > event_count:
        merge_costs = [
            costs[left, right] - costs[left, middle] - costs[middle, right]
            for left, middle, right in zip(kept, kept[1:], kept[2:], strict=False)
        ]
        del kept[1 + int(np.argmin(merge_costs))]
    return kept
