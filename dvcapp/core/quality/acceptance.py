"""Acceptance rates: how often drafts are accepted, edited or rejected, by annotator and model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.text import split_words, word_edit_distance

# In lower case and with underscores, these titles are also the keys of `dvcapp check --json`.
_DRAFT_COLUMNS = "Decided", "Accepted", "Edited", "Rejected", "Words changed"
RATE_COLUMNS = *_DRAFT_COLUMNS, "Written", "Imported"
RATES_EXPLANATION = (
    "Decided is the number of drafts that were reviewed, and Accepted, Edited and Rejected are "
    "shares of it. Words changed compares each kept draft with its final caption: it is the share "
    "of words that were added, removed or replaced, out of the words in the longer of the two. So "
    "0% means that no word was changed, and 100% that every caption was rewritten completely."
)

_DECIDED_STATUSES = EventStatus.ACCEPTED, EventStatus.EDITED, EventStatus.REJECTED


@dataclass
class AcceptanceRates:
    """Running totals of what became of drafts, for one annotator or one model.

    A draft counts once for each annotator who reviewed it, even if they split it.
    """

    counts: Counter[EventStatus] = field(default_factory=Counter)
    # Both are sums over the drafts that were kept. An edit distance never exceeds the length of
    # the longer text, so their ratio is at most 1.
    words: int = 0  # the length of the draft or of its final caption, whichever is longer
    changed_words: int = 0  # the word edit distance between the two

    @property
    def decided(self) -> int:
        """The number of drafts that were accepted, edited or rejected."""
        return sum(self.counts[status] for status in _DECIDED_STATUSES)

    @property
    def values(self) -> dict[str, float | None]:
        """The value of each column. A rate is None if there is nothing to divide by."""
        values = (
            self.decided,
            *(_rate(self.counts[status], self.decided) for status in _DECIDED_STATUSES),
            _rate(self.changed_words, self.words),
            self.counts[EventStatus.WRITTEN],
            self.counts[EventStatus.IMPORTED],
        )
        return dict(zip(RATE_COLUMNS, values, strict=True))

    @property
    def table_row(self) -> list[str]:
        """The text of each column."""
        return [_format_cell(value) for value in self.values.values()]

    def add_draft(self, draft_text: str, events: list[Event]) -> None:
        """Count one reviewed draft, given the events that one annotator made from it."""
        self.counts[draft_fate(events)] += 1
        kept = without_rejected(events)
        if not kept:
            return
        # If the draft was split, the part whose caption stayed nearest to it stands for it.
        distance, caption = min(
            (word_edit_distance(draft_text, event.text), event.text) for event in kept
        )
        self.changed_words += distance
        self.words += max(len(split_words(draft_text)), len(split_words(caption)))


def draft_fate(events: Sequence[Event]) -> EventStatus:
    """Return whether a draft was accepted, edited or rejected, given what one person made of it."""
    kept = without_rejected(events)
    if not kept:
        return EventStatus.REJECTED
    was_split = len(events) > 1
    return EventStatus.EDITED if was_split else kept[0].status


def acceptance_rates(
    videos: Iterable[VideoAnnotations],
) -> tuple[dict[str, AcceptanceRates], dict[str, AcceptanceRates]]:
    """Return the rates by annotator and the rates by model, each sorted by name."""
    by_annotator: dict[str, AcceptanceRates] = defaultdict(AcceptanceRates)
    by_model: dict[str, AcceptanceRates] = defaultdict(AcceptanceRates)
    for annotations in videos:
        model_and_text = {
            draft.id: (run.model, draft.text) for run in annotations.runs for draft in run.drafts
        }
        for annotator in annotations.independent_annotators:
            events_by_draft = defaultdict(list)
            for event in annotations.events_by_annotator[annotator]:
                if event.draft is None and event.is_label:
                    origin = EventStatus.IMPORTED if event.imported else EventStatus.WRITTEN
                    by_annotator[annotator].counts[origin] += 1
                elif event.draft is not None and event.status is not EventStatus.DRAFT:
                    events_by_draft[event.draft.id].append(event)
            for draft_id, events in events_by_draft.items():
                model, draft_text = model_and_text[draft_id]
                by_annotator[annotator].add_draft(draft_text, events)
                by_model[model].add_draft(draft_text, events)
    return dict(sorted(by_annotator.items())), dict(sorted(by_model.items()))


def rate_tables(
    by_annotator: Mapping[str, AcceptanceRates], by_model: Mapping[str, AcceptanceRates]
) -> list[list[tuple[str, ...]]]:
    """Return a table of annotators and a table of models, leaving out one that has no rows."""
    tables = []
    if by_annotator:
        tables.append(_table("Annotator", RATE_COLUMNS, by_annotator))
    if by_model:  # models neither write events nor import them, so they lack those columns
        tables.append(_table("Model", _DRAFT_COLUMNS, by_model))
    return tables


def _table(
    heading: str, columns: tuple[str, ...], rates_by_name: Mapping[str, AcceptanceRates]
) -> list[tuple[str, ...]]:
    rows = [(name, *rates.table_row[: len(columns)]) for name, rates in rates_by_name.items()]
    return [(heading, *columns), *rows]


def _rate(count: int, total: int) -> float | None:
    return count / total if total else None


def _format_cell(value: float | None) -> str:
    if value is None:
        return "–"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.0%}"
