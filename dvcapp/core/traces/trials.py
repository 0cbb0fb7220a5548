"""Trials, and the search for their results among a project's stored runs.

A trial is an inference pass that a researcher asks for, such as an ablation or a teacher-forced
caption. Its drafts are stored with their traces, and never become events.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from dvcapp.core.annotation.instruction import (
    MAX_FRAMES_PER_EVENT,
    MAX_LANGUAGE_CHARS,
    MAX_PROMPT_CHARS,
)
from dvcapp.core.annotation.prompt_context import INSTRUCTION_FIELDS, SPEECH_MODELS, PromptContext
from dvcapp.core.annotation.records import Draft, Run
from dvcapp.core.models.model_info import MEASURED, MEASURED_LABEL, ModelInfo
from dvcapp.core.time import Span, to_ms

MODALITIES = {"sound": "audio", "picture": "visual"}  # from the user's name to the model's
ALL_LAYERS = ""  # stands for every PAM layer, until the options are resolved for a model


@dataclass(frozen=True)
class InferenceOptions:
    """The interventions and the beam count that a model runs with. Each field is stored by name."""

    off: tuple[str, ...] = ()  # the layers whose PAM passes its input X on unchanged
    mute: tuple[str, ...] = ()  # the keys of `MODALITIES` whose features are set to zero
    beams: int = 0  # 0 for the model's default
    knock_out: tuple[tuple[str, int], ...] = ()  # layers, each with a head whose output is zeroed
    fix_alpha: tuple[tuple[str, float], ...] = ()  # layers, each with the α that its PAM must use
    mask: tuple[Span, ...] = ()  # the times of the video at which the picture is set to zero
    shuffle: int | None = None  # the seed with which each span's frames are shuffled

    @classmethod
    def from_provenance(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            off=tuple(stored.get("off", ())),
            mute=tuple(stored.get("mute", ())),
            beams=stored.get("beams") or 0,
            knock_out=tuple((layer, head) for layer, head in stored.get("knock_out", ())),
            fix_alpha=tuple((layer, alpha) for layer, alpha in stored.get("fix_alpha", ())),
            mask=tuple(Span(start_us, end_us) for start_us, end_us in stored.get("mask", ())),
            shuffle=stored.get("shuffle"),
        )

    def to_provenance(self) -> dict[str, object]:
        return vars(self) | {"mask": [(span.start_us, span.end_us) for span in self.mask]}

    @property
    def interventions(self) -> Self:
        """These options without the beam count."""
        return replace(self, beams=0)

    @property
    def has_intervention(self) -> bool:
        return self.interventions != InferenceOptions()

    def __str__(self) -> str:
        """Describe the interventions. The text is empty if there are none."""
        parts = []
        if self.off:
            parts.append(f"PAM off in {', '.join(self.off)}")
        parts += [f"α fixed at {alpha:g} in {layer}" for layer, alpha in self.fix_alpha]
        for layer, head in self.knock_out:
            name = f"layer {layer}" if layer.isdigit() else layer
            parts.append(f"head {head} of {name} knocked out")
        parts += [f"{modality} muted" for modality in self.mute]
        parts += [f"frames masked in {span}" for span in self.mask]
        if self.shuffle is not None:
            parts.append(f"frames shuffled with seed {self.shuffle}")
        return ", ".join(parts)


@dataclass(frozen=True)
class Trial:
    """A request to caption some spans with given options, or to teacher-force a caption."""

    spans: tuple[Span, ...]  # to be captioned
    context: tuple[Span, ...] = ()  # the video's other segments; MART first reads the earlier ones
    options: InferenceOptions = InferenceOptions()
    text: str | None = None  # the caption to teacher-force instead of decoding one
    tokens: tuple[str, ...] = ()  # the tokens of `text`, if this same model generated it
    drops: tuple[str, ...] = ()  # the keys of `MODALITIES` without which to score each token again
    vectors: bool = False  # whether to keep X, Y and Z

    @property
    def all_spans(self) -> tuple[Span, ...]:
        """The spans to caption and the context together, in start order."""
        return tuple(sorted({*self.spans, *self.context}))

    def audible_part(self, prompt_context: PromptContext) -> PromptContext:
        """Return the prompt context without its transcript, if the sound is muted."""
        if "sound" in self.options.mute:
            return replace(prompt_context, speech="")
        return prompt_context

    def to_provenance(self) -> dict[str, object]:
        """Return what is stored under "trial" in the provenance of the trial's run."""
        context = [(span.start_us, span.end_us) for span in self.all_spans]
        return {
            "context": context,
            "text": self.text,
            "drops": self.drops,
            **self.options.to_provenance(),
        }


