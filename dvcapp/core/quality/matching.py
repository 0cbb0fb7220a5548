"""Match two annotators' events by temporal IoU.

Positions in the two lists cannot be used, because annotators mark different numbers of events.
"""

from collections.abc import Iterator, Sequence

from dvcapp.core.time import Span

MIN_MATCH_IOU = 0.5
MatchGroup = tuple[tuple[int, ...], tuple[int, ...]]  # indices in the first and the second list

_ScoredGroup = tuple[float, MatchGroup]
_MIN_SHARE_INSIDE = 0.8  # of a part's length, which must lie inside the span that it is a part of
_SPLIT_DISCOUNT = 0.99  # so that one event with the same span beats several that add up to it


def match_pairs(first: Sequence[Span], second: Sequence[Span]) -> list[tuple[int, int]]:
    """Return the indices of one-to-one matches, chosen greedily from the highest tIoU down."""
    groups = _choose_greedily(list(_one_to_one_candidates(first, second)))
    return [(first_indices[0], second_indices[0]) for first_indices, second_indices in groups]


def match_groups(first: Sequence[Span], second: Sequence[Span]) -> list[MatchGroup]:
    """Match spans as `match_pairs` does, but also let one span match several that divide it."""
    candidates = list(_one_to_one_candidates(first, second))
    for score, whole, parts in _one_to_many_candidates(first, second):
        candidates.append((score, ((whole,), parts)))
    for score, whole, parts in _one_to_many_candidates(second, first):
        candidates.append((score, (parts, (whole,))))
    return _choose_greedily(candidates)


def _one_to_one_candidates(first: Sequence[Span], second: Sequence[Span]) -> Iterator[_ScoredGroup]:
    for first_index, one in enumerate(first):
        for second_index, other in enumerate(second):
            # Equal spans match even if they are empty or reversed, and so have a tIoU of 0.
            score = 1.0 if one == other else one.iou(other)
            if score >= MIN_MATCH_IOU:
                yield score, ((first_index,), (second_index,))


def _one_to_many_candidates(
    wholes: Sequence[Span], pieces: Sequence[Span]
) -> Iterator[tuple[float, int, tuple[int, ...]]]:
    """Yield a score, the index of a whole, and the indices of the pieces that together cover it."""
    longest_first = sorted(enumerate(pieces), key=lambda item: -item[1].length_us)
    for whole_index, whole in enumerate(wholes):
        parts: dict[int, Span] = {}
        for piece_index, piece in longest_first:
            if _lies_inside(piece, whole) and _is_clear_of(piece, list(parts.values())):
                parts[piece_index] = piece
        if len(parts) < 2:
            continue
        inside_us = sum(part.overlap_us(whole) for part in parts.values())
        outside_us = sum(part.length_us for part in parts.values()) - inside_us
        score = _SPLIT_DISCOUNT * min(inside_us, whole.length_us) / (whole.length_us + outside_us)
        if score >= MIN_MATCH_IOU:
            yield score, whole_index, tuple(sorted(parts))


def _lies_inside(piece: Span, whole: Span) -> bool:
    return piece.length_us > 0 and piece.overlap_us(whole) >= _MIN_SHARE_INSIDE * piece.length_us


def _is_clear_of(piece: Span, others: Sequence[Span]) -> bool:
    max_overlap_us = (1 - _MIN_SHARE_INSIDE) * piece.length_us
    return all(piece.overlap_us(other) <= max_overlap_us for other in others)


def _choose_greedily(candidates: list[_ScoredGroup]) -> list[MatchGroup]:
    """Take candidates from the best score down, skipping any that reuses a span."""
    used_first: set[int] = set()
    used_second: set[int] = set()
    chosen = []
    for _, (first_indices, second_indices) in sorted(candidates, key=lambda item: -item[0]):
        if used_first.isdisjoint(first_indices) and used_second.isdisjoint(second_indices):
            used_first.update(first_indices)
            used_second.update(second_indices)
            chosen.append((first_indices, second_indices))
    return chosen
