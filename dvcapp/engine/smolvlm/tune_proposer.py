"""Fit the change-point proposer's granularity to the lengths of a project's events."""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from dvcapp.core.dataset import VideoSource
from dvcapp.core.features import Features
from dvcapp.core.models.finetune_report import ProposerMetrics
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import SECOND_US, Span
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.proposers.change_points import extract_timelines, proposer_config, segment
from dvcapp.media.probe import MediaInfo
from dvcapp.scoring.proposals import score_proposals


class Granularity(NamedTuple):
    """The two settings of the proposer that fine-tuning chooses."""

    level: float  # each unit halves the penalty for a boundary
    longer_events: bool  # whether proposals that span several segments are made too


# 17 levels from -3 to 5, nearest to the default first, each with and without the longer events.
_CANDIDATES = [
    Granularity(half_steps / 2, longer_events)
    for half_steps in sorted(range(-6, 11), key=abs)
    for longer_events in (True, False)
]
_TIE_DECIMALS = 9  # sums of F1 that agree to this many decimals differ only by rounding


def tune_proposer(
    feature_provider: FeatureProvider,
    videos: Sequence[tuple[VideoSource, MediaInfo]],
    proposer_version: int,
    current: Granularity,
    reporter: ProgressReporter,
) -> tuple[Granularity, ProposerMetrics]:
    """Return the granularity whose proposals fit the videos best, and how it compares to `current`.

    It needs at least two videos, because the F1 that it reports is leave-one-out: each video is
    scored with the granularity that is best on the others.
    """
    candidates = [current, *_CANDIDATES]  # a tie goes to the earliest
    proposals = []  # by video, and then by candidate
    f1 = np.zeros((len(videos), len(candidates)))
    for index, (video, media) in enumerate(videos):
        nested = NestedReporter(reporter)
        nested.start_item("Tuning the length of proposed events", index, len(videos))
        visual, audio = extract_timelines(feature_provider, media, nested)
        proposals.append(
            [_propose(visual, audio, proposer_version, candidate) for candidate in candidates]
        )
        f1[index] = [_f1(spans, video.spans) for spans in proposals[index]]

    totals = f1.sum(axis=0)
    best = int(totals.argmax())
    best_on_other_videos = (totals - f1).round(_TIE_DECIMALS).argmax(axis=1)
    metrics = ProposerMetrics(
        videos=len(videos),
        reviewed_s=_median_length_s(video.spans for video, _ in videos),
        before_s=_median_length_s(by_candidate[0] for by_candidate in proposals),
        after_s=_median_length_s(by_candidate[best] for by_candidate in proposals),
        f1_before=float(f1[:, 0].mean()),
        f1_after=float(f1[range(len(videos)), best_on_other_videos].mean()),
    )
    return candidates[best], metrics


def _propose(
    visual: Features, audio: Features | None, version: int, granularity: Granularity
) -> list[Span]:
    """Propose spans without moving them to shot cuts, which would mean decoding the video."""
    config = proposer_config(version, granularity.level, granularity.longer_events)
    edges_us = [*visual.spans_us[:, 0].tolist(), int(visual.spans_us[-1, 1])]
    return [Span(edges_us[start], edges_us[stop]) for start, stop in segment(visual, audio, config)]


def _f1(proposed: Sequence[Span], reviewed: Sequence[Span]) -> float:
    return score_proposals({"video": proposed}, {"video": reviewed}).f1


def _median_length_s(spans_by_video: Iterable[Sequence[Span]]) -> float:
    return median(span.length_us for spans in spans_by_video for span in spans) / SECOND_US