@dataclass(frozen=True)
class TracedDraft:
    """A draft together with its run, which records the model and the options that produced it."""

    run: Run
    draft: Draft

    @cached_property
    def model_info(self) -> ModelInfo:
        return ModelInfo.from_run(self.run)

    @cached_property
    def options(self) -> InferenceOptions:
        """The options that were used, with the model's default beam count filled in."""
        options = InferenceOptions.from_provenance(self._trial_provenance)
        return replace(options, beams=options.beams or self.model_info.beams)

    @property
    def has_drops(self) -> bool:
        """Whether the trial scored its tokens again without the picture or the sound."""
        return bool(self._trial_provenance.get("drops"))

    @property
    def forced_text(self) -> str | None:
        """The caption that was teacher-forced, or None if the model decoded its own."""
        text: str | None = self._trial_provenance.get("text")
        return text

    @property
    def context(self) -> tuple[Span, ...]:
        """All the segments that the model was given in the same pass."""
        if self.run.is_trial:
            stored = self._trial_provenance["context"]
            return tuple(Span(start_us, end_us) for start_us, end_us in stored)
        if self.run.suggests:
            return (self.draft.span,)
        return tuple(draft.span for draft in self.run.drafts)

    @property
    def title(self) -> str:
        """The model's name and the options, such as "accurate, sound muted, forced"."""
        parts = [self.run.model, str(self.options)]
        if self.forced_text is not None:
            parts.append("forced")
        title = ", ".join(part for part in parts if part)
        if self.model_info.variant == MEASURED:
            title += f" (α {MEASURED_LABEL})"
        return title

    def matches_model(
        self, model_info: ModelInfo, options: InferenceOptions, forced_text: str | None
    ) -> bool:
        """Return whether this model, with these options and this forced text, made the draft."""
        used = self.options
        if self.model_info.key != model_info.key:
            return False
        if used.interventions != options.interventions:
            return False
        if forced_text != self.forced_text:
            return False
        if forced_text is not None:
            return True  # the beam count has no effect on teacher forcing
        if self.run.suggests and not self.run.is_trial:
            return False  # a suggestion is not the model's best caption
        return used.beams == (options.beams or model_info.beams)

    def matches_span(self, span: Span, context: Sequence[Span]) -> bool:
        """Return whether the draft is of this span.

        For a model with memory, the segments before the span must be the same too.
        """
        if self.draft.span.rounded != span.rounded:
            return False
        if not self.model_info.has_memory:
            return True
        return _spans_before(span, self.context) == _spans_before(span, context)

    def matches_prompt(self, prompt_context: PromptContext) -> bool:
        """Return whether the draft was made with this prompt, language and frame count."""
        used = recorded_prompt_context(self.run)
        return all(
            getattr(used, name) == getattr(prompt_context, name) for name in INSTRUCTION_FIELDS
        )

    @property
    def _trial_provenance(self) -> Mapping[str, Any]:
        stored = self.run.provenance.get("trial")
        return stored if isinstance(stored, dict) else {}


def recorded_prompt_context(run: Run) -> PromptContext:
    """Return what a run's model was told. A value that no project could have set is left out."""
    hints = run.provenance.get("hints")
    stored: Mapping[str, object] = hints if isinstance(hints, dict) else {}

    def text(name: str, max_chars: int = MAX_PROMPT_CHARS) -> str:
        value = stored.get(name)
        return value if isinstance(value, str) and len(value) <= max_chars else ""

    glossary = stored.get("glossary")
    terms = glossary if isinstance(glossary, list | tuple) else ()
    frames = stored.get("frames_per_event")
    if not isinstance(frames, int) or not 0 <= frames <= MAX_FRAMES_PER_EVENT:
        frames = 0
    return PromptContext(
        topic=text("topic"),
        glossary=tuple(term for term in terms if isinstance(term, str)),
        speech=text("speech") if text("speech") in SPEECH_MODELS else "",
        prompt=text("prompt"),
        language=text("language", MAX_LANGUAGE_CHARS),
        frames_per_event=frames,
    )


def traced_drafts(runs: Sequence[Run]) -> Iterator[TracedDraft]:
    """Yield every draft with its run, starting with the newest run."""
    for run in reversed(runs):
        for draft in run.drafts:
            yield TracedDraft(run, draft)


def find_trial_result(
    runs: Sequence[Run],
    model_info: ModelInfo,
    trial: Trial,
    span: Span,
    prompt_context: PromptContext | None = None,
) -> TracedDraft | None:
    """Return the stored draft that a trial would produce for one of its spans, if there is one.

    Without `prompt_context`, a draft that was made with any prompt counts. A trial that asks for
    drops needs a draft that has them.
    """
    context = trial.all_spans
    for traced in _drafts_starting_at(runs, span.start_us):
        if not traced.matches_span(span, context):
            continue
        if trial.drops and not traced.has_drops:
            continue
        if prompt_context is not None and not traced.matches_prompt(prompt_context):
            continue
        if traced.matches_model(model_info, trial.options, trial.text):
            return traced
    return None


def find_traced_draft(runs: Sequence[Run], draft_id: str) -> TracedDraft | None:
    """Return the draft with this id together with its run, if any of the runs has it."""
    for run in reversed(runs):
        for draft in run.drafts:
            if draft.id == draft_id:
                return TracedDraft(run, draft)
    return None


def with_its_run(runs: Sequence[Run], draft: Draft) -> TracedDraft | None:
    """Return what `find_traced_draft` does for a draft's id, without looking at every draft."""
    nearby = _drafts_starting_at(runs, draft.span.start_us)
    return next((traced for traced in nearby if traced.draft.id == draft.id), None)


def _drafts_starting_at(runs: Sequence[Run], start_us: int) -> Iterator[TracedDraft]:
    """Yield the drafts that start in the same millisecond, starting with the newest run."""

    def start_ms(draft: Draft) -> int:
        return to_ms(draft.span.start_us)

    for run in reversed(runs):
        first = bisect_left(run.drafts, to_ms(start_us), key=start_ms)
        stop = bisect_right(run.drafts, to_ms(start_us), key=start_ms)
        for draft in run.drafts[first:stop]:
            yield TracedDraft(run, draft)


def _spans_before(span: Span, others: Iterable[Span]) -> set[Span]:
    return {other.rounded for other in others if other.rounded < span.rounded}
