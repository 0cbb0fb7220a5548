"""Times as people write them: seconds, clock times and timecodes, as numbers or as text."""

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
_SECONDS_IN = {"s": 1.0, "ms": 0.001, "min": 60.0}
_CLOCK = re.compile(r"(?:(\d{1,6}):)?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")
_TIMECODE = re.compile(r"(\d{1,6}):(\d\d):(\d\d):(\d\d)")
_WITH_UNIT = re.compile(r"(.*?\d) ?(ms|s|sec|secs|seconds)", re.IGNORECASE)
_SPACED = re.compile(r"(?<=\d)[ \xa0\u202f'’](?=\d{3}(?!\d))")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\{other}\d{{3}})+)(?:\{mark}\d*)?|\{mark}\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


class AmbiguousTimeError(ValueError):
    """A value has two readings, so that no other value of its file can be trusted either."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.remedy = remedy


@dataclass(frozen=True)
class TimeParser:
    """How one file writes its times."""

    decimal_marks: frozenset[str] = frozenset()  # the decimal marks that it is known to use
    frame_rate: float | None = None

    @classmethod
    def from_samples(cls, values: Iterable[object], frame_rate: float | None = None) -> Self:
        """Learn the decimal mark from those values that can be read in one way only."""
        marks = set[str]()
        for text in {_bare(value)[0] for value in values if isinstance(value, str)}:
            fits = [mark for mark, number in _NUMBERS.items() if number.fullmatch(text)]
            marks.update(fits if len(fits) == 1 else ())
        return cls(frozenset(marks), frame_rate)

    def parse_us(self, value: object, unit: TimeUnit = "s") -> int:
        """Raises `ValueError` for what is no time, and `AmbiguousTimeError`."""
        seconds = math.nan
        if isinstance(value, str):
            seconds = self._from_text(value, unit)
        elif isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e15:
            seconds = self._scaled(value, unit)
        if not abs(seconds) < _MAX_SECONDS:
            raise ValueError(f"{json.dumps(value, ensure_ascii=False)[:40]} is not a time")
        return to_us(seconds)

    def _from_text(self, value: str, unit: TimeUnit) -> float:
        text, own_unit = _bare(value)
        if clock := _CLOCK.fullmatch(text):
            hours, minutes, rest = clock.groups("0")
            return int(hours) * 3600 + int(minutes) * 60 + float(rest.replace(",", "."))
        if code := _TIMECODE.fullmatch(text):
            hour, minute, second, frames = map(int, code.groups())
            return hour * 3600 + minute * 60 + second + self._scaled(frames, "frames")
        fits = [mark for mark, number in _NUMBERS.items() if number.fullmatch(text)]
        mark = self._decimal_mark(text) if _EITHER.fullmatch(text) else next(iter(fits), None)
        if mark is None:
            return math.nan
        number = float(text.replace("," if mark == "." else ".", "").replace(",", "."))
        return self._scaled(number, own_unit or unit)

    def _decimal_mark(self, text: str) -> str:
        """Decide on the like of 1,234. A point is decimal unless the file's others are commas."""
        if "." in text and self.decimal_marks != {","}:
            return "."
        if "," in text and len(self.decimal_marks) == 1:
            return min(self.decimal_marks)
        which = "comma" if "," in text else "point"
        cause = f'the {which} in "{text}" could mark decimals or thousands'
        raise AmbiguousTimeError(
            cause, "Write times with a decimal point, and no mark for thousands."
        )

    def _scaled(self, number: float, unit: TimeUnit) -> float:
        if unit != "frames":
            return number * _SECONDS_IN[unit]
        if self.frame_rate is None:
            remedy = (
                "Give the rate that its tool was set to, with --frame-rate. Label Studio's "
                "default is 24."
            )
            raise AmbiguousTimeError("its times count frames, and it gives no frame rate", remedy)
        return number / self.frame_rate


def _bare(value: str) -> tuple[str, TimeUnit | None]:
    if len(value.strip()) > MAX_TIME_LENGTH:
        return "", None
    text = _SPACED.sub(
        "", unicodedata.normalize("NFKC", value).strip().removeprefix("'").replace("−", "-")
    )
    if found := _WITH_UNIT.fullmatch(text):
        return found[1], "ms" if found[2].lower() == "ms" else "s"
    return text, None
