"""Request trials, and check that a model can run them.

A trial runs a model on given segments for study. It may use teacher forcing or an ablation. Its
results are stored in the project, so each trial is computed once, but they are not offered as
drafts to review.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dvcapp.captioners.prompts import supported_part
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Run, Video, normalize_whitespace
from dvcapp.core.errors import UserError
from dvcapp.core.models.model_info import RAW_FRAMES, ModelInfo
from dvcapp.core.time import Span
from dvcapp.core.traces.layers import matching_layers
from dvcapp.core.traces.trials import (
    ALL_LAYERS,
    MODALITIES,
    InferenceOptions,
    TracedDraft,
    Trial,
    find_trial_result,
    traced_drafts,
)
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import is_missing

_MAX_FORCED_CHARS = 600  # The longest caption in ActivityNet has 450 characters.


@dataclass(frozen=True)
class TrialRequest:
    """A trial of one model on one video."""

    video: Video
    model: ModelSelection
    trial: Trial
    prompt_context: PromptContext | None = None  # None for the project's current one

    def find_results(self, runs: Sequence[Run]) -> list[TracedDraft | None]:
        """Return the stored result for each span of the trial, or None where there is none."""
        return [
            find_trial_result(runs, self.model.info, self.trial, span, self.prompt_context)
            for span in self.trial.spans
        ]

    def pending_task(self, settings: ProjectSettings, runs: Sequence[Run]) -> DraftTask | None:
        """Return a task for the spans that have no result in `runs`, or None if all have one.

        A result does not count if it was made with another prompt.
        """
        prompt_context = self.prompt_context or settings.prompt_context
        wanted = supported_part(self.model.backend, prompt_context)
        results = zip(self.trial.spans, self.find_results(runs), strict=True)
        pending_spans = tuple(
            span for span, result in results if result is None or not result.matches_prompt(wanted)
        )
        if not pending_spans:
            return None
        if is_missing(self.video):
            remedy = "Find it with `dvcapp relink`, or with File > Find moved videos."
            raise UserError(self.video.name, "its video file is missing", remedy)
        trial = replace(
            self.trial,
            spans=pending_spans,
            context=self.trial.all_spans,
            tokens=self._generated_tokens(runs),
        )
        if trial.drops and wanted.speech and "sound" not in (*trial.drops, *trial.options.mute):
            # A model without sound features still gets the sound as a transcript.
            trial = replace(trial, drops=(*trial.drops, "sound"))
        return DraftTask.for_trial(settings, self.video, self.model, trial, prompt_context)

    def _generated_tokens(self, runs: Sequence[Run]) -> tuple[str, ...]:
        """Return the tokens with which this model once generated the forced text, if it did.

        Tokenizing the text afresh might split it differently, which would give different α values.
        """
        for result in traced_drafts(runs):
            if (
                result.draft.text == self.trial.text
                and result.forced_text is None
                and result.model_info.key == self.model.sha256
            ):
                return result.draft.trace.tokens
        return ()


def request_trial(
    video: Video,
    model: ModelSelection,
    spans: Sequence[Span],
    context: Sequence[Span],
    options: InferenceOptions,
    text: str | None = None,
    prompt_context: PromptContext | None = None,
    *,
    drops: bool = False,
) -> TrialRequest:
    """Return a request to caption `spans`, or to trace `text` on them with teacher forcing.

    `context` holds all the segments of the video, since a recurrent model first reads the earlier
    ones. `prompt_context` replaces the project's, so that a draft can be traced as it was made.
    With `drops`, each token is scored again without each of the model's inputs.
    Raises `UserError` if the model cannot run the trial.
    """
    options = resolve_inference_options(model.info, options)
    if text is not None:
        check_tracing(model.info)
        text = normalize_whitespace(text)
        _check_forced_text(text)
    for span in spans:
        _check_span(video, span)
    trial = Trial(spans=tuple(spans), context=tuple(context), options=options, text=text)
    if drops:
        check_tracing(model.info)
        trial = replace(trial, drops=inputs_to_drop(model.info, options))
    if prompt_context is not None:
        prompt_context = supported_part(model.backend, prompt_context)
    return TrialRequest(video, model, trial, prompt_context)


def _check_forced_text(text: str) -> None:
    remedy = f"Write a sentence of up to {_MAX_FORCED_CHARS} characters."
    if len(text) > _MAX_FORCED_CHARS:
        raise UserError("The sentence", "it is too long", remedy)
    if not text.strip(". "):
        raise UserError("The sentence", "it has no words", remedy)


def _check_span(video: Video, span: Span) -> None:
    starts_after_end = 0 < video.duration_us <= span.start_us  # A duration of 0 is unknown.
    if span.length_us <= 0 or starts_after_end:
        cause = f"the segment {span} is empty or lies outside the video"
        raise UserError(video.name, cause, "Correct the event's start and end.")


def check_tracing(model: ModelInfo) -> None:
    """Raise `UserError` if the model has no α, and so no teacher forcing and no ablations."""
    if not model.supports_tracing:
        cause = "this model has no α, so it cannot be traced"
        raise UserError(model.name, cause, "Choose a built-in model, or a checkpoint.")


def resolve_inference_options(model: ModelInfo, options: InferenceOptions) -> InferenceOptions:
    """Return the options with the full names of the model's layers.

    A number stands for every layer that has it. Raises `UserError` if an intervention needs a
    layer or an input that the model lacks.
    """
    if not options.has_intervention:
        return options
    check_tracing(model)
    _check_inputs(model, options)
    if options.fix_alpha and model.variant == "aoa":
        cause = "Attention on Attention makes no use of α, so it cannot be fixed"
        raise UserError(model.name, cause, "Choose a model with PAM.")

    off = {name for text in options.off for name in _pam_layers(model, text)}
    fix_alpha = {
        (name, alpha) for text, alpha in options.fix_alpha for name in _pam_layers(model, text)
    }
    for name, count in Counter([*off, *(name for name, _ in fix_alpha)]).items():
        if count > 1:
            remedy = "Either switch its PAM off, or fix its α at one value."
            raise UserError(model.name, f"{name} is given two values of α", remedy)
    knock_out = set()
    for text, head in options.knock_out:
        names = _layers_with_heads(model, text)
        knock_out |= {(name, head) for name in names}
    return replace(
        options,
        off=tuple(sorted(off)),
        fix_alpha=tuple(sorted(fix_alpha)),
        knock_out=tuple(sorted(knock_out)),
    )


def model_inputs(model: ModelInfo) -> list[str]:
    """Return which of "picture" and "sound" a model reads features of."""
    return sorted(name for name, modality in MODALITIES.items() if modality in model.features)


def inputs_to_drop(model: ModelInfo, options: InferenceOptions) -> tuple[str, ...]:
    """Return the inputs for which a trial can measure drops: those that it does not mute."""
    return tuple(name for name in model_inputs(model) if name not in options.mute)


def _pam_layers(model: ModelInfo, text: str) -> list[str]:
    names = list(model.layers) if text == ALL_LAYERS else matching_layers(text, model.layers)
    if names:
        return names
    cause = "it has no PAM" if text == ALL_LAYERS else f'it has no PAM in "{text}"'
    if model.layers:
        raise UserError(model.name, cause, f"Choose among: {', '.join(model.layers)}")
    raise UserError(model.name, cause, "Choose a model with PAM.")


def _layers_with_heads(model: ModelInfo, text: str) -> list[str]:
    """Return the layers that a text names, or the text itself if they may be layers without PAM.

    Only the model process knows of those: all of a baseline's, and those of BMT's encoder.
    """
    names = matching_layers(text, model.layers)
    if names:
        return names
    if not model.layers or text.startswith("encoder"):
        return [text]
    remedy = f"Choose among: {', '.join(model.layers)}"
    raise UserError(model.name, f'it has no layer "{text}"', remedy)


def _check_inputs(model: ModelInfo, options: InferenceOptions) -> None:
    inputs = model_inputs(model)
    unknown_inputs = [name for name in options.mute if name not in inputs]
    if unknown_inputs:
        cause = f"it has no {unknown_inputs[0]} input"
        raise UserError(model.name, cause, f"Mute its {' or '.join(inputs)} instead.")
    if (options.mask or options.shuffle is not None) and "picture" not in inputs:
        cause = "it has no picture input, and so no frames to mask or shuffle"
        raise UserError(model.name, cause, "Mute its sound instead.")


def check_comparable(models: Sequence[ModelSelection]) -> None:
    """Raise `UserError` if a model reads a modality through other features than the first model."""
    baseline = models[0].info
    for model in models[1:]:
        for modality, kind in model.info.features.items():
            baseline_kind = baseline.features.get(modality)
            has_own_encoder = RAW_FRAMES in (kind, baseline_kind)  # it is a part of the model
            if baseline_kind is not None and kind != baseline_kind and not has_own_encoder:
                cause = (
                    f"it reads {kind} features and {baseline.name} reads {baseline_kind} features, "
                    "so a difference in scores could come from the features alone"
                )
                remedy = "Compare models that were trained on the same features."
                raise UserError(model.info.name, cause, remedy)


def common_inference_options(models: Sequence[ModelSelection]) -> InferenceOptions:
    """Return the options for a fair comparison: all models use the largest of their beam sizes."""
    return InferenceOptions(beams=max(model.info.beams for model in models))
