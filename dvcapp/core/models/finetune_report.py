"""What came of learning from corrections: scores on videos that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass

from dvcapp.core.text import pluralize

_SAMPLES = 8


@dataclass(frozen=True)
class CaptionMetrics:
    cider: float  # unscaled
    edits: float  # words to add, remove or replace in a draft, on average


@dataclass(frozen=True)
class CaptionSample:
    reviewed: str
    before: str
    after: str


@dataclass(frozen=True)
class ProposerMetrics:
    """How well proposals fit the finished videos, each judged by what the others taught."""

    videos: int
    reviewed_s: float  # an event's median length, as are the next two
    before_s: float
    after_s: float
    f1_before: float
    f1_after: float

    @property
    def improved(self) -> bool:
        return self.f1_after > self.f1_before


@dataclass(frozen=True)
class FinetuneReport:
    events: int  # learnt from
    held_out_videos: int
    before: CaptionMetrics
    after: CaptionMetrics
    samples: tuple[CaptionSample, ...]  # one for each held-out event
    proposer_metrics: ProposerMetrics | None = None
    uses_audio: bool = False

    @property
    def captions_improved(self) -> bool:
        return self.after.cider > self.before.cider and self.after.edits <= self.before.edits

    @property
    def proposals_improved(self) -> bool:
        return self.proposer_metrics is not None and self.proposer_metrics.improved

    @property
    def improved(self) -> bool:
        return self.captions_improved or self.proposals_improved

    @property
    def conclusion(self) -> str:
        return {
            (True, True): "The new model captions and proposes events better.",
            (True, False): "The new model captions better. Its proposals stay as they are.",
            (False, True): "The new model proposes events better. Its captions stay as they are.",
            (False, False): "The new model is no better, so it was not kept. Review more videos.",
        }[self.captions_improved, self.proposals_improved]

    def to_blocks(self) -> list[str | Sequence[Sequence[str]]]:
        """Return paragraphs and tables."""
        marks, lengths = (self.before, self.after), self.proposer_metrics
        scores = [
            ("", "Before", "After"),
            ("CIDEr", *(f"{100 * each.cider:.1f}" for each in marks)),
            ("Words to edit in a draft", *(f"{each.edits:.1f}" for each in marks)),
        ]
        basis = (
            f"It learnt from {pluralize(self.events, 'event')}{', with their sound' * self.uses_audio}, "
            f"and was scored on {pluralize(len(self.samples), 'other')} "
            f"in {pluralize(self.held_out_videos, 'held-out video')}. "
        )
        if lengths is None:
            basis += "To learn how long events are, it needs two finished videos."
        else:
            basis += (
                f"In {pluralize(lengths.videos, 'finished video')}, "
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
        return [self.conclusion, basis, scores, samples]
