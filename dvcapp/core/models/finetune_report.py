"""The results of fine-tuning on corrections, measured on held-out videos."""

from collections.abc import Sequence
from dataclasses import dataclass

from dvcapp.core.text import pluralize

_MAX_SAMPLES_SHOWN = 8


@dataclass(frozen=True)
class CaptionMetrics:
    """The quality of a model's captions. Each field is stored by name in checkpoints."""

    cider: float  # not multiplied by 100
    edits: float  # the mean word edit distance from a draft to its nearest reference


@dataclass(frozen=True)
class CaptionSample:
    """The reviewed caption of a held-out event, and the model's before and after fine-tuning."""

    reviewed: str
    before: str
    after: str


@dataclass(frozen=True)
class ProposerMetrics:
    """How well proposals match the events of the finished videos, before and after tuning.

    Each video is scored with settings that were tuned on the other videos.
    """

    videos: int
    reviewed_s: float  # the median length of a reviewed event
    before_s: float  # the median length of a proposal before tuning
    after_s: float  # the same after tuning
    f1_before: float
    f1_after: float

    @property
    def improved(self) -> bool:
        return self.f1_after > self.f1_before


@dataclass(frozen=True)
class FinetuneReport:
    """A comparison of a model before and after fine-tuning."""

    events: int  # the number of training events
    held_out_videos: int
    before: CaptionMetrics
    after: CaptionMetrics
    samples: tuple[CaptionSample, ...]  # one for each held-out event
    proposer_metrics: ProposerMetrics | None = None  # None without two finished videos
    uses_audio: bool = False

    @property
    def captions_improved(self) -> bool:
        """Whether CIDEr rose, and the drafts need no more editing than before."""
        return self.after.cider > self.before.cider and self.after.edits <= self.before.edits

    @property
    def proposals_improved(self) -> bool:
        return self.proposer_metrics is not None and self.proposer_metrics.improved

    @property
    def improved(self) -> bool:
        return self.captions_improved or self.proposals_improved

    @property
    def conclusion(self) -> str:
        """The outcome in one or two sentences for the user."""
        if self.captions_improved and self.proposals_improved:
            return "The new model captions and proposes events better."
        if self.captions_improved:
            return "The new model captions better. Its event proposals are unchanged."
        if self.proposals_improved:
            return "The new model proposes events better. Its captions are unchanged."
        return "The new model is no better, so it was not kept. Review more videos."

    def to_blocks(self) -> list[str | Sequence[Sequence[str]]]:
        """Return the report as paragraphs, and as tables whose first row is the header."""
        return [self.conclusion, self._describe_data(), self._score_table(), self._sample_table()]

    def _describe_data(self) -> str:
        training = pluralize(self.events, "event")
        if self.uses_audio:
            training += " and their sound"
        text = (
            f"It was fine-tuned on {training}, "
            f"and scored on {pluralize(len(self.samples), 'other event')} "
            f"from {pluralize(self.held_out_videos, 'held-out video')}."
        )
        proposer = self.proposer_metrics
        if proposer is None:
            return f"{text} Tuning the length of proposals needs at least two finished videos."
        videos = pluralize(proposer.videos, "finished video")
        return f"{text} In {videos}, the median event lasts {proposer.reviewed_s:.1f} s."

    def _score_table(self) -> list[tuple[str, str, str]]:
        before, after = self.before, self.after
        rows = [
            ("", "Before", "After"),
            ("CIDEr", _format_score(before.cider), _format_score(after.cider)),
            ("Words to edit in a draft", f"{before.edits:.1f}", f"{after.edits:.1f}"),
        ]
        proposer = self.proposer_metrics
        if proposer is not None:
            f1_scores = _format_score(proposer.f1_before), _format_score(proposer.f1_after)
            lengths = f"{proposer.before_s:.1f} s", f"{proposer.after_s:.1f} s"
            rows.append(("F1 of proposals", *f1_scores))
            rows.append(("Median proposal length", *lengths))
        return rows

    def _sample_table(self) -> list[tuple[str, str, str]]:
        """Return a few samples, spread evenly over the held-out events."""
        step = max(1, len(self.samples) // _MAX_SAMPLES_SHOWN)
        shown = self.samples[::step][:_MAX_SAMPLES_SHOWN]
        rows = [(sample.reviewed, sample.before, sample.after) for sample in shown]
        return [("Reviewed", "Before", "After"), *rows]


def _format_score(score: float) -> str:
    return f"{100 * score:.1f}"
