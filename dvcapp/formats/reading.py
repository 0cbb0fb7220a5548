"""Reading JSON and times as people really save them."""

import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

from dvcapp.core.errors import UserError, reason
from dvcapp.core.time import to_us

_MAX_SECONDS = 10**9
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")


def read_json(path: Path) -> Any:
    """Parse a JSON file in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries = dict(pairs)
        if len(entries) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise UserError(path, f'the key "{key}" appears twice', "Join the two entries.")
        return entries

    try:
        data = path.read_bytes()
        if not data.strip():
            raise UserError(path, "the file is empty", "Choose another file.")
        return json.loads(data, object_pairs_hook=unique, strict=False)
    except OSError as error:
        cause = f"it cannot be read ({reason(error)})"
        raise UserError(path, cause, "Check its name and folder.") from error
    except UnicodeDecodeError as error:
        cause = f"it is not Unicode text (see byte {error.start})"
        raise UserError(path, cause, "Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        cause = f"it is not valid JSON ({reason(error)})"
        raise UserError(path, cause, "Mend it at that place, or export it again.") from error


def parse_time_us(value: object) -> int:
    """Read seconds, as a number or as text, or a clock time. Raises `ValueError` otherwise."""
    seconds = math.nan
    if isinstance(value, str):
        text = value.strip()
        if clock := _CLOCK.fullmatch(text):
            hours, minutes, rest = clock.groups("0")
            seconds = int(hours) * 3600 + int(minutes) * 60 + float(rest.replace(",", "."))
        elif re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise ValueError(f'the comma in "{text}" could mark decimals or thousands')
        elif re.fullmatch(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?", text):
            seconds = float(text.replace(",", "."))
    elif isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    if not abs(seconds) < _MAX_SECONDS:
        raise ValueError(f"{json.dumps(value)[:40]} is not a time in seconds")
    return to_us(seconds)
