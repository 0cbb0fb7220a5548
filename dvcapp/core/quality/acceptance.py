"""What becomes of drafts, by person and by model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from dvcapp.core.annotation.records import Event, Status
from dvcapp.core.annotation.video_annotations import Work
from dvcapp.core.text import edit_size

COLUMNS = "Decided", "Accepted", "Edited", "Rejected", "Words changed", "Written", "Imported"


@dataclass
class Rates:
    """A draft counts once for each person who decided on it, even if they split it."""

    counts: Counter[Status] = field(default_factory=Counter)
    words: int = 0  # of the drafts that were kept
    changed_words: int = 0

    @property
    def decided(self) -> int:
        return sum(self.counts[s] for s in (Status.ACCEPTED, Status.EDITED, Status.REJECTED))

    @property
    def values(self) -> dict[str, float | None]:
        """By column. A share of nothing is None."""
        decided, counts = self.decided, self.counts
        fates = Status.ACCEPTED, Status.EDITED, Status.REJECTED
        shares = (counts[fate] / decided if decided else None for fate in fates)
        changed = self.changed_words / self.words if self.words else None
        found = decided, *shares, changed, counts[Status.WRITTEN], counts[Status.IMPORTED]
        return dict(zip(COLUMNS, found, strict=True))

    @property
    def cells(self) -> list[str]:
        return [
            "–" if v is None else f"{v:,}" if isinstance(v, int) else f"{v:.0%}"
            for v in self.values.values()
        ]

    def add(self, text: str, events: list[Event]) -> None:
        """Count one draft by the events that came of it."""
        kept = [event for event in events if event.status is not Status.REJECTED]
        self.counts[
            Status.REJECTED if not kept else kept[0].status if len(events) == 1 else Status.EDITED
        ] += 1
        if kept:
            self.words += len(text.split())
            self.changed_words += min(edit_size(text, event.text) for event in kept)


def rates_of(works: Iterable[Work]) -> tuple[dict[str, Rates], dict[str, Rates]]:
    """Return the rates by person, and by model."""
    people, models = defaultdict[str, Rates](Rates), defaultdict[str, Rates](Rates)
    for work in works:
        sources = {draft.id: (run.model, draft.text) for run in work.runs for draft in run.drafts}
        for name in work.people:
            by_draft = defaultdict(list)
            for event in work.lanes[name]:
                if event.draft is None and event.is_label:
                    people[name].counts[Status.IMPORTED if event.imported else Status.WRITTEN] += 1
                elif event.draft is not None and event.status is not Status.DRAFT:
                    by_draft[event.draft.id].append(event)
            for key, events in by_draft.items():
                model, text = sources[key]
                for rates in (people[name], models[model]):
                    rates.add(text, events)
    return dict(sorted(people.items())), dict(sorted(models.items()))


def tabled(people: Mapping[str, Rates], models: Mapping[str, Rates]) -> list[list[tuple[str, ...]]]:
    """Return a table for each that has any rows. Models neither write events nor import them."""
    tables = [("Annotator", people, len(COLUMNS)), ("Model", models, len(COLUMNS) - 2)]
    return [
        [(title, *COLUMNS[:width]), *((name, *each.cells[:width]) for name, each in found.items())]
        for title, found, width in tables
        if found
    ]
