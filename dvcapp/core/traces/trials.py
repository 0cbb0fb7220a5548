"""Passes that a researcher asks for, and finding those that a project already has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dvcapp.core.annotation.records import Draft, Run
from dvcapp.core.models.model_info import ModelInfo
from dvcapp.core.time import Span

MODALITIES = {"sound": "audio", "picture": "visual"}  # what people call each modality


@dataclass(frozen=True, order=True)
class InferenceOptions:
    """How a model is run, other than on what."""

    off: tuple[str, ...] = ()  # layers whose PAM passes X on unchanged
    mute: tuple[str, ...] = ()  # senses whose features are set to zero
    beams: int = 0  # 0 for the model's own

    def __str__(self) -> str:
        off = [f"PAM off in {', '.join(self.off)}"] * bool(self.off)
        return ", ".join([*off, *(f"{sense} muted" for sense in self.mute)])


@dataclass(frozen=True)
class Trial:
    spans: tuple[Span, ...]  # to be captioned
    context: tuple[Span, ...] = ()  # the video's other segments; MART first reads those before
    options: InferenceOptions = InferenceOptions()
    text: str | None = None  # forced, in place of decoding
    tokens: tuple[str, ...] = ()  # as this very model wrote that text, if it did

    @property
    def all_spans(self) -> tuple[Span, ...]:
        return tuple(sorted({*self.spans, *self.context}))

    def to_provenance(self) -> dict[str, object]:
        context = [(span.start_us, span.end_us) for span in self.all_spans]
        return {"context": context, "text": self.text, **vars(self.options)}


@dataclass(frozen=True)
class TracedDraft:
    """A draft, with how it came about."""

    run: Run
    draft: Draft

    @cached_property
    def model_info(self) -> ModelInfo:
        return ModelInfo.from_run(self.run)

    @property
    def _trial(self) -> Mapping[str, Any]:
        trial = self.run.provenance.get("trial")
        return trial if isinstance(trial, dict) else {}

    @property
    def options(self) -> InferenceOptions:
        off, mute = (tuple(self._trial.get(key, ())) for key in ("off", "mute"))
        return InferenceOptions(off, mute, self._trial.get("beams") or self.model_info.beams)

    @property
    def forced_text(self) -> str | None:
        text: str | None = self._trial.get("text")
        return text

    @property
    def context(self) -> tuple[Span, ...]:
        if self.run.is_trial:
            return tuple(Span(*pair) for pair in self._trial["context"])
        return (self.draft.span,) if self.run.suggests else tuple(d.span for d in self.run.drafts)

    @property
    def title(self) -> str:
        how = str(self.options), "forced" * (self.forced_text is not None)
        return ", ".join(filter(None, (self.run.model, *how)))

    def matches_model(self, card: ModelInfo, handling: InferenceOptions, text: str | None) -> bool:
        own = self.options
        if (self.model_info.key, own.off, own.mute) != (card.key, handling.off, handling.mute):
            return False
        if text is not None:
            return text == self.forced_text
        suggested = self.run.suggests and not self.run.is_trial
        return (
            not suggested
            and self.forced_text is None
            and own.beams == (handling.beams or card.beams)
        )

    def matches_span(self, span: Span, context: Sequence[Span]) -> bool:
        def before(spans: Sequence[Span]) -> list[Span]:
            return sorted({each.rounded for each in spans if each.rounded < span.rounded})

        if self.draft.span.rounded != span.rounded:
            return False
        return not self.model_info.has_memory or before(self.context) == before(context)


def traced_drafts(runs: Sequence[Run]) -> Iterator[TracedDraft]:
    """Yield the newest first."""
    return (TracedDraft(run, draft) for run in reversed(runs) for draft in run.drafts)


def find_trial_result(
    runs: Sequence[Run], card: ModelInfo, trial: Trial, span: Span
) -> TracedDraft | None:
    """Return what a trial would give for one of its spans, if that is there already."""
    return next(
        (
            result
            for result in traced_drafts(runs)
            if result.matches_span(span, trial.all_spans)
            and result.matches_model(card, trial.options, trial.text)
        ),
        None,
    )


def find_traced_draft(runs: Sequence[Run], draft_id: str) -> TracedDraft | None:
    return next((result for result in traced_drafts(runs) if result.draft.id == draft_id), None)
