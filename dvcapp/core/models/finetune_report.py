"""What came of learning from corrections: scores on videos that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass

from dvcapp.core.text import counted

_SAMPLES = 8


@dataclass(frozen=True)
class Marks:
    cider: float  # unscaled
    edits: float  # words to add, remove or replace in a draft, on average


@dataclass(frozen=True)
class Sample:
    reviewed: str
    before: str
    after: str


@dataclass(frozen=True)
class Lengths:
    """How well proposals fit the finished videos, each judged by what the others taught."""

    videos: int
    reviewed_s: float  # an event's median length, as are the next two
    before_s: float
    after_s: float
    f1_before: float
    f1_after: float

    @property
    def better(self) -> bool:
        return self.f1_after > self.f1_before


@dataclass(frozen=True)
class Lesson:
    events: int  # learnt from
    held_out_videos: int
    before: Marks
    after: Marks
    samples: tuple[Sample, ...]  # one for each held-out event
    lengths: Lengths | None = None
    hears: bool = False

    @property
    def captions_better(self) -> bool:
        return self.after.cider > self.before.cider and self.after.edits <= self.before.edits

    @property
    def proposals_better(self) -> bool:
        return self.lengths is not None and self.lengths.better

    @property
    def better(self) -> bool:
        return self.captions_better or self.proposals_better

    @property
    def verdict(self) -> str:
        return {
            (True, True): "The new model captions and proposes events better.",
            (True, False): "The new model captions better. Its proposals stay as they are.",
            (False, True): "The new model proposes events better. Its captions stay as they are.",
            (False, False): "The new model is no better, so it was not kept. Review more videos.",
        }[self.captions_better, self.proposals_better]

    def report(self) -> list[str | Sequence[Sequence[str]]]:
        """Return paragraphs and tables."""
        marks, lengths = (self.before, self.after), self.lengths
        scores = [
            ("", "Before", "After"),
            ("CIDEr", *(f"{100 * each.cider:.1f}" for each in marks)),
            ("Words to edit in a draft", *(f"{each.edits:.1f}" for each in marks)),
        ]
        basis = (
            f"It learnt from {counted(self.events, 'event')}{', with their sound' * self.hears}, "
            f"and was scored on {counted(len(self.samples), 'other')} "
            f"in {counted(self.held_out_videos, 'held-out video')}. "
        )
        if lengths is None:
            basis += "To learn how long events are, it needs two finished videos."
        else:
            basis += (
                f"In {counted(lengths.videos, 'finished video')}, "
                f"the median event lasts {lengths.reviewed_s:.1f} s."
            )
            scores += [
                (
                    "F1 of proposals",
                    f"{100 * lengths.f1_before:.1f}",
                    f"{100 * lengths.f1_after:.1f}",
                ),
                ("Median proposal", f"{lengths.before_s:.1f} s", f"{lengths.after_s:.1f} s"),
            ]
        spread = self.samples[:: max(1, len(self.samples) // _SAMPLES)][:_SAMPLES]
        samples = [("Reviewed", "Before", "After"), *(tuple(vars(s).values()) for s in spread)]
        return [self.verdict, basis, scores, samples]
