"""The agreement of a whole team, and of each member with the others."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from dvcapp.core.annotation.fields import Field, FieldType, fields_key
from dvcapp.core.annotation.records import EventStatus, Fields
from dvcapp.core.annotation.schema import Track
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.quality.acceptance import draft_fate
from dvcapp.core.quality.adjudication import AdjudicationItem, find_cases
from dvcapp.core.quality.agreement import Agreement
from dvcapp.core.quality.voting import DEFAULT_TOLERANCE_US, find_majority, versions_agree

MEMBERS_EXPLANATION = (
    "For each annotator, With the majority is the share of their cases with three or more votes "
    "and a majority in which their version agrees with it. The other measures are means over the "
    "pairs that they are in."
)

_MIN_VOTERS_TO_OUTVOTE = 3
_ALPHA_SCALE = "Krippendorff's alpha is 1 for full agreement, and 0 for what chance would give."


@dataclass(frozen=True)
class MemberAgreement:
    """One annotator's agreement with the rest of the team."""

    name: str
    cases: int  # that they share with someone
    with_majority: float | None
    best_iou: float | None
    word_f1: float | None


@dataclass(frozen=True)
class TeamAgreement:
    """A team's agreement on one track, over the videos that two or more have worked on.

    A mean is None if there was nothing to average. The field names are the keys of
    `dvcapp agreement --team --json`.
    """

    track: str
    videos: int
    cases: int  # on which two or more have an opinion; the next three add up to this
    all_agree: int
    majority: int
    no_majority: int
    draft_alpha: float | None  # Krippendorff's, on accepting, editing or rejecting a draft
    best_iou: float | None  # these three are means over all pairs of annotators
    boundary_gap: float | None
    word_f1: float | None
    field_alphas: dict[str, float | None]  # Krippendorff's, for choices and yes/no
    members: tuple[MemberAgreement, ...]


def team_agreement(
    videos: Sequence[VideoAnnotations], pairs: Sequence[Agreement]
) -> list[TeamAgreement]:
    """Return the team's agreement on each track. `pairs` come from `pairwise_agreement`."""
    shared = [each for each in videos if len(each.independent_annotators) > 1]
    cases_by_track = defaultdict(list)
    for annotations in shared:
        for case in find_cases(annotations):
            if len(case.events_by_annotator) > 1:
                cases_by_track[case.events[0].track].append(case)
    return [
        _measure_track(
            shared[0].schema.track(track),
            len(shared),
            cases_by_track[track],
            [pair for pair in pairs if pair.track == track],
        )
        for track in sorted({pair.track for pair in pairs} | cases_by_track.keys())
    ]


def krippendorff_alpha(units: Iterable[Sequence[Hashable]]) -> float | None:
    """Return Krippendorff's alpha for nominal values, given each unit's values by all its raters.

    It is None if the units with two or more values do not hold two different ones between them.
    """
    totals: Counter[Hashable] = Counter()
    observed = 0.0  # this and `expected` are disagreements, times the number of values
    for values in units:
        if len(values) > 1:
            counts = Counter(values)
            totals += counts
            observed += _unequal_pairs(counts) / (len(values) - 1)
    if len(totals) < 2:
        return None
    expected = _unequal_pairs(totals) / (totals.total() - 1)
    return 1 - observed / expected


def explain_team_agreement(team: TeamAgreement) -> list[tuple[str, str, str]]:
    """Return a table row for each measure: its name, its value and what it means."""

    def share(count: int) -> str:
        return f"{count:,} ({count / team.cases:.1%})" if team.cases else "0"

    rows = [
        ("Shared videos", f"{team.videos:,}", "The videos that two or more have worked on."),
        ("Cases", f"{team.cases:,}", "The events on which two or more have an opinion."),
        (
            "All agree",
            share(team.all_agree),
            "The same words and fields, with boundaries within half a second. This includes "
            "drafts that everyone accepted.",
        ),
        ("A majority agrees", share(team.majority), "Not all agree, but a vote would settle it."),
        ("No majority", share(team.no_majority), "These need a lead's choice."),
        (
            "Decisions on drafts: alpha",
            _format(team.draft_alpha, ".3f"),
            f"On whether a draft is accepted, edited or rejected. {_ALPHA_SCALE}",
        ),
        (
            "Boundaries: best tIoU",
            _format(team.best_iou, ".3f"),
            "This and the next two are the pairs' measures, weighted by their numbers of events.",
        ),
        ("Boundaries: gap in seconds", _format(team.boundary_gap, ".2f"), ""),
        ("Wording: word F1", _format(team.word_f1, ".3f"), ""),
    ]
    for name, alpha in team.field_alphas.items():
        meaning = f"Over the values that people gave, unless all kept the model's. {_ALPHA_SCALE}"
        rows.append((f"Field {name}: alpha", _format(alpha, ".3f"), meaning))
    if team.track:
        rows.insert(
            0, ("Track", team.track, "The measures below concern only this track's events.")
        )
    return rows


