"""Decode text and JSON files in the encodings and shapes in which people save them."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dvcapp.core import limits
from dvcapp.core.errors import UserError, error_summary

_SQLITE_MAGIC = b"SQLite format 3"
_ARCHIVE_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")  # zip or xlsx, xls, gzip
_XML_ENCODING = re.compile(rb"<\?xml[^>]*encoding=[\"']([\w.-]+)")
_FORBIDDEN_CODECS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7")
_BYTE_ORDER_MARK = "\ufeff"
_DOS_END_OF_FILE = "\x1a"
_BLOCK_BYTES = 1 << 20
_SAMPLE_RADIUS = 30  # characters quoted on each side of the first one that is not ASCII
_ARCHIVE_REMEDY = "Save it as .xlsx or CSV, or unpack it."
_ENCODING_REMEDY = "Save it as UTF-8, or name its encoding, as in --encoding cp1251."


def read_text(path: Path) -> str:
    """Return the text of a Unicode file. Raises `UserError` for anything else."""
    return decode_text(read_bytes(path), path)


def decode_text(
    data: bytes, path: Path, encoding: str | None = None, warn: Callable[[str], None] | None = None
) -> str:
    """Return the text of a file's bytes, with its line endings unchanged.

    If `warn` is given, the encoding of a file that is not Unicode is guessed, and `warn` is called
    to say so. Raises `UserError` for anything that is not text.
    """
    if data.startswith(_SQLITE_MAGIC):
        raise UserError(path, "it is a project", "Add its work with `dvcapp merge`.")
    if data.startswith(_ARCHIVE_MAGICS):
        raise UserError(path, "it is an archive, or a workbook other than .xlsx", _ARCHIVE_REMEDY)
    text = _decode(data, path, encoding, warn)
    if "\0" in text:
        raise UserError(path, "it is not a text file", "Choose an annotation file.")
    text = text.lstrip(_BYTE_ORDER_MARK).rstrip(_DOS_END_OF_FILE)
    if not text or text.isspace():
        raise UserError(path, "the file is empty", "Choose another file.")
    return text


def read_bytes(path: Path) -> bytes:
    """Read a file up to the size limit. A pipe or device has no size, so the loop checks too."""
    limit = limits.MAX_ANNOTATION_BYTES
    data = bytearray()
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            while max(size, len(data)) <= limit and (block := file.read(_BLOCK_BYTES)):
                data += block
    except OSError as error:
        cause = f"it cannot be read ({error_summary(error)})"
        raise UserError(path, cause, "Check its name and folder.") from error
    if max(size, len(data)) > limit:
        cause = f"it is over {limit // 10**6} MB, which is the limit for an annotation file"
        raise UserError(path, cause, "Split it into several files.")
    return bytes(data)


def _decode(
    data: bytes, path: Path, requested: str | None, warn: Callable[[str], None] | None
) -> str:
    encoding = requested or _detect_encoding(data)
    try:
        if codecs.lookup(encoding).name in _FORBIDDEN_CODECS:
            raise LookupError(encoding)
        return data.decode(encoding)  # unlike `codecs.decode`, this refuses codecs such as zlib
    except LookupError as error:
        raise UserError(path, f'the encoding "{encoding}" is unknown', _ENCODING_REMEDY) from error
    except UnicodeError as error:
        offset = getattr(error, "start", 0)
        line = data.count(b"\n", 0, offset) + 1
        if requested or encoding != "utf-8" or warn is None:
            cause = f"line {line} is not {encoding} text"
            raise UserError(path, cause, _ENCODING_REMEDY) from error
    return _decode_by_guess(data, path, warn)


def _decode_by_guess(data: bytes, path: Path, warn: Callable[[str], None]) -> str:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    guess = chardet.detect(data, encoding_era=era, max_bytes=len(data), prefer_superset=True)
    encoding = guess["encoding"]
    if encoding is None:
        raise UserError(path, "it is not a text file", "Choose an annotation file.")
    text = _decode(data, path, encoding, warn=None)
    offset = next((index for index, letter in enumerate(text) if not letter.isascii()), 0)
    line = text.count("\n", 0, offset) + 1
    start = max(text.rfind("\n", 0, offset) + 1, offset - _SAMPLE_RADIUS)
    sample = " ".join(text[start : offset + _SAMPLE_RADIUS].partition("\n")[0].split())
    warn(
        f"It is not UTF-8, so it was read as {encoding}. Line {line} has "
        f'"{sample}"; if that is wrong, name the encoding with --encoding.'
    )
    return text


def _detect_encoding(data: bytes) -> str:
    declaration = _XML_ENCODING.match(data)
    if declaration is None:
        return json.detect_encoding(data)
    declared = declaration[1].decode()
    if declared.lower().startswith("utf"):
        return "utf-8"  # in UTF-16 or UTF-32, the declaration would not have matched as ASCII
    return declared


def read_json(path: Path) -> Any:
    """Parse a JSON file in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    try:
        return parse_json(read_text(path), path)
    except ValueError as error:
        raise invalid_json_error(path, error) from error


def parse_json(text: str, path: Path) -> Any:
    """Parse JSON text that came from `path`.

    Raises `ValueError` for invalid JSON, and `UserError` for a repeated key or deep nesting.
    """

    def reject_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries = dict(pairs)
        if len(entries) < len(pairs):
            [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise UserError(path, f'the key "{repeated}" appears twice', "Join the two entries.")
        return entries

    try:
        value = json.loads(text, object_pairs_hook=reject_repeated_keys, strict=False)
    except RecursionError as error:
        raise nesting_error(path) from error
    # Counting brackets is cheap, and spares each line of a JSON Lines file the walk.
    bracket_count = text.count("[") + text.count("{")
    if bracket_count > limits.MAX_NESTING_DEPTH and _depth(value) > limits.MAX_NESTING_DEPTH:
        raise nesting_error(path)
    return value


def _depth(root: object) -> int:
    """Return how many levels of lists and objects a JSON value has."""
    depth = 0
    level = [root]
    while containers := [value for value in level if isinstance(value, (list, dict))]:
        depth += 1
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    return depth


def nesting_error(path: Path) -> UserError:
    cause = f"it is nested over {limits.MAX_NESTING_DEPTH} levels deep, which is the limit"
    return UserError(path, cause, "Export it again, with only its annotations.")


def invalid_json_error(path: Path, error: Exception) -> UserError:
    cause = f"it is not valid JSON ({error_summary(error)})"
    return UserError(path, cause, "Correct it at that position, or export it again.")
