"""Several models on the same segments, with a score for each caption."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from statistics import fmean

from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.models.model_info import UNTRAINED_SUFFIX, ModelInfo
from dvcapp.core.statistics import mean_with_interval
from dvcapp.core.text import pluralize
from dvcapp.core.time import Span
from dvcapp.core.traces.segments import Segment, comparison_segments
from dvcapp.core.traces.trials import InferenceOptions, TracedDraft, traced_drafts
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.trials import TrialRequest, request_trial


@dataclass(frozen=True)
class ModelVariant:
    """A model, and how it is run."""

    info: ModelInfo
    options: InferenceOptions

    @classmethod
    def from_result(cls, result: TracedDraft) -> "ModelVariant":
        return cls(result.model_info, result.options)

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.info.name, str(self.options))))

    @property
    def key(self) -> str:
        how = self.options
        return " ".join((self.info.key, str(how.beams or self.info.beams), *how.off, *how.mute))

    def matches_any(self, names: Sequence[str]) -> bool:
        stem = self.info.name.removesuffix(UNTRAINED_SUFFIX)
        return not {self.key, self.info.key, stem}.isdisjoint(names)


@dataclass(frozen=True)
class ComparisonRow:
    segment: Segment
    results: tuple[TracedDraft, ...]  # by system, as are the scores
    scores: tuple[float, ...] = ()  # CIDEr ×100; none without a reference

    @property
    def difference(self) -> float | None:
        return self.scores[1] - self.scores[0] if len(self.scores) > 1 else None


@dataclass(frozen=True)
class ComparisonTable:
    variants: Sequence[ModelVariant] = ()
    rows: Sequence[ComparisonRow] = ()  # the segments that every system has captioned
    pending_count: int = 0  # the others
    omitted_titles: Sequence[str] = field(default_factory=tuple)

    @cached_property
    def scored_rows(self) -> list[ComparisonRow]:
        """The greatest gain of the second system over the first comes first."""
        return sorted((row for row in self.rows if row.scores), key=lambda r: -(r.difference or 0))

    @property
    def protocol_text(self) -> str:
        videos = len({row.segment.video.id for row in self.scored_rows})
        flattered = sum(row.segment.from_drafts for row in self.scored_rows)
        return (
            f"CIDEr ×100 by the clips protocol, over {pluralize(len(self.scored_rows), 'segment')} of "
            f"{pluralize(videos, 'video')} as one corpus; dvcapp {version('dvcapp')} on "
            f"pycocoevalcap {version('pycocoevalcap')}."
        ) + f" References corrected from drafts, which flatters their model: {flattered:,}." * bool(
            flattered
        )

    @property
    def summary_text(self) -> str:
        if not (gains := [r.difference for r in self.scored_rows if r.difference is not None]):
            return ""
        first, second = (system.title for system in self.variants[:2])
        wins, losses = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
        return (
            f"{second} minus {first}: {mean_with_interval(gains).format(decimals=1)}, with its 95% interval. "
            f"Better in {wins:,}, worse in {losses:,}, level in {len(gains) - wins - losses:,}."
        )

    def row_at(self, video_id: str, span: Span) -> ComparisonRow | None:
        place = video_id, span.rounded
        return next(
            (r for r in self.rows if (r.segment.video.id, r.segment.span.rounded) == place), None
        )

    def rank_text(self, row: ComparisonRow) -> str:
        if row.difference is None:
            return ""
        better = sum((other.difference or 0) > row.difference for other in self.scored_rows)
        place = f"{better + 1:,} of {len(self.scored_rows):,}"
        return f"Ranks {place} by the difference in CIDEr, {row.difference:+.1f}."


def comparison_requests(
    works: Sequence[VideoAnnotations], model: ModelSelection, handling: InferenceOptions
) -> Iterator[tuple[VideoAnnotations, TrialRequest]]:
    for work in works:
        if spans := [segment.span for segment in comparison_segments(work)]:
            yield work, request_trial(work.video, model, spans, spans, handling)


def build_comparison(
    works: Sequence[VideoAnnotations], systems: Sequence[ModelVariant]
) -> ComparisonTable:
    from dvcapp.scoring.clips import cider_per_clip  # the scorers would slow the window's start

    rows, waiting = [], 0
    for work in works:
        segments = comparison_segments(work)
        for segment, there in _with_results(work, segments):
            # A model by itself need not have had the same segments before this one.
            context = [each.span for each in segments]
            there = [r for r in there if len(systems) < 2 or r.matches_span(segment.span, context)]
            found = [
                next((r for r in there if r.matches_model(s.info, s.options, None)), None)
                for s in systems
            ]
            if all(found):
                rows.append(ComparisonRow(segment, tuple(filter(None, found))))
            else:
                waiting += 1
    known = [n for n, row in enumerate(rows) if row.segment.references]
    references = [rows[n].segment.references for n in known]
    columns = [
        cider_per_clip([rows[n].results[k].draft.text for n in known], references)
        for k in range(len(systems))
    ]
    for n, scores in zip(known, zip(*columns, strict=True), strict=False):
        rows[n] = replace(rows[n], scores=tuple(100 * score for score in scores))
    return ComparisonTable(systems, rows, waiting)


def compare_stored_variants(
    works: Sequence[VideoAnnotations], keys: Sequence[str] = ()
) -> ComparisonTable:
    """Take the systems that cover most segments: all, or those with these keys, hashes or names."""
    systems, covered = dict[str, ModelVariant](), Counter[str]()
    for work in works:
        for _, there in _with_results(work, comparison_segments(work)):
            own = (
                ModelVariant.from_result(r)
                for r in there
                if r.matches_model(r.model_info, r.options, None)
            )
            here = {system.key: system for system in own}
            systems |= here
            covered.update(here.keys())
    named = [k for k, system in systems.items() if not keys or system.matches_any(keys)]
    named.sort(key=lambda key: (systems[key].title, key))
    most = max((covered[key] for key in named), default=0)
    chosen = [key for key in named if 2 * covered[key] > most]
    few = [systems[key].title for key in named if key not in chosen]
    return replace(build_comparison(works, [systems[key] for key in chosen]), omitted_titles=few)


def _with_results(
    work: VideoAnnotations, segments: Sequence[Segment]
) -> Iterator[tuple[Segment, list[TracedDraft]]]:
    by_span: dict[Span, list[TracedDraft]] = {segment.span.rounded: [] for segment in segments}
    for result in traced_drafts(work.runs):
        by_span.get(result.draft.span.rounded, []).append(result)
    return ((segment, by_span[segment.span.rounded]) for segment in segments)


def mean_alpha(result: TracedDraft) -> float | None:
    values = [alpha for layer in result.draft.trace.layers for alpha in layer.alpha]
    return fmean(values) if values else None