def member_table(team: TeamAgreement) -> list[tuple[str, ...]]:
    """Return a header, and a row for each annotator."""
    rows: list[tuple[str, ...]] = [
        ("Annotator", "Cases", "With the majority", "Best tIoU", "Word F1")
    ]
    for member in team.members:
        means = _format(member.best_iou, ".3f"), _format(member.word_f1, ".3f")
        rows.append(
            (member.name, f"{member.cases:,}", _format(member.with_majority, ".1%"), *means)
        )
    return rows


def _measure_track(
    track: Track, video_count: int, cases: Sequence[AdjudicationItem], pairs: Sequence[Agreement]
) -> TeamAgreement:
    outcomes: Counter[str] = Counter()
    case_counts: Counter[str] = Counter()
    votes: dict[str, list[bool]] = defaultdict(list)  # whether each was with the majority
    for case in cases:
        case_counts.update(case.events_by_annotator.keys())
        winner = find_majority(case, DEFAULT_TOLERANCE_US)
        if winner is None:
            outcomes["no_majority"] += 1
            continue
        agrees = {
            name: versions_agree(case.candidates_of(name), winner, DEFAULT_TOLERANCE_US)
            for name in case.events_by_annotator
        }
        outcomes["all_agree" if all(agrees.values()) else "majority"] += 1
        if len(agrees) >= _MIN_VOTERS_TO_OUTVOTE:
            for name, is_with_majority in agrees.items():
                votes[name].append(is_with_majority)

    members = []
    for name in sorted({name for pair in pairs for name in pair.names}):
        own = [pair for pair in pairs if name in pair.names]
        with_majority = _weighted_mean((float(vote), 1) for vote in votes[name])
        members.append(
            MemberAgreement(name, case_counts[name], with_majority, _best_iou(own), _word_f1(own))
        )
    return TeamAgreement(
        track=track.name,
        videos=video_count,
        cases=len(cases),
        all_agree=outcomes["all_agree"],
        majority=outcomes["majority"],
        no_majority=outcomes["no_majority"],
        draft_alpha=krippendorff_alpha(unit for case in cases for unit in _draft_decisions(case)),
        best_iou=_best_iou(pairs),
        boundary_gap=_weighted_mean((pair.boundary_gap, pair.matched) for pair in pairs),
        word_f1=_word_f1(pairs),
        field_alphas={
            field.name: krippendorff_alpha(_field_values(case, field) for case in cases)
            for field in track.fields
            if field.has_choices or field.type is FieldType.YES_NO
        },
        members=tuple(members),
    )


def _draft_decisions(case: AdjudicationItem) -> Iterator[list[EventStatus]]:
    """Yield, for each of a case's drafts, what those who decided on it made of it."""
    for draft in case.drafts:
        by_annotator = (
            [
                event
                for event in events
                if event.draft and draft.id in (event.draft.id, *event.origins)
            ]
            for events in case.events_by_annotator.values()
        )
        yield [draft_fate(events) for events in by_annotator if events]


def _field_values(case: AdjudicationItem, field: Field) -> list[str]:
    """Return the values of those who have one event in the case, unless all are the model's."""

    def key(fields: Fields) -> str:
        return fields_key({field.name: fields[field.name]})

    versions = map(case.candidates_of, case.events_by_annotator)
    events = [version[0] for version in versions if len(version) == 1]
    values = [key(event.fields) for event in events if field.name in event.fields]
    drafted = {key(draft.fields) for draft in case.drafts if field.name in draft.fields}
    return [] if drafted.issuperset(values) else values


def _unequal_pairs(counts: Counter[Hashable]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())


def _best_iou(pairs: Sequence[Agreement]) -> float | None:
    return _weighted_mean(
        side for pair in pairs for side in zip(pair.best_iou, pair.events, strict=True)
    )


def _word_f1(pairs: Sequence[Agreement]) -> float | None:
    return _weighted_mean((pair.word_f1, pair.matched) for pair in pairs)


def _weighted_mean(values: Iterable[tuple[float | None, int]]) -> float | None:
    known = [(value, weight) for value, weight in values if value is not None]
    total_weight = sum(weight for _, weight in known)
    return sum(value * weight for value, weight in known) / total_weight if total_weight else None


def _format(value: float | None, format_spec: str) -> str:
    return "–" if value is None else format(value, format_spec)
