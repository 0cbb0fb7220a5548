"""Pairing two people's events by their time. Row numbers say nothing: people count differently."""

from collections.abc import Iterator, Sequence

from dvcapp.core.time import Span

MIN_MATCH_IOU = 0.5
_INSIDE = 0.8  # of a part's length
MatchGroup = tuple[tuple[int, ...], tuple[int, ...]]  # places in the first list, and in the second


def match_pairs(first: Sequence[Span], second: Sequence[Span]) -> list[tuple[int, int]]:
    """Return one-to-one partners, taking the closest first."""
    return [(a, b) for (a,), (b,) in _greedily(list(_singles(first, second)))]


def match_groups(first: Sequence[Span], second: Sequence[Span]) -> list[MatchGroup]:
    """Like `match_pairs`, but where several events together fit one better, they go with it."""
    mirrored = ((fit, (parts, whole)) for fit, (whole, parts) in _splits(second, first))
    return _greedily([*_singles(first, second), *_splits(first, second), *mirrored])


def _singles(first: Sequence[Span], second: Sequence[Span]) -> Iterator[tuple[float, MatchGroup]]:
    for a, one in enumerate(first):
        for b, other in enumerate(second):
            if (fit := 1.0 if one == other else one.iou(other)) >= MIN_MATCH_IOU:
                yield fit, ((a,), (b,))


def _splits(wholes: Sequence[Span], pieces: Sequence[Span]) -> Iterator[tuple[float, MatchGroup]]:
    longest_first = sorted(range(len(pieces)), key=lambda n: -pieces[n].length_us)
    for a, whole in enumerate(wholes):
        parts: list[int] = []
        for n in longest_first:
            piece = pieces[n]
            apart = all(
                piece.overlap_us(pieces[p]) <= (1 - _INSIDE) * piece.length_us for p in parts
            )
            if apart and 0 < _INSIDE * piece.length_us <= piece.overlap_us(whole):
                parts.append(n)
        if len(parts) > 1:
            covered_us = sum(pieces[n].overlap_us(whole) for n in parts)
            beyond_us = sum(pieces[n].length_us for n in parts) - covered_us
            # Just under 1 at best, so that a single event with the very same span comes first.
            fit = 0.99 * min(covered_us, whole.length_us) / (whole.length_us + beyond_us)
            if fit >= MIN_MATCH_IOU:
                yield fit, ((a,), tuple(sorted(parts)))


def _greedily(candidates: list[tuple[float, MatchGroup]]) -> list[MatchGroup]:
    taken: tuple[set[int], set[int]] = set(), set()
    chosen = []
    for _, (left, right) in sorted(candidates, key=lambda candidate: -candidate[0]):
        if taken[0].isdisjoint(left) and taken[1].isdisjoint(right):
            taken[0].update(left)
            taken[1].update(right)
            chosen.append((left, right))
    return chosen
