"""Work on a long list in parts: in batches, or only where an edit has changed it."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, islice
from typing import TypeVar

_T = TypeVar("_T")


def batched(items: Iterable[_T], size: int) -> Iterator[list[_T]]:
    """Yield lists of `size` items, and then the rest. `itertools` has this from Python 3.12 on."""
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def changed_slices(old: Sequence[object], new: Sequence[object]) -> tuple[slice, slice]:
    """Return a slice of each list, outside which they hold the very same objects."""
    shorter = min(len(old), len(new))
    start = _first_difference(old, new, default=shorter)
    same_at_end = _first_difference(reversed(old), reversed(new), default=shorter)
    same_at_end = min(same_at_end, shorter - start)
    return slice(start, len(old) - same_at_end), slice(start, len(new) - same_at_end)


def _first_difference(first: Iterable[object], second: Iterable[object], default: int) -> int:
    return next(compress(count(), map(operator.is_not, first, second)), default)
