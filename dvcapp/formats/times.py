"""Parse times as people write them: seconds, clock times and timecodes, as numbers or as text."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from dvcapp.core.time import to_us

# "mm:ss" and "hh:mm" say how to read clock times. With any other unit, 1:10 is 70 seconds.
TimeUnit = Literal["s", "ms", "us", "min", "frames", "mm:ss", "hh:mm"]
MAX_FRAME_RATE = 10_000
MAX_TIME_LENGTH = 100  # characters
_MAX_SECONDS = 10**9
_MAX_NUMBER = 1e15  # in any unit; a larger integer may not even convert to a float
_SECONDS_PER_UNIT = {"s": 1.0, "ms": 0.001, "us": 1e-6, "min": 60.0, "mm:ss": 1.0, "hh:mm": 3600.0}
_WHOLE_UNITS = ("ms", "us", "frames")  # nobody writes three decimals of these
_CLOCK_TIME = re.compile(r"(?:(\d{1,6}):)?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")  # [H:]M:S.fff
_TIME_OF_DAY = re.compile(r"(1[0-2]|0?\d)(:\d\d:\d\d(?:[.,]\d+)?) ?([AP])M", re.IGNORECASE)
# pandas and Python put days before a duration, and spreadsheets put their first date before it.
_DAYS_BEFORE_CLOCK = re.compile(
    r"(?:(\d{1,4}) days?,? |(?:1899-12-3[01]|1900-01-0[01]|1970-01-01)[ T])(?=\d+:\d\d:)"
)
_TIMECODE = re.compile(r"(\d{1,6})[:;](\d\d)[:;](\d\d)([:;])(\d{2,3})")  # ";" drops frames
_MAX_TWO_DIGIT_RATE = 100  # up to this rate, three digits after the seconds cannot count frames
_NTSC_RATIO = 1000 / 1001
_NTSC_TOLERANCE = 0.01  # frames per second, so that 23.98 counts as 24000/1001
_DROP_FRAME_RATE = 30  # only this rate and its multiples have timecodes that drop frames
_NUMBER_WITH_UNIT = re.compile(r"(.*?\d) ?(ms|msec|s|sec|secs|seconds?)", re.IGNORECASE)
_AMOUNT = r"(\d+(?:[.,]\d+)?) ?"
_PRIME = "['’\u2032]"
# Such as 1m5s, "1 h 2 min", 1'05" and ISO 8601's PT1M5S.
_SPELLED_DURATION = re.compile(
    rf"(?:P(?:0D)?T)?(?:{_AMOUNT}(?:h|hrs?|hours?) ?)?"
    rf"(?:{_AMOUNT}(?:m|mins?|minutes?|{_PRIME}) ?)?"
    rf"(?:{_AMOUNT}(?:s|secs?|seconds?|[\"”]|{_PRIME}{{2}}|(?<=(?:m|{_PRIME})\d\d)$) ?)?"
    rf"(?:{_AMOUNT}ms)?",
    re.IGNORECASE,
)
_SPELLED_SECONDS = (3600, 60, 1, 0.001)  # for each group of that pattern
# In the order in which they are tried, since the later ones also occur within a time.
_RANGE_SEPARATORS = (
    re.compile(r"--?>|=>|[→–—~〜]|\.\.+| to | bis ", re.IGNORECASE),
    re.compile(r"(?<=\S) *[-−]+"),
    re.compile(";"),
    re.compile(r", |,(?=[^,]*[.:])"),
)
_QUOTED = re.compile(r"""(['"])(.*)\1""")
_TRAILING_UNIT = re.compile(r"[\d.,]+( ?[a-z]+)", re.IGNORECASE)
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
        if timecode := _TIMECODE.fullmatch(text):
            return self._timecode_seconds(timecode)
        if ":" in text:
            return _clock_seconds(text, unit)
        if unit in ("mm:ss", "hh:mm") and not written_unit and re.fullmatch(r"\d+[.,]\d+", text):
            raise AmbiguousTimeError(
                f'"{text}" is not written as {unit}, and could be a decimal number',
                "Write it with a colon, or give its unit with --time-unit.",
            )
        if _AMBIGUOUS_NUMBER.fullmatch(text):
            mark = self._resolve_decimal_mark(text, written_unit or unit)
        elif possible := _possible_decimal_marks(text):
            mark = possible[0]
        else:
            return _spelled_seconds(_normalize(value))
        number = float(text.replace(_THOUSANDS_MARK[mark], "").replace(mark, "."))
        return self._to_seconds(number, written_unit or unit)

    def _timecode_seconds(self, timecode: re.Match[str]) -> float:
        """Convert H:MM:SS:FF, which labels frames and so runs slow at NTSC's rates."""
        hours, minutes, seconds, separator, frames = timecode.groups()
        total_minutes = int(hours) * 60 + int(minutes)
        whole_seconds = total_minutes * 60 + int(seconds)
        if len(frames) == 3 and (self.frame_rate or 0) <= _MAX_TWO_DIGIT_RATE:
            return whole_seconds + int(frames) / 1000  # a colon before milliseconds
        frame_rate = self._require_frame_rate()
        nominal_rate = math.ceil(frame_rate)
        drops_frames = separator == ";"
        if int(frames) >= nominal_rate or (drops_frames and nominal_rate % _DROP_FRAME_RATE):
            raise AmbiguousTimeError(
                f'"{timecode[0]}" is not a timecode at {frame_rate:g} frames per second',
                "Use --frame-rate to give the rate of the timeline.",
            )
        ntsc_rate = nominal_rate * _NTSC_RATIO
        is_ntsc = frame_rate != nominal_rate and abs(frame_rate - ntsc_rate) < _NTSC_TOLERANCE
        if not is_ntsc and not drops_frames:
            return whole_seconds + int(frames) / frame_rate
        frame_number = whole_seconds * nominal_rate + int(frames)
        if drops_frames:  # two numbers at 29.97, in each minute but every tenth
            dropped_per_minute = 2 * nominal_rate // _DROP_FRAME_RATE
            frame_number -= dropped_per_minute * (total_minutes - total_minutes // 10)
        return frame_number / ntsc_rate

    def _resolve_decimal_mark(self, text: str, unit: TimeUnit) -> str:
        """Choose the decimal mark of a number such as 1,234 from the file's other times.

        In seconds, a point is decimal unless all the others have decimal commas. In milliseconds
        or frames, either mark groups thousands unless others have it as their decimal mark.
        """
        written_mark = "." if "." in text else ","
        if unit in _WHOLE_UNITS and written_mark not in self.decimal_marks:
            return _THOUSANDS_MARK[written_mark]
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
        return number / self._require_frame_rate()

    def _require_frame_rate(self) -> float:
        if self.frame_rate is None:
            raise AmbiguousTimeError(
                "its times count frames, and it gives no frame rate",
                "Use --frame-rate to give the rate that the annotation tool was set to. "
                "Label Studio's default is 24.",
            )
        return self.frame_rate


def split_range(value: object) -> list[object] | None:
    """Return the two times of a list, or of text such as "[1.5, 3]" or "0:01 - 0:04"."""
    if isinstance(value, list):
        return value if len(value) == 2 else None
    if not isinstance(value, str) or len(value.strip()) > 2 * MAX_TIME_LENGTH:
        return None
    text = unicodedata.normalize("NFKC", value).strip()
    inner = text.strip("[]() ")
    splits = [separator.split(inner) for separator in _RANGE_SEPARATORS]
    if inner != text:
        splits.append(inner.split(","))  # without brackets, 5,10 could be one number
    parts = next((parts for parts in splits if len(parts) == 2), None)
    if parts is None:
        return None
    start, end = (_QUOTED.sub(r"\2", part.strip()) for part in parts)
    unit = _TRAILING_UNIT.fullmatch(end)
    if unit and re.fullmatch(r"[\d.,]+", start):
        start += unit[1]  # as in "1-2 min"
    return [start, end]


def is_time(value: object) -> bool:
    """Return whether a value is a time, in whichever unit."""
    try:
        TimeParser().parse_us(value, "us")
    except ValueError as error:
        return isinstance(error, AmbiguousTimeError)
    return True


def holds_time(value: object) -> bool:
    """Return whether a value is a time or a range of times."""
    return is_time(value) or all(map(is_time, split_range(value) or [None]))


def is_timecode(text: str) -> bool:
    return _TIMECODE.fullmatch(text.strip()) is not None


def has_written_unit(text: str) -> bool:
    return not math.isnan(_spelled_seconds(_normalize(text)))


def parse_frame_rate(value: object) -> float | None:
    """Return a rate such as 25, "29,97" or "30000/1001", or None if the value is not one."""
    numerator, _, denominator = str(value).replace(",", ".").partition("/")
    try:
        frame_rate = float(numerator) / float(denominator or 1)
    except (ValueError, ZeroDivisionError):
        return None
    return frame_rate if 0 < frame_rate <= MAX_FRAME_RATE else None


def _clock_seconds(text: str, unit: TimeUnit) -> float:
    """Return the seconds of a clock time, or NaN if the text is not one."""
    days = 0
    if prefix := _DAYS_BEFORE_CLOCK.match(text):
        days = int(prefix[1] or 0)
        text = text[prefix.end() :]
    if time_of_day := _TIME_OF_DAY.fullmatch(text):
        hour = int(time_of_day[1]) % 12 + (12 if time_of_day[3].upper() == "P" else 0)
        text = f"{hour}{time_of_day[2]}"
    clock_time = _CLOCK_TIME.fullmatch(text)
    if clock_time is None:
        return math.nan
    hours, minutes, seconds = clock_time.groups()
    total_minutes = (days * 24 + int(hours or 0)) * 60 + int(minutes)
    if unit == "mm:ss" and hours is not None and seconds == "00":
        return total_minutes  # a spreadsheet took M:S for H:M
    total = total_minutes * 60 + float(seconds.replace(",", "."))
    if unit == "hh:mm" and hours is None:
        return total * 60
    return total


def _spelled_seconds(text: str) -> float:
    """Return the seconds of a duration such as 1m5s, or NaN if the text is not one."""
    match = _SPELLED_DURATION.fullmatch(text)
    if match is None or not any(match.groups()):
        return math.nan
    amounts = (float(amount.replace(",", ".")) for amount in match.groups("0"))
    return sum(amount * seconds for amount, seconds in zip(amounts, _SPELLED_SECONDS, strict=True))


def _possible_decimal_marks(text: str) -> list[str]:
    return [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(text)]


def _normalize(value: str) -> str:
    """Return a time in plain characters, or "" if it is too long to be one."""
    if len(value.strip()) > MAX_TIME_LENGTH:
        return ""
    text = unicodedata.normalize("NFKC", value).strip()
    text = text.removeprefix("'")  # a spreadsheet's marker for a number that is kept as text
    return _THOUSANDS_SPACE.sub("", text.replace("−", "-"))


def _split_unit(value: str) -> tuple[str, TimeUnit | None]:
    """Normalise the characters of a time, and separate it from a unit that follows it."""
    text = _normalize(value)
    match = _NUMBER_WITH_UNIT.fullmatch(text)
    if match is None:
        return text, None
    return match[1], "ms" if match[2].lower().startswith("m") else "s"
