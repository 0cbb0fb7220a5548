"""Event spans from kernel change points in picture and sound.

A video is cut into steps, each as uniform as possible. Runs of steps are then offered as longer
events too, because people describe a video at both scales. docs/model.md has the measurements.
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

Matrix = NDArray[np.float64]

_MIN_ROWS = 2  # the shortest event, in seconds
_WINDOW_ROWS = 300  # longer videos are cut a window at a time, so that the cost stays linear
_STRENGTH_ROWS = 3  # on each side of a boundary
_CUT_REACH_US = SECOND_US
_SOUND_WEIGHT = 0.3
# Squared distances that count as no change. Without them, a still shot's noise would be events.
_PICTURE_NOISE, _SOUND_NOISE = 0.05, 24 * 6.0**2


@dataclass(frozen=True)
class ChangePointConfig:
    """The constants that benchmarks/proposals.py cross-validates."""

    penalty: float = 0.26  # per step, divided by the square root of the seconds
    evenness: float = 0.1  # weight of the prior against very unequal steps
    steps_per_event: int = 3  # in the longer events; 0 proposes none

    @staticmethod
    def from_granularity(grain: float, longer_events: bool) -> "ChangePointConfig":
        """Return the usual constants, changed as a checkpoint's settings say."""
        usual = ChangePointConfig().with_detail(grain)
        return usual if longer_events else replace(usual, steps_per_event=0)

    def with_detail(self, detail: float) -> "ChangePointConfig":
        """Each step of `detail` halves the price of a boundary, or below 0 doubles it."""
        return replace(self, penalty=self.penalty / 2**detail)


class ChangePointProposer:
    def __init__(self, bank: FeatureProvider, tuning: ChangePointConfig) -> None:
        self._bank = bank
        self._tuning = tuning

    def provenance(self, detail: int) -> object:
        return asdict(self._tuning.with_detail(detail))

    def propose(
        self, media: MediaInfo, detail: int, reporter: ProgressReporter
    ) -> tuple[list[Span], tuple[float, ...]]:
        picture, sound = extract_timelines(self._bank, media, reporter)
        spans = propose_spans(media, picture, sound, self._tuning.with_detail(detail), reporter)
        return spans, boundary_scores(picture, sound)


def extract_timelines(
    bank: FeatureProvider, media: MediaInfo, reporter: ProgressReporter
) -> tuple[Features, Features | None]:
    picture = bank.extractor("dinov2", reporter).extract(media, reporter)
    return picture, spectrum.extract(media, reporter) if media.has_audio else None


def propose_spans(
    media: MediaInfo,
    picture: Features,
    sound: Features | None,
    tuning: ChangePointConfig,
    reporter: ProgressReporter,
) -> list[Span]:
    """Return spans in start order, with each boundary moved to the nearest shot cut."""
    pairs = segment(picture, sound, tuning)
    inner = sorted({row for pair in pairs for row in pair} - {0, len(picture.rows)})
    times_us = {0: 0, len(picture.rows): media.duration_us}
    previous_us = 0
    with FrameReader(media) as reader:
        for done, row in enumerate(inner):
            reporter.progress("Finding events", done, len(inner))
            time_us = int(picture.spans_us[row, 0])
            cut_us = nearest_cut(reader, time_us, _CUT_REACH_US)
            if cut_us is not None and previous_us + SECOND_US <= cut_us:
                time_us = cut_us
            times_us[row] = previous_us = time_us
    return sorted(Span(times_us[first], times_us[stop]) for first, stop in pairs)


def segment(
    picture: Features, sound: Features | None, tuning: ChangePointConfig
) -> set[tuple[int, int]]:
    """Return events as half-open ranges of rows."""
    pairs: set[tuple[int, int]] = set()
    start, count = 0, len(picture.rows)
    while start < count:
        stop = count if count - start < 1.2 * _WINDOW_ROWS else start + _WINDOW_ROWS
        costs, size = _costs(picture, sound, start, stop), stop - start
        lengths = _lengths(size)
        costs += tuning.evenness * (lengths / size) ** 2
        costs[lengths < min(_MIN_ROWS, size)] = np.inf
        edges = _cheapest(costs + tuning.penalty / np.sqrt(size))
        if stop < count and edges[-2] >= _WINDOW_ROWS // 2:
            edges.pop()  # the window, not the video, ended this step: the next window redoes it
        grouped = _grouped(costs, edges, tuning.steps_per_event)
        pairs |= {(start + a, start + b) for a, b in (*pairwise(edges), *pairwise(grouped))}
        start += edges[-1]
    return pairs


def boundary_scores(picture: Features, sound: Features | None) -> tuple[float, ...]:
    """Return, for each row's start, how much a boundary there lowers the spread around it."""
    count, values = len(picture.rows), []
    for first in range(0, count, _WINDOW_ROWS):
        start = max(0, first - _STRENGTH_ROWS)
        stop = min(count, first + _WINDOW_ROWS + _STRENGTH_ROWS)
        costs = _costs(picture, sound, start, stop) * (stop - start)
        here = np.arange(first, min(count, first + _WINDOW_ROWS)) - start
        a, c = np.maximum(here - _STRENGTH_ROWS, 0), np.minimum(here + _STRENGTH_ROWS, stop - start)
        gains = (costs[a, c] - costs[a, here] - costs[here, c]) / _STRENGTH_ROWS
        values += gains.clip(0, 1).round(2).tolist()
    return tuple(values)


def _costs(picture: Features, sound: Features | None, start: int, stop: int) -> Matrix:
    rows = picture.rows[start:stop].astype(np.float64)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    costs = _scatter(rows, _PICTURE_NOISE)
    if sound is not None:
        costs += _SOUND_WEIGHT * _scatter(sound.rows[start:stop].astype(np.float64), _SOUND_NOISE)
    return costs


def _lengths(count: int) -> NDArray[np.int64]:
    edges = np.arange(count + 1, dtype=np.int64)
    return edges[None] - edges[:, None]


def _scatter(rows: Matrix, noise: float) -> Matrix:
    """Return, for every range [a, b) of rows, their spread under a Gaussian kernel, per row."""
    squares = np.square(rows).sum(axis=1)
    distances = squares[:, None] + squares[None] - 2 * rows @ rows.T
    kernel = np.exp(-distances / max(distances.mean(), noise))
    sums = np.pad(kernel.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    within = sums.diagonal()[:, None] + sums.diagonal()[None] - 2 * sums
    lengths = _lengths(len(rows))
    spread: Matrix = (lengths - within / np.maximum(lengths, 1)) / len(rows)
    return spread


def _cheapest(costs: Matrix) -> list[int]:
    """Return the edges of the partition with the least total cost."""
    best, before = np.zeros(len(costs)), np.zeros(len(costs), dtype=int)
    for edge in range(1, len(costs)):
        totals = best[:edge] + costs[:edge, edge]
        before[edge], best[edge] = totals.argmin(), totals.min()
    edges = [len(costs) - 1]
    while edges[0]:
        edges.insert(0, int(before[edges[0]]))
    return edges


def _grouped(costs: Matrix, edges: list[int], steps_per_event: int) -> list[int]:
    """Join the most alike neighbouring steps until a few longer events are left."""
    if not steps_per_event:
        return []
    kept = list(edges)
    while len(kept) - 1 > max(2, round((len(edges) - 1) / steps_per_event)):
        losses = [
            costs[a, c] - costs[a, b] - costs[b, c]
            for a, b, c in zip(kept, kept[1:], kept[2:], strict=False)
        ]
        del kept[1 + int(np.argmin(losses))]
    return kept
