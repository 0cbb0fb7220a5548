"""Match two annotators' events by temporal IoU.

Positions in the two lists cannot be used, because annotators mark different numbers of events.
Only spans that overlap are compared, so the time grows with the number of overlaps.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from dvcapp.core.time import Span

MIN_MATCH_IOU = 0.5
MatchGroup = tuple[tuple[int, ...], tuple[int, ...]]  # indices in the first and the second list

_ScoredGroup = tuple[float, MatchGroup]
_MIN_SHARE_INSIDE = 0.8  # of a part's length, which must lie inside the span that it is a part of
_SPLIT_DISCOUNT = 0.99  # so that one event with the same span beats several that add up to it


def match_pairs(first: Sequence[Span], second: Sequence[Span]) -> list[tuple[int, int]]:
    """Return the indices of one-to-one matches, chosen greedily from the highest tIoU down."""
    equal = _equal_pairs(first, second)
    candidates = _one_to_one_candidates(first, second, taken=equal)
    groups = _choose_greedily(equal, candidates)
    return [(first_indices[0], second_indices[0]) for first_indices, second_indices in groups]


def match_groups(first: Sequence[Span], second: Sequence[Span]) -> list[MatchGroup]:
    """Match spans as `match_pairs` does, but also let one span match several that divide it."""
    equal = _equal_pairs(first, second)
    candidates = _one_to_one_candidates(first, second, taken=equal)
    for score, whole, parts in _one_to_many_candidates(first, equal.keys(), second):
        candidates.append((score, ((whole,), parts)))
    for score, whole, parts in _one_to_many_candidates(second, equal.values(), first):
        candidates.append((score, (parts, (whole,))))
    return _choose_greedily(equal, candidates)


def overlapping_pairs(first: Sequence[Span], second: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """Yield the indices of every two spans that overlap, in no particular order."""
    return _overlaps(first, range(len(first)), second, range(len(second)))


def _overlaps(
    first: Sequence[Span],
    first_indices: Iterable[int],
    second: Sequence[Span],
    second_indices: Iterable[int],
) -> Iterator[tuple[int, int]]:
    """Yield the overlapping pairs among the chosen spans. In each, one starts inside the other."""
    first_order, first_starts_us = _by_start(first, first_indices)
    second_order, second_starts_us = _by_start(second, second_indices)
    for first_index in first_order:
        span = first[first_index]
        begin = bisect_left(second_starts_us, span.start_us)
        stop = bisect_left(second_starts_us, span.end_us, begin)
        for second_index in second_order[begin:stop]:
            yield first_index, second_index
    for second_index in second_order:
        span = second[second_index]
        begin = bisect_right(first_starts_us, span.start_us)  # equal starts were yielded above
        stop = bisect_left(first_starts_us, span.end_us, begin)
        for first_index in first_order[begin:stop]:
            yield first_index, second_index


def _by_start(spans: Sequence[Span], indices: Iterable[int]) -> tuple[list[int], list[int]]:
    """Return the indices of the spans that have a length in start order, and their starts."""
    order = [index for index in indices if spans[index].length_us > 0]
    order.sort(key=lambda index: spans[index].start_us)
    return order, [spans[index].start_us for index in order]


def _indices_except(spans: Sequence[Span], taken: Iterable[int]) -> list[int]:
    excluded = set(taken)
    return [index for index in range(len(spans)) if index not in excluded]


def _equal_pairs(first: Sequence[Span], second: Sequence[Span]) -> dict[int, int]:
    """Pair equal spans, even empty or reversed ones. No other match can score as high."""
    waiting: dict[Span, deque[int]] = defaultdict(deque)
    for second_index, span in enumerate(second):
        waiting[span].append(second_index)
    pairs = {}
    for first_index, span in enumerate(first):
        partners = waiting.get(span)
        if partners:
            pairs[first_index] = partners.popleft()
    return pairs


def _one_to_one_candidates(
    first: Sequence[Span], second: Sequence[Span], taken: dict[int, int]
) -> list[_ScoredGroup]:
    """Return the pairs that could match, in the order of their indices, which breaks ties."""
    first_indices = _indices_except(first, taken.keys())
    second_indices = _indices_except(second, taken.values())
    candidates: list[_ScoredGroup] = []
    for first_index, second_index in _overlaps(first, first_indices, second, second_indices):
        score = first[first_index].iou(second[second_index])
        if score >= MIN_MATCH_IOU:
            candidates.append((score, ((first_index,), (second_index,))))
    candidates.sort(key=lambda candidate: candidate[1])
    return candidates


def _one_to_many_candidates(
    wholes: Sequence[Span], taken_wholes: Iterable[int], pieces: Sequence[Span]
) -> Iterator[tuple[float, int, tuple[int, ...]]]:
    """Yield a score, the index of a whole, and the indices of the pieces that together cover it."""
    whole_indices = _indices_except(wholes, taken_wholes)
    pieces_inside = defaultdict(list)
    for whole_index, piece_index in _overlaps(wholes, whole_indices, pieces, range(len(pieces))):
        piece = pieces[piece_index]
        if piece.overlap_us(wholes[whole_index]) >= _MIN_SHARE_INSIDE * piece.length_us:
            pieces_inside[whole_index].append(piece_index)
    for whole_index, piece_indices in sorted(pieces_inside.items()):
        if len(piece_indices) < 2:
            continue
        parts = _separate_parts(pieces, piece_indices)
        if len(parts) < 2:
            continue
        whole = wholes[whole_index]
        inside_us = sum(pieces[index].overlap_us(whole) for index in parts)
        outside_us = sum(pieces[index].length_us for index in parts) - inside_us
        score = _SPLIT_DISCOUNT * min(inside_us, whole.length_us) / (whole.length_us + outside_us)
        if score >= MIN_MATCH_IOU:
            yield score, whole_index, tuple(sorted(parts))


def _separate_parts(pieces: Sequence[Span], indices: Iterable[int]) -> list[int]:
    """Take pieces from the longest down, skipping any that much overlaps one already taken."""
    parts: list[int] = []  # in start order
    starts_us: list[int] = []
    for index in sorted(indices, key=lambda index: (-pieces[index].length_us, index)):
        piece = pieces[index]
        position = bisect_right(starts_us, piece.start_us)
        # No part contains another or is shorter than this piece, so its neighbours overlap it most.
        neighbours = parts[max(position - 1, 0) : position + 1]
        max_overlap_us = (1 - _MIN_SHARE_INSIDE) * piece.length_us
        if all(piece.overlap_us(pieces[other]) <= max_overlap_us for other in neighbours):
            parts.insert(position, index)
            starts_us.insert(position, piece.start_us)
    return parts


def _choose_greedily(equal: dict[int, int], candidates: list[_ScoredGroup]) -> list[MatchGroup]:
    """Take the equal pairs, and then candidates from the best down that reuse no span."""
    used_first = set(equal.keys())
    used_second = set(equal.values())
    chosen: list[MatchGroup] = [((first,), (second,)) for first, second in equal.items()]
    for _, (first_indices, second_indices) in sorted(candidates, key=lambda item: -item[0]):
        if used_first.isdisjoint(first_indices) and used_second.isdisjoint(second_indices):
            used_first.update(first_indices)
            used_second.update(second_indices)
            chosen.append((first_indices, second_indices))
    return chosen
