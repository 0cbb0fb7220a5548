"""Teaching the change-point proposer how long a project's events are."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from dvcapp.core.dataset import VideoSource
from dvcapp.core.features import Features
from dvcapp.core.models.finetune_report import ProposerMetrics
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import SECOND_US, Span
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.proposers.change_points import ChangePointConfig, extract_timelines, segment
from dvcapp.media.probe import MediaInfo
from dvcapp.scoring.proposals import score_proposals

Granularity = tuple[float, bool]  # the arguments of `Tuning.learnt`
_GRAINS = [(n / 2, longer) for n in sorted(range(-6, 11), key=abs) for longer in (True, False)]


def tune_proposer(
    bank: FeatureProvider,
    videos: Sequence[tuple[VideoSource, MediaInfo]],
    current: Granularity,
    reporter: ProgressReporter,
) -> tuple[Granularity, ProposerMetrics]:
    """Return the grain whose proposals fit two or more videos best, and how it compares."""
    grains, proposed = [current, *_GRAINS], []  # a tie goes to the earliest
    for done, (_, media) in enumerate(videos):
        counted = NestedReporter(reporter).start_item(
            "Learning how long events are", done, len(videos)
        )
        picture, sound = extract_timelines(bank, media, counted)
        proposed.append([_spans(picture, sound, grain) for grain in grains])
    scores = np.array(  # [videos, grains]
        [
            [score_proposals({"": spans}, {"": footage.spans}).f1 for spans in own]
            for (footage, _), own in zip(videos, proposed, strict=True)
        ]
    )
    totals = scores.sum(axis=0)
    best, by_others = int(totals.argmax()), (totals - scores).round(9).argmax(axis=1)

    def median_s(lists: Sequence[Sequence[Span]]) -> float:
        return median([span.length_us for spans in lists for span in spans]) / SECOND_US

    return grains[best], ProposerMetrics(
        len(videos),
        median_s([footage.spans for footage, _ in videos]),
        before_s=median_s([own[0] for own in proposed]),
        after_s=median_s([own[best] for own in proposed]),
        f1_before=float(scores[:, 0].mean()),
        f1_after=float(scores[range(len(videos)), by_others].mean()),
    )


def _spans(picture: Features, sound: Features | None, grain: Granularity) -> list[Span]:
    edges_us = [*picture.spans_us[:, 0].tolist(), int(picture.spans_us[-1, 1])]
    return [
        Span(edges_us[a], edges_us[b])
        for a, b in segment(picture, sound, ChangePointConfig.from_granularity(*grain))
    ]
