"""The values of events' fields as files hold them: in JSON, and in the cells of a table."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress

from dvcapp.core.annotation.fields import normalize_label
from dvcapp.core.annotation.records import Fields, FieldValue
from dvcapp.formats.values import replace_surrogates

FIELD_COLUMN_PREFIX = "fields."  # as pandas and `datasets` name a flattened column

_JSON_STARTS = tuple('"[-0123456789')


def fields_to_json(fields: Fields) -> dict[str, object]:
    return {
        name: list(value) if isinstance(value, tuple) else value for name, value in fields.items()
    }


def fields_from_json(values: Mapping[str, object]) -> dict[str, FieldValue]:
    """Return the fields in a JSON object, without those that have no name or no value."""
    fields = {}
    for key, item in values.items():
        name, value = clean_name(key), value_from_json(item)
        if name and value is not None:
            fields[name] = value
    return fields


def value_from_json(value: object) -> FieldValue | None:
    """Return a JSON value as a field holds it. One that no type of field fits becomes its text."""
    if isinstance(value, str):
        return replace_surrogates(value) if value.strip() else None
    if (
        value is None
        or value in ([], {})
        or (isinstance(value, float) and not math.isfinite(value))
    ):
        return None
    if isinstance(value, int | float):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return tuple(replace_surrogates(item) for item in value)
    return replace_surrogates(json.dumps(value, ensure_ascii=False))


def clean_name(name: str) -> str:
    """Return the name of a track or a field as a schema has it."""
    return normalize_label(replace_surrogates(name))


def value_to_cell(value: FieldValue) -> str:
    """Return the text of a cell, from which `value_from_cell` gets the value and its type back.

    Text is written as it is, unless it would be read as another type. The rest is JSON.
    """
    if isinstance(value, str) and value_from_cell(value) == value:
        return value
    return json.dumps(value, ensure_ascii=False)


def value_from_cell(cell: object) -> FieldValue | None:
    if not isinstance(cell, str):
        return value_from_json(cell)
    if cell in ("true", "false", "TRUE", "FALSE", "True", "False"):  # Excel's and pandas's too
        return cell.lower() == "true"
    if cell.startswith(_JSON_STARTS):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(cell)
            # Text such as "1.10" or a quotation is not what `value_to_cell` writes, so it stays.
            is_quotation = isinstance(parsed, str) and value_from_cell(parsed) == parsed
            is_exact = isinstance(parsed, list | str) or json.dumps(parsed) == cell
            if is_exact and not is_quotation:
                return value_from_json(parsed)
    return value_from_json(cell)
