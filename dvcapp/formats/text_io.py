"""Reading text and JSON as people really save them."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from dvcapp.core import limits
from dvcapp.core.errors import UserError, error_summary

_DECLARED = re.compile(rb"<\?xml[^>]*encoding=[\"']([\w.-]+)")
_WORD_OF_HIGH_BYTES = re.compile(rb"[\x80-\xff]{3}|\x81|[\x8d\x8f\x90\x9d]|[\xc2\xc3][\x80-\xbf]")
_NOT_ENCODINGS = "idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7"
_NAME_IT = "Save it as UTF-8, or name its encoding, as in --encoding cp1251."


def read_text(
    path: Path, encoding: str | None = None, note: Callable[[str], None] | None = None
) -> str:
    """Return a file's text, with its line ends as they are.

    With `note`, what is not Unicode but looks Western is read as Windows-1252, and `note` is told.
    """
    data = _read_bytes(path)
    if data.startswith(b"SQLite format 3"):
        raise UserError(path, "it is a project", "Add its work with `dvcapp merge`.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise UserError(path, "it is a workbook or an archive", "Save it as CSV, or unpack it.")
    declared = _DECLARED.match(data)
    chosen = encoding or (declared[1].decode() if declared else json.detect_encoding(data))
    if not encoding and declared and chosen.lower().startswith("utf"):
        chosen = "utf-8"  # or the declaration would not have been legible as ASCII
    try:
        if codecs.lookup(chosen).name in _NOT_ENCODINGS:
            raise LookupError(chosen)
        text = data.decode(chosen)  # unlike `codecs.decode`, this unpacks no zlib
    except LookupError as error:
        raise UserError(path, f'the encoding "{chosen}" is unknown', _NAME_IT) from error
    except UnicodeError as error:
        at = getattr(error, "start", 0)
        line = data.count(b"\n", 0, at) + 1
        if encoding or chosen != "utf-8" or note is None or _WORD_OF_HIGH_BYTES.search(data):
            raise UserError(path, f"line {line} is not {chosen} text", _NAME_IT) from error
        text = data.decode("cp1252")
        sample = " ".join(text[max(0, at - 12) : at + 12].split())
        note(
            f"It is not UTF-8, so it was read as Windows-1252. Line {line} has "
            f'"{sample}"; if that is wrong, name the encoding with --encoding.'
        )
    if "\0" in text:
        raise UserError(path, "it is not a text file", "Choose a file of annotations.")
    if not (text := text.lstrip("\ufeff").rstrip("\x1a")).strip():
        raise UserError(path, "the file is empty", "Choose another file.")
    return text


def _read_bytes(path: Path) -> bytes:
    """A pipe or a device has no size to go by, so the reading itself is bounded too."""
    most, data = limits.MAX_ANNOTATION_BYTES, bytearray()
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            while max(size, len(data)) <= most and (block := file.read(1 << 20)):
                data += block
    except OSError as error:
        cause = f"it cannot be read ({error_summary(error)})"
        raise UserError(path, cause, "Check its name and folder.") from error
    if max(size, len(data)) > most:
        cause = f"it is over {most // 10**6} MB, which is the limit for a file of annotations"
        raise UserError(path, cause, "Split it into several files.")
    return bytes(data)


def nesting_error(path: Path) -> UserError:
    cause = f"it is nested over {limits.MAX_NESTING_DEPTH} levels deep, which is the limit"
    return UserError(path, cause, "Export it again, with only its annotations.")


def parse_json(text: str, path: Path) -> Any:
    """Raises `ValueError` for bad JSON, and `UserError` for a repeated key or deep nesting."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries = dict(pairs)
        if len(entries) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise UserError(path, f'the key "{key}" appears twice', "Join the two entries.")
        return entries

    try:
        value = json.loads(text, object_pairs_hook=unique, strict=False)
    except RecursionError as error:
        raise nesting_error(path) from error
    if (
        text.count("[") + text.count("{") > limits.MAX_NESTING_DEPTH
        and _depth(value) > limits.MAX_NESTING_DEPTH
    ):
        raise nesting_error(path)
    return value


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, (list, dict))]:
        depth += 1
        level = [*chain.from_iterable(v.values() if isinstance(v, dict) else v for v in level)]
    return depth


def invalid_json_error(path: Path, error: Exception) -> UserError:
    cause = f"it is not valid JSON ({error_summary(error)})"
    return UserError(path, cause, "Mend it at that place, or export it again.")


def read_json(path: Path) -> Any:
    """Parse a JSON file in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    try:
        return parse_json(read_text(path), path)
    except ValueError as error:
        raise invalid_json_error(path, error) from error
