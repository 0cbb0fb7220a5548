"""A table before its columns have roles, and the account of how they were read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import Any, NamedTuple

from dvcapp.core.errors import UserError
from dvcapp.formats.tables.storage import ColumnKey, TableRows
from dvcapp.formats.times import TimeUnit

_MAX_LISTED_NAMES = 20
_MAX_NAME_LENGTH = 40


@dataclass(frozen=True)
class RawTable:
    names: Mapping[Any, str]  # of each column, by `ColumnKey`
    rows: TableRows
    sheet: str = ""  # its name, if the file has other tables too
    unit: TimeUnit | None = None  # of its times, if the format defines one
    has_merged_cells: bool = False  # whether an empty cell can stand for the one above it

    def values_of(self, column: "MappedColumn") -> Iterator[object]:
        """Yield the values of a column that are not blank."""
        return filterfalse(is_blank, self.rows.cells(column.key))


@dataclass(frozen=True)
class MappedColumn:
    """A column that can fill a role."""

    key: ColumnKey
    name: str
    unit: TimeUnit | None = None  # of a time column, if its name gives one
    tier: int = 0  # names in one tier fit the role equally well, and tier 0 fits best


# The columns that can fill each role, best first. A row uses the first one that it has.
ColumnsByRole = dict[str, list[MappedColumn]]


class ColumnUse(NamedTuple):
    role: str
    name: str
    unit: str  # in words, and empty unless the column holds times


@dataclass(frozen=True)
class ColumnReport:
    """Which column of a table was read as what."""

    names: tuple[str, ...]
    uses: tuple[ColumnUse, ...]
    sheet: str = ""
    fields: tuple[str, ...] = ()  # the columns that were read as fields
    offered: tuple[str, ...] = ()  # the columns that have values, and could be read as fields too

    def lines(self) -> Iterator[str]:
        parts = []
        for role, name, unit in self.uses:
            part = f"{role} from {quote_names([name])}"
            parts.append(f"{part} ({unit})" if unit else part)
        if self.fields:
            parts.append(f"fields from {quote_names(self.fields)}")
        subject = f'Columns of the sheet "{self.sheet}"' if self.sheet else "Columns"
        yield f"{subject}: {', '.join(parts)}."
        used = {use.name for use in self.uses} | set(self.fields)
        if unused := [name for name in self.names if name not in used]:
            yield f"Not used: {quote_names(unused)}."


class ColumnError(UserError):
    """A table cannot be read until the user says more about its columns."""

    def __init__(self, subject: str | Path, cause: str, remedy: str, names: Sequence[str] = ()):
        super().__init__(subject, cause, remedy)
        self.names = tuple(names)  # of the columns to choose among


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def quote_names(names: Sequence[str]) -> str:
    """List the names of columns, sheets or tiers for a message."""
    quoted = [f'"{name[:_MAX_NAME_LENGTH]}"' for name in names[:_MAX_LISTED_NAMES]]
    if len(names) > _MAX_LISTED_NAMES:
        quoted.append(f"and {len(names) - _MAX_LISTED_NAMES:,} more")
    return ", ".join(quoted)
