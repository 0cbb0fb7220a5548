"""Coerce values from a parsed file, which can have any type, to the type that a reader expects."""

import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")


def as_text(value: object, description: str = "the caption") -> str:
    """Return a string or a number as text. Raises `ValueError` for anything else.

    Numbers are accepted because spreadsheets and scripts turn the text "7" into one.
    """
    if value is None:
        raise ValueError(f"{description} is missing")
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"{description} is not text")
    return replace_surrogates(str(value))


def replace_surrogates(text: str) -> str:
    """Replace unpaired surrogates, which JSON can spell but UTF-8 cannot store."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def as_list(value: object) -> list[Any]:
    """Return the value if it is a list, and otherwise an empty list."""
    return value if isinstance(value, list) else []


def as_dict(value: object) -> dict[str, Any]:
    """Return the value if it is a JSON object, and otherwise an empty dict."""
    return value if isinstance(value, dict) else {}


def one_or_many(value: object) -> list[Any]:
    """Return a list as it is, and any other value as a list of one item."""
    return value if isinstance(value, list) else [value]
