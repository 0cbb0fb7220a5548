"""The rows of a table, kept compressed while the roles of its columns are worked out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from dvcapp.system.packed_list import Pack

ColumnKey = int | str  # an index in a table's row, or a key in a JSON object
_ROWS_PER_BLOCK = 1000


class TableRow(NamedTuple):
    location: int | str  # as `ParseContext.skip` takes it
    values: Mapping[Any, object]  # by `ColumnKey`; a JSON object may lack some of the keys


class TableRows:
    """Rows that can be read many times over, of which only a block is unpacked at a time."""

    def __init__(self, rows: Iterable[TableRow]) -> None:
        self._blocks: list[_Block] = []
        self._last_rows: list[TableRow] = []  # too few for a block
        # Each distinct sequence of keys, in the order in which they first occur.
        self.layouts: dict[tuple[ColumnKey, ...], None] = {}
        self.has_line_numbers = True  # as the locations of all rows
        for row in rows:
            self.has_line_numbers &= isinstance(row.location, int)
            self.layouts[tuple(row.values)] = None
            self._last_rows.append(row)
            if len(self._last_rows) == _ROWS_PER_BLOCK:
                self._blocks.append(_Block(self._last_rows))
                self._last_rows = []

    def __iter__(self) -> Iterator[TableRow]:
        for block in self._blocks:
            yield from block.rows()
        yield from self._last_rows

    def cells(self, key: ColumnKey) -> Iterator[object]:
        """Yield a column's value in each row that has that key, without unpacking the others."""
        for block in self._blocks:
            if key in block.columns:
                yield from block.columns[key]
        yield from (row.values[key] for row in self._last_rows if key in row.values)


class _Block:
    """Consecutive rows, compressed column by column."""

    def __init__(self, rows: list[TableRow]) -> None:
        columns = defaultdict(list)
        for row in rows:
            for key, value in row.values.items():
                columns[key].append(value)
        self.columns = {key: Pack(values) for key, values in columns.items()}
        self._locations_and_keys = Pack([(row.location, tuple(row.values)) for row in rows])

    def rows(self) -> Iterator[TableRow]:
        columns = {key: iter(pack) for key, pack in self.columns.items()}
        for location, keys in self._locations_and_keys:
            yield TableRow(location, {key: next(columns[key]) for key in keys})
