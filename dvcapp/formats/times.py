"""Parse times as people write them: seconds, clock times and timecodes, as numbers or as text."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from dvcapp.core.time import to_us

TimeUnit = Literal["s", "ms", "min", "frames"]
MAX_TIME_LENGTH = 100  # characters
_MAX_SECONDS = 10**9
_MAX_NUMBER = 1e15  # in any unit; a larger integer may not even convert to a float
_SECONDS_PER_UNIT = {"s": 1.0, "ms": 0.001, "min": 60.0}
_CLOCK_TIME = re.compile(r"(?:(\d{1,6}):)?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")  # [H:]M:S.fff
_TIMECODE = re.compile(r"(\d{1,6}):(\d\d):(\d\d):(\d\d)")  # H:MM:SS:frames
_NUMBER_WITH_UNIT = re.compile(r"(.*?\d) ?(ms|s|sec|secs|seconds)", re.IGNORECASE)
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[ \xa0\u202f'’](?=\d{3}(?!\d))")
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # such as 1,234 or 1.234
_THOUSANDS_MARK = {".": ",", ",": "."}  # for each decimal mark


def _number_pattern(decimal_mark: str) -> re.Pattern[str]:
    decimal = re.escape(decimal_mark)
    thousands = re.escape(_THOUSANDS_MARK[decimal_mark])
    integer = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{integer}(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][+-]?\d+)?")


_NUMBER_PATTERNS = {mark: _number_pattern(mark) for mark in _THOUSANDS_MARK}


class AmbiguousTimeError(ValueError):
    """A time can be read in two ways, so no other time in its file can be trusted either."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.remedy = remedy


@dataclass(frozen=True)
class TimeParser:
    """Converts the times of one file to microseconds."""

    decimal_marks: frozenset[str] = frozenset()  # those that the file is known to use
    frame_rate: float | None = None

    @classmethod
    def from_samples(cls, values: Iterable[object], frame_rate: float | None = None) -> Self:
        """Infer the decimal mark from those values that can be read in only one way."""
        texts = {_split_unit(value)[0] for value in values if isinstance(value, str)}
        marks: set[str] = set()
        for text in texts:
            possible = _possible_decimal_marks(text)
            if len(possible) == 1:
                marks.update(possible)
        return cls(frozenset(marks), frame_rate)

    def parse_us(self, value: object, unit: TimeUnit = "s") -> int:
        """Return a time in microseconds. A unit written in the text overrides `unit`.

        Raises `ValueError` if the value is not a time, and `AmbiguousTimeError` if it could be two.
        """
        seconds = math.nan
        if isinstance(value, str):
            seconds = self._parse_text(value, unit)
        elif (
            isinstance(value, int | float)
            and not isinstance(value, bool)
            and abs(value) < _MAX_NUMBER
        ):
            seconds = self._to_seconds(value, unit)
        if math.isnan(seconds) or abs(seconds) >= _MAX_SECONDS:
            raise ValueError(f"{json.dumps(value, ensure_ascii=False)[:40]} is not a time")
        return to_us(seconds)

    def _parse_text(self, value: str, unit: TimeUnit) -> float:
        """Return seconds, or NaN if the text is not a time."""
        text, written_unit = _split_unit(value)
        if clock_time := _CLOCK_TIME.fullmatch(text):
            hours, minutes, seconds = clock_time.groups("0")
            return int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))
        if timecode := _TIMECODE.fullmatch(text):
            hours, minutes, seconds, frames = timecode.groups()
            whole_seconds = int(hours) * 3600 + int(minutes) * 60 + int(seconds)
            return whole_seconds + self._to_seconds(int(frames), "frames")
        if _AMBIGUOUS_NUMBER.fullmatch(text):
            mark = self._resolve_decimal_mark(text)
        elif possible := _possible_decimal_marks(text):
            mark = possible[0]
        else:
            return math.nan
        number = float(text.replace(_THOUSANDS_MARK[mark], "").replace(mark, "."))
        return self._to_seconds(number, written_unit or unit)

    def _resolve_decimal_mark(self, text: str) -> str:
        """Choose the decimal mark of a number such as 1,234 from the file's other times.

        A point is decimal unless all the others have decimal commas.
        """
        if "." in text and self.decimal_marks != {","}:
            return "."
        if "," in text and len(self.decimal_marks) == 1:
            [mark] = self.decimal_marks
            return mark
        mark_name = "comma" if "," in text else "point"
        raise AmbiguousTimeError(
            f'the {mark_name} in "{text}" could mark decimals or thousands',
            "Write times with a decimal point and no thousands separator.",
        )

    def _to_seconds(self, number: float, unit: TimeUnit) -> float:
        if unit != "frames":
            return number * _SECONDS_PER_UNIT[unit]
        if self.frame_rate is None:
            raise AmbiguousTimeError(
                "its times count frames, and it gives no frame rate",
                "Use --frame-rate to give the rate that the annotation tool was set to. "
                "Label Studio's default is 24.",
            )
        return number / self.frame_rate


def _possible_decimal_marks(text: str) -> list[str]:
    return [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(text)]


def _split_unit(value: str) -> tuple[str, TimeUnit | None]:
    """Normalise the characters of a time, and separate it from a unit that follows it."""
    if len(value.strip()) > MAX_TIME_LENGTH:
        return "", None
    text = unicodedata.normalize("NFKC", value).strip()
    text = text.removeprefix("'")  # a spreadsheet's marker for a number that is kept as text
    text = _THOUSANDS_SPACE.sub("", text.replace("−", "-"))
    match = _NUMBER_WITH_UNIT.fullmatch(text)
    if match is None:
        return text, None
    return match[1], "ms" if match[2].lower() == "ms" else "s"
