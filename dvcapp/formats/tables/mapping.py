"""Give roles to a table's columns, from their names and from what the user chose."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from dvcapp.core.errors import UserError
from dvcapp.formats.context import ParseContext
from dvcapp.formats.tables.names import ROLES, match_name, normalize_name, unit_in_name
from dvcapp.formats.tables.storage import ColumnKey
from dvcapp.formats.tables.table import ColumnError, ColumnsByRole, MappedColumn

# Choosing a column for a role rules out the other ways of giving the same time.
_RULED_OUT_BY = {"span": ("start", "end"), "duration": ("end",), "start": ("span",)}


def parse_column_choices(texts: Iterable[str]) -> dict[str, str]:
    """Parse texts of the form ROLE=COLUMN. An empty COLUMN says that none has the role."""
    choices = {}
    for text in texts:
        role, equals, name = text.partition("=")
        role = role.strip().lower().replace("-", "_")
        if not equals or role not in ROLES:
            remedy = f"Write it like start=Begin. The roles are {', '.join(ROLES)}."
            raise UserError(f'"{text}"', "it is not a role and a column", remedy)
        choices[role] = name.strip()
    return choices


def find_column(names: Mapping[Any, str], wanted: str) -> ColumnKey | None:
    """Return the key of the column with this name or, in a table, this number from 1."""
    for simplify in (str.strip, normalize_name):
        for key, name in names.items():
            if simplify(wanted) and simplify(name) == simplify(wanted):
                return key  # type: ignore[no-any-return]
    return next((key for key in names if isinstance(key, int) and str(key + 1) == wanted), None)


def match_columns(names: Mapping[Any, str], choices: Mapping[str, str]) -> ColumnsByRole:
    """Return the columns that can fill each role. A chosen column that is absent fills none."""
    columns: ColumnsByRole = defaultdict(list)
    for role, wanted in choices.items():
        key = find_column(names, wanted)
        if key is not None:
            name = names[key]
            columns[role].append(MappedColumn(key, name, unit_in_name(name)))
    taken = {column.key for chosen in columns.values() for column in chosen}
    closed = {*choices, *(other for role in columns for other in _RULED_OUT_BY.get(role, ()))}
    matches = [
        (match, key)
        for key, name in names.items()
        if key not in taken and (match := match_name(name)) and match.role not in closed
    ]
    for match, key in sorted(matches, key=lambda pair: (pair[0].tier, pair[0].position)):
        columns[match.role].append(MappedColumn(key, names[key], match.unit, match.tier))
    return dict(columns)


def missing_roles(roles: Collection[str], *, spans_only: bool = False) -> list[str]:
    """Return the names of what an event needs and these roles do not give."""
    missing = []
    if "span" not in roles:
        if "start" not in roles:
            missing.append("start")
        has_start_and_duration = "start" in roles and "duration" in roles
        if "end" not in roles and not has_start_and_duration:
            missing.append("end")
    if "caption" not in roles and "fields" not in roles and not spans_only:
        missing.append("caption")
    return missing


def absent_choices(names: Mapping[Any, str], choices: Mapping[str, str]) -> list[str]:
    """Return the columns that the user chose and the table does not have."""
    return [name for name in choices.values() if name and find_column(names, name) is None]


def column_error(
    context: ParseContext, names: Mapping[Any, str], cause: str, remedy: str
) -> ColumnError:
    return ColumnError(context.path, cause, remedy, list(names.values()))
