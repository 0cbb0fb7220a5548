"""Inter-annotator agreement on the values of fields: Cohen's κ for choices and for yes/no."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

from dvcapp.core.annotation.fields import Field, FieldType, chosen_names
from dvcapp.core.annotation.records import Event, FieldValue
from dvcapp.core.annotation.schema import Track

_CATEGORICAL_TYPES = FieldType.CHOICE, FieldType.CHOICES, FieldType.YES_NO


@dataclass(frozen=True)
class FieldAgreement:
    """Two annotators' agreement on one field. The names are keys of `dvcapp agreement --json`."""

    field: str
    type: str
    pairs: int  # the matched events in which both have a value, and not both the model's
    same: float | None  # the share of those pairs with equal values
    kappa: float | None  # None for numbers and text, and where it is undefined


def measure_fields(track: Track, matches: Sequence[tuple[Event, Event]]) -> list[FieldAgreement]:
    """Return the agreement on each of a track's fields, over pairs of matched events."""
    results = []
    for field in track.fields:
        pairs = [
            (
                _comparable(field, first.fields[field.name]),
                _comparable(field, second.fields[field.name]),
            )
            for first, second in matches
            if _are_independent(first, second, field.name)
        ]
        results.append(
            FieldAgreement(
                field=field.name,
                type=field.type.value,
                pairs=len(pairs),
                same=fmean(first == second for first, second in pairs) if pairs else None,
                kappa=cohen_kappa(pairs) if field.type in _CATEGORICAL_TYPES else None,
            )
        )
    return results


def cohen_kappa(pairs: Sequence[tuple[Hashable, Hashable]]) -> float | None:
    """Return Cohen's κ for two raters' labels, or None if both always gave one and the same."""
    first_counts = Counter(first for first, _ in pairs)
    second_counts = Counter(second for _, second in pairs)
    # The observed and the expected agreement, and 1, each times the square of the count.
    observed = len(pairs) * sum(first == second for first, second in pairs)
    expected = sum(count * second_counts[label] for label, count in first_counts.items())
    total = len(pairs) ** 2
    if expected == total:
        return None
    return (observed - expected) / (total - expected)


def explain_field_agreement(agreement: FieldAgreement) -> tuple[str, str, str]:
    """Return a table row: the measure's name, its value and what it means."""
    value = "–"
    if agreement.same is not None:
        value = f"{agreement.same:.1%} the same, of {agreement.pairs:,}"
    if agreement.kappa is not None:
        value = f"κ {agreement.kappa:.3f}; {value}"
    meaning = "Over the matched events in which both gave a value, unless both kept the model's."
    if agreement.type in _CATEGORICAL_TYPES:
        meaning += " Cohen's κ is 1 for full agreement, and 0 for what chance would give."
    return f"Field: {agreement.field}", value, meaning


def _are_independent(first: Event, second: Event, name: str) -> bool:
    if name not in first.fields or name not in second.fields:
        return False
    return not (_is_drafted_value(first, name) and _is_drafted_value(second, name))


def _is_drafted_value(event: Event, name: str) -> bool:
    return event.draft is not None and event.draft.fields.get(name) == event.fields[name]


def _comparable(field: Field, value: FieldValue) -> Hashable:
    """Return a value as a category. Several choices count as one set, in whatever order."""
    return frozenset(chosen_names(value)) if field.has_choices else value
