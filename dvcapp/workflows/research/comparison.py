"""Several models on the same segments, with a score for each caption."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from statistics import fmean

from dvcapp.core.annotation.video_annotations import Work
from dvcapp.core.models.model_info import UNTRAINED, Card
from dvcapp.core.statistics import estimate
from dvcapp.core.text import counted
from dvcapp.core.time import Span
from dvcapp.core.traces.segments import Segment, segments_of
from dvcapp.core.traces.trials import Handling, Result, results
from dvcapp.workflows.models import Model
from dvcapp.workflows.research.trials import Wish, wish


@dataclass(frozen=True)
class System:
    """A model, and how it is run."""

    card: Card
    handling: Handling

    @classmethod
    def of(cls, result: Result) -> "System":
        return cls(result.card, result.handling)

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.card.name, str(self.handling))))

    @property
    def key(self) -> str:
        how = self.handling
        return " ".join((self.card.key, str(how.beams or self.card.beams), *how.off, *how.mute))

    def goes_by(self, names: Sequence[str]) -> bool:
        stem = self.card.name.removesuffix(UNTRAINED)
        return not {self.key, self.card.key, stem}.isdisjoint(names)


@dataclass(frozen=True)
class Row:
    segment: Segment
    results: tuple[Result, ...]  # by system, as are the scores
    scores: tuple[float, ...] = ()  # CIDEr ×100; none without a reference

    @property
    def difference(self) -> float | None:
        return self.scores[1] - self.scores[0] if len(self.scores) > 1 else None


@dataclass(frozen=True)
class Table:
    systems: Sequence[System] = ()
    rows: Sequence[Row] = ()  # the segments that every system has captioned
    waiting: int = 0  # the others
    left_out: Sequence[str] = field(default_factory=tuple)

    @cached_property
    def scored(self) -> list[Row]:
        """The greatest gain of the second system over the first comes first."""
        return sorted((row for row in self.rows if row.scores), key=lambda r: -(r.difference or 0))

    @property
    def protocol(self) -> str:
        videos = len({row.segment.video.id for row in self.scored})
        flattered = sum(row.segment.from_drafts for row in self.scored)
        return (
            f"CIDEr ×100 by the clips protocol, over {counted(len(self.scored), 'segment')} of "
            f"{counted(videos, 'video')} as one corpus; dvcapp {version('dvcapp')} on "
            f"pycocoevalcap {version('pycocoevalcap')}."
        ) + f" References corrected from drafts, which flatters their model: {flattered:,}." * bool(
            flattered
        )

    @property
    def verdict(self) -> str:
        if not (gains := [r.difference for r in self.scored if r.difference is not None]):
            return ""
        first, second = (system.title for system in self.systems[:2])
        wins, losses = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
        return (
            f"{second} minus {first}: {estimate(gains).text(decimals=1)}, with its 95% interval. "
            f"Better in {wins:,}, worse in {losses:,}, level in {len(gains) - wins - losses:,}."
        )

    def row_at(self, video_id: str, span: Span) -> Row | None:
        place = video_id, span.rounded
        return next(
            (r for r in self.rows if (r.segment.video.id, r.segment.span.rounded) == place), None
        )

    def rank(self, row: Row) -> str:
        if row.difference is None:
            return ""
        better = sum((other.difference or 0) > row.difference for other in self.scored)
        place = f"{better + 1:,} of {len(self.scored):,}"
        return f"Ranks {place} by the difference in CIDEr, {row.difference:+.1f}."


def wishes(works: Sequence[Work], model: Model, handling: Handling) -> Iterator[tuple[Work, Wish]]:
    for work in works:
        if spans := [segment.span for segment in segments_of(work)]:
            yield work, wish(work.video, model, spans, spans, handling)


def table_of(works: Sequence[Work], systems: Sequence[System]) -> Table:
    from dvcapp.scoring.clips import cider_each  # the scorers would slow the window's start

    rows, waiting = [], 0
    for work in works:
        segments = segments_of(work)
        for segment, there in _with_results(work, segments):
            # A model by itself need not have had the same segments before this one.
            context = [each.span for each in segments]
            there = [r for r in there if len(systems) < 2 or r.is_for(segment.span, context)]
            found = [
                next((r for r in there if r.is_of(s.card, s.handling, None)), None) for s in systems
            ]
            if all(found):
                rows.append(Row(segment, tuple(filter(None, found))))
            else:
                waiting += 1
    known = [n for n, row in enumerate(rows) if row.segment.references]
    references = [rows[n].segment.references for n in known]
    columns = [
        cider_each([rows[n].results[k].draft.text for n in known], references)
        for k in range(len(systems))
    ]
    for n, scores in zip(known, zip(*columns, strict=True), strict=False):
        rows[n] = replace(rows[n], scores=tuple(100 * score for score in scores))
    return Table(systems, rows, waiting)


def project_table(works: Sequence[Work], keys: Sequence[str] = ()) -> Table:
    """Take the systems that cover most segments: all, or those with these keys, hashes or names."""
    systems, covered = dict[str, System](), Counter[str]()
    for work in works:
        for _, there in _with_results(work, segments_of(work)):
            own = (System.of(r) for r in there if r.is_of(r.card, r.handling, None))
            here = {system.key: system for system in own}
            systems |= here
            covered.update(here.keys())
    named = [k for k, system in systems.items() if not keys or system.goes_by(keys)]
    named.sort(key=lambda key: (systems[key].title, key))
    most = max((covered[key] for key in named), default=0)
    chosen = [key for key in named if 2 * covered[key] > most]
    few = [systems[key].title for key in named if key not in chosen]
    return replace(table_of(works, [systems[key] for key in chosen]), left_out=few)


def _with_results(
    work: Work, segments: Sequence[Segment]
) -> Iterator[tuple[Segment, list[Result]]]:
    by_span: dict[Span, list[Result]] = {segment.span.rounded: [] for segment in segments}
    for result in results(work.runs):
        by_span.get(result.draft.span.rounded, []).append(result)
    return ((segment, by_span[segment.span.rounded]) for segment in segments)


def mean_alpha(result: Result) -> float | None:
    values = [alpha for layer in result.draft.trace.layers for alpha in layer.alpha]
    return fmean(values) if values else None
