"""Find what an edit changed in a long list, so that the work on the rest can be kept."""

import operator
from collections.abc import Iterable, Sequence
from itertools import compress, count


def changed_slices(old: Sequence[object], new: Sequence[object]) -> tuple[slice, slice]:
    """Return a slice of each list, outside which they hold the very same objects."""
    shorter = min(len(old), len(new))
    start = _first_difference(old, new, default=shorter)
    same_at_end = _first_difference(reversed(old), reversed(new), default=shorter)
    same_at_end = min(same_at_end, shorter - start)
    return slice(start, len(old) - same_at_end), slice(start, len(new) - same_at_end)


def _first_difference(first: Iterable[object], second: Iterable[object], default: int) -> int:
    return next(compress(count(), map(operator.is_not, first, second)), default)
