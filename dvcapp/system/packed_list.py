"""Lists that keep their items compressed, for records that are made once and then only read."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

_T = TypeVar("_T")
_ITEMS_PER_PACK = 1000


class Pack(Generic[_T]):
    """A list that is compressed as a whole. Iterating yields copies of its items."""

    def __init__(self, items: list[_T]) -> None:
        self._data = zlib.compress(pickle.dumps(items), level=1)

    def __iter__(self) -> Iterator[_T]:
        # The data never leaves the process, so unpickling it is safe.
        items: list[_T] = pickle.loads(zlib.decompress(self._data))
        return iter(items)


class PackedList(Generic[_T]):
    """Items can be added and iterated over. Iterating yields copies, a pack at a time."""

    def __init__(self, items: Iterable[_T] = ()) -> None:
        self._packs: list[Pack[_T]] = []
        self._unpacked: list[_T] = []
        self.extend(items)

    def __bool__(self) -> bool:
        return bool(self._packs or self._unpacked)

    def __iter__(self) -> Iterator[_T]:
        for pack in self._packs:
            yield from pack
        yield from self._unpacked

    def append(self, item: _T) -> None:
        self._unpacked.append(item)
        if len(self._unpacked) >= _ITEMS_PER_PACK:
            self._packs.append(Pack(self._unpacked))
            self._unpacked = []

    def extend(self, items: Iterable[_T]) -> None:
        for item in items:
            self.append(item)
