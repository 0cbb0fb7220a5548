"""Times and spans. Every time is in whole microseconds from a video's first displayed frame."""

from dataclasses import dataclass

SECOND_US = 1_000_000


def to_us(seconds: float) -> int:
    return round(seconds * SECOND_US)


def to_seconds(time_us: int) -> float:
    return time_us / SECOND_US


def to_ms(time_us: int) -> int:
    """Round to whole milliseconds, which is the precision of every export."""
    return (time_us + 500) // 1000


def format_timestamp(time_us: int, *, hours: bool = False) -> str:
    """Return a time as `M:SS.mmm`, or with `hours` as `HH:MM:SS.mmm`."""
    total_seconds, milliseconds = divmod(to_ms(time_us), 1000)
    minutes, seconds = divmod(total_seconds, 60)
    if hours:
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}.{milliseconds:03}"
    return f"{minutes}:{seconds:02}.{milliseconds:03}"


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """A half-open interval of time, which includes its start and excludes its end.

    A span may end before it starts, because published datasets contain such spans.
    """

    start_us: int
    end_us: int

    @property
    def length_us(self) -> int:
        return self.end_us - self.start_us

    @property
    def seconds(self) -> tuple[float, float]:
        """The start and the end in seconds, rounded to milliseconds as in exported files."""
        return to_ms(self.start_us) / 1000, to_ms(self.end_us) / 1000

    @property
    def exact_seconds(self) -> tuple[float, float]:
        """The start and the end in seconds, without rounding."""
        return to_seconds(self.start_us), to_seconds(self.end_us)

    @property
    def rounded(self) -> "Span":
        """The span rounded to whole milliseconds, as it would be read back from an export."""
        return Span(to_ms(self.start_us) * 1000, to_ms(self.end_us) * 1000)

    def contains(self, time_us: int) -> bool:
        return self.start_us <= time_us < self.end_us

    def overlap_us(self, other: "Span") -> int:
        """Return the length of the intersection, which is 0 for spans that do not overlap."""
        return max(0, min(self.end_us, other.end_us) - max(self.start_us, other.start_us))

    def iou(self, other: "Span") -> float:
        """Return the temporal intersection over union (tIoU), from 0 to 1."""
        intersection_us = self.overlap_us(other)
        if intersection_us == 0:
            return 0.0
        return intersection_us / (self.length_us + other.length_us - intersection_us)

    def centres(self, count: int) -> list[int]:
        """Divide the span into `count` equal parts, and return the time at the centre of each."""
        return [
            self.start_us + self.length_us * (2 * part + 1) // (2 * count) for part in range(count)
        ]

    def __repr__(self) -> str:
        # Stored ids hash this exact text, so it must not follow a change of the fields.
        return f"Span(start_us={self.start_us!r}, end_us={self.end_us!r})"

    def __str__(self) -> str:
        return f"{format_timestamp(self.start_us)}–{format_timestamp(self.end_us)}"
