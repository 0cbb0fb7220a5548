"""The one clock: integer microseconds from a video's first displayed frame."""

from dataclasses import dataclass

SECOND_US = 1_000_000


def to_us(seconds: float) -> int:
    return round(seconds * SECOND_US)


def to_seconds(time_us: int) -> float:
    return time_us / SECOND_US


def to_ms(time_us: int) -> int:
    """Round to whole milliseconds, the precision of every export."""
    return (time_us + 500) // 1000


def format_timestamp(time_us: int, *, hours: bool = False) -> str:
    """Return `M:SS.mmm`, or `HH:MM:SS.mmm` with `hours`."""
    seconds, ms = divmod(to_ms(time_us), 1000)
    minutes, seconds = divmod(seconds, 60)
    head = f"{minutes // 60:02}:{minutes % 60:02}" if hours else str(minutes)
    return f"{head}:{seconds:02}.{ms:03}"


@dataclass(frozen=True, order=True)
class Span:
    """A half-open stretch of time. Published datasets hold reversed ones, so none is refused."""

    start_us: int
    end_us: int

    @property
    def length_us(self) -> int:
        return self.end_us - self.start_us

    @property
    def seconds(self) -> tuple[float, float]:
        """Start and end as files hold them: seconds, to the millisecond."""
        return to_ms(self.start_us) / 1000, to_ms(self.end_us) / 1000

    @property
    def exact_seconds(self) -> tuple[float, float]:
        return to_seconds(self.start_us), to_seconds(self.end_us)

    @property
    def rounded(self) -> "Span":
        """To whole milliseconds, as it would come back from an export."""
        return Span(to_ms(self.start_us) * 1000, to_ms(self.end_us) * 1000)

    def contains(self, time_us: int) -> bool:
        return self.start_us <= time_us < self.end_us

    def overlap_us(self, other: "Span") -> int:
        return max(0, min(self.end_us, other.end_us) - max(self.start_us, other.start_us))

    def iou(self, other: "Span") -> float:
        """Return the overlap as a share of the time that the two cover together."""
        shared_us = self.overlap_us(other)
        return shared_us and shared_us / (self.length_us + other.length_us - shared_us)

    def centres(self, count: int) -> list[int]:
        """Return the middles of `count` equal parts."""
        return [self.start_us + self.length_us * (2 * n + 1) // (2 * count) for n in range(count)]

    def __repr__(self) -> str:
        # Stored ids hash this exact text, so it must not follow a change of the fields.
        return f"Span(start_us={self.start_us!r}, end_us={self.end_us!r})"

    def __str__(self) -> str:
        return f"{format_timestamp(self.start_us)}–{format_timestamp(self.end_us)}"
