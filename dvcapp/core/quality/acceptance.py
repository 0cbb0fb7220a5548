"""What becomes of drafts, by person and by model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.text import word_edit_distance

RATE_COLUMNS = "Decided", "Accepted", "Edited", "Rejected", "Words changed", "Written", "Imported"


@dataclass
class AcceptanceRates:
    """A draft counts once for each person who decided on it, even if they split it."""

    counts: Counter[EventStatus] = field(default_factory=Counter)
    words: int = 0  # of the drafts that were kept
    changed_words: int = 0

    @property
    def decided(self) -> int:
        return sum(
            self.counts[s] for s in (EventStatus.ACCEPTED, EventStatus.EDITED, EventStatus.REJECTED)
        )

    @property
    def values(self) -> dict[str, float | None]:
        """By column. A share of nothing is None."""
        decided, counts = self.decided, self.counts
        fates = EventStatus.ACCEPTED, EventStatus.EDITED, EventStatus.REJECTED
        shares = (counts[fate] / decided if decided else None for fate in fates)
        changed = self.changed_words / self.words if self.words else None
        found = decided, *shares, changed, counts[EventStatus.WRITTEN], counts[EventStatus.IMPORTED]
        return dict(zip(RATE_COLUMNS, found, strict=True))

    @property
    def table_row(self) -> list[str]:
        return [
            "–" if v is None else f"{v:,}" if isinstance(v, int) else f"{v:.0%}"
            for v in self.values.values()
        ]

    def add_draft(self, text: str, events: list[Event]) -> None:
        """Count one draft by the events that came of it."""
        kept = [event for event in events if event.status is not EventStatus.REJECTED]
        self.counts[
            EventStatus.REJECTED
            if not kept
            else kept[0].status
            if len(events) == 1
            else EventStatus.EDITED
        ] += 1
        if kept:
            self.words += len(text.split())
            self.changed_words += min(word_edit_distance(text, event.text) for event in kept)


def acceptance_rates(
    works: Iterable[VideoAnnotations],
) -> tuple[dict[str, AcceptanceRates], dict[str, AcceptanceRates]]:
    """Return the rates by person, and by model."""
    people, models = (
        defaultdict[str, AcceptanceRates](AcceptanceRates),
        defaultdict[str, AcceptanceRates](AcceptanceRates),
    )
    for work in works:
        sources = {draft.id: (run.model, draft.text) for run in work.runs for draft in run.drafts}
        for name in work.independent_annotators:
            by_draft = defaultdict(list)
            for event in work.events_by_annotator[name]:
                if event.draft is None and event.is_label:
                    people[name].counts[
                        EventStatus.IMPORTED if event.imported else EventStatus.WRITTEN
                    ] += 1
                elif event.draft is not None and event.status is not EventStatus.DRAFT:
                    by_draft[event.draft.id].append(event)
            for key, events in by_draft.items():
                model, text = sources[key]
                for rates in (people[name], models[model]):
                    rates.add_draft(text, events)
    return dict(sorted(people.items())), dict(sorted(models.items()))


def rate_tables(
    people: Mapping[str, AcceptanceRates], models: Mapping[str, AcceptanceRates]
) -> list[list[tuple[str, ...]]]:
    """Return a table for each that has any rows. Models neither write events nor import them."""
    tables = [("Annotator", people, len(RATE_COLUMNS)), ("Model", models, len(RATE_COLUMNS) - 2)]
    return [
        [
            (title, *RATE_COLUMNS[:width]),
            *((name, *each.table_row[:width]) for name, each in found.items()),
        ]
        for title, found, width in tables
        if found
    ]
