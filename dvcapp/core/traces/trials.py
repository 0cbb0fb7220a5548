"""Passes that a researcher asks for, and finding those that a project already has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dvcapp.core.annotation.records import Draft, Run
from dvcapp.core.models.model_info import Card
from dvcapp.core.time import Span

SENSES = {"sound": "audio", "picture": "visual"}  # what people call each modality


@dataclass(frozen=True, order=True)
class Handling:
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
    handling: Handling = Handling()
    text: str | None = None  # forced, in place of decoding
    tokens: tuple[str, ...] = ()  # as this very model wrote that text, if it did

    @property
    def all_spans(self) -> tuple[Span, ...]:
        return tuple(sorted({*self.spans, *self.context}))

    def record(self) -> dict[str, object]:
        context = [(span.start_us, span.end_us) for span in self.all_spans]
        return {"context": context, "text": self.text, **vars(self.handling)}


@dataclass(frozen=True)
class Result:
    """A draft, with how it came about."""

    run: Run
    draft: Draft

    @cached_property
    def card(self) -> Card:
        return Card.of_run(self.run)

    @property
    def _trial(self) -> Mapping[str, Any]:
        trial = self.run.provenance.get("trial")
        return trial if isinstance(trial, dict) else {}

    @property
    def handling(self) -> Handling:
        off, mute = (tuple(self._trial.get(key, ())) for key in ("off", "mute"))
        return Handling(off, mute, self._trial.get("beams") or self.card.beams)

    @property
    def forced(self) -> str | None:
        text: str | None = self._trial.get("text")
        return text

    @property
    def context(self) -> tuple[Span, ...]:
        if self.run.is_trial:
            return tuple(Span(*pair) for pair in self._trial["context"])
        return (self.draft.span,) if self.run.suggests else tuple(d.span for d in self.run.drafts)

    @property
    def title(self) -> str:
        how = str(self.handling), "forced" * (self.forced is not None)
        return ", ".join(filter(None, (self.run.model, *how)))

    def is_of(self, card: Card, handling: Handling, text: str | None) -> bool:
        own = self.handling
        if (self.card.key, own.off, own.mute) != (card.key, handling.off, handling.mute):
            return False
        if text is not None:
            return text == self.forced
        suggested = self.run.suggests and not self.run.is_trial
        return not suggested and self.forced is None and own.beams == (handling.beams or card.beams)

    def is_for(self, span: Span, context: Sequence[Span]) -> bool:
        def before(spans: Sequence[Span]) -> list[Span]:
            return sorted({each.rounded for each in spans if each.rounded < span.rounded})

        if self.draft.span.rounded != span.rounded:
            return False
        return not self.card.remembers or before(self.context) == before(context)


def results(runs: Sequence[Run]) -> Iterator[Result]:
    """Yield the newest first."""
    return (Result(run, draft) for run in reversed(runs) for draft in run.drafts)


def find(runs: Sequence[Run], card: Card, trial: Trial, span: Span) -> Result | None:
    """Return what a trial would give for one of its spans, if that is there already."""
    return next(
        (
            result
            for result in results(runs)
            if result.is_for(span, trial.all_spans)
            and result.is_of(card, trial.handling, trial.text)
        ),
        None,
    )


def result_of(runs: Sequence[Run], draft_id: str) -> Result | None:
    return next((result for result in results(runs) if result.draft.id == draft_id), None)
