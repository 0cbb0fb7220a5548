"""A list that keeps its items compressed, for records that are made once and then only written."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

_T = TypeVar("_T")
_ITEMS_PER_PACK = 1000


class PackedList(Generic[_T]):
    """Items can be added and iterated over. Iterating yields copies, a pack at a time."""

    def __init__(self) -> None:
        self._packs: list[bytes] = []  # these never leave the process, so unpickling them is safe
        self._unpacked: list[_T] = []

    def __bool__(self) -> bool:
        return bool(self._packs or self._unpacked)

    def __iter__(self) -> Iterator[_T]:
        for pack in self._packs:
            yield from pickle.loads(zlib.decompress(pack))
        yield from self._unpacked

    def append(self, item: _T) -> None:
        self._unpacked.append(item)
        if len(self._unpacked) >= _ITEMS_PER_PACK:
            self._packs.append(zlib.compress(pickle.dumps(self._unpacked), level=1))
            self._unpacked = []

    def extend(self, items: Iterable[_T]) -> None:
        for item in items:
            self.append(item)
