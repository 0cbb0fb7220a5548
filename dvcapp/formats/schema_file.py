"""Schema files, which people type in TOML. JSON with the same keys is read too."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dvcapp.core.annotation.schema import Schema
from dvcapp.core.annotation.schema_data import SchemaError, schema_from_data, schema_to_data
from dvcapp.core.errors import UserError
from dvcapp.formats.toml_io import read_toml

_EXAMPLE_REMEDY = "Correct it. `dvcapp schema --template robot-subtasks` prints an example."


def read_schema_file(path: Path) -> Schema:
    """Return the schema in a file. Raises `UserError` if it cannot be read or breaks a rule."""
    data = read_toml(path, _EXAMPLE_REMEDY)
    try:
        return _without_history(schema_from_data(data))
    except SchemaError as error:
        raise UserError(path, str(error), _EXAMPLE_REMEDY) from error


def schema_file_data(schema: Schema) -> dict[str, Any]:
    """Return the values that a schema's file holds."""
    return schema_to_data(_without_history(schema))


def schema_to_toml(schema: Schema) -> str:
    """Return the text of a schema's file."""
    return "\n".join(_table_lines(schema_file_data(schema), header="")).lstrip("\n") + "\n"


def _without_history(schema: Schema) -> Schema:
    """Leave out the renamed and the removed names, which concern only one project's events."""
    return replace(schema, aliases=(), removed=())


def _table_lines(table: Mapping[str, Any], header: str) -> Iterator[str]:
    nested_keys = [key for key in ("tracks", "fields") if key in table]
    for key, value in table.items():
        if key not in nested_keys:
            yield f"{key} = {_toml_value(value)}"
    for key in nested_keys:
        nested_header = f"{header}.{key}".lstrip(".")
        for nested in table[key]:
            yield f"\n[[{nested_header}]]"
            yield from _table_lines(nested, nested_header)


def _toml_value(value: object) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {_toml_scalar(item)}" for key, item in value.items())
        return f"{{ {pairs} }}"
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return "[\n" + "".join(f"    {_toml_value(item)},\n" for item in value) + "]"
    if isinstance(value, str) and "\n" in value:
        lines = (_toml_scalar(line)[1:-1] for line in value.split("\n"))
        return '"""\n' + "\n".join(lines) + '"""'
    return _toml_scalar(value)


def _toml_scalar(value: object) -> str:
    """Spell a value as JSON does, which TOML also reads once the delete character is escaped."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
