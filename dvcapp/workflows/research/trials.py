"""Asking a model for a trial, unless the project has its result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dvcapp.core.annotation.records import Run, Video, normalize_whitespace
from dvcapp.core.errors import UserError
from dvcapp.core.models.model_info import ModelInfo
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import (
    MODALITIES,
    InferenceOptions,
    TracedDraft,
    Trial,
    find_trial_result,
    traced_drafts,
)
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import is_missing

_LONGEST = 600  # characters; the longest in ActivityNet has 450


@dataclass(frozen=True)
class TrialRequest:
    """A trial of one model on one video."""

    video: Video
    model: ModelSelection
    trial: Trial

    def find_results(self, runs: Sequence[Run]) -> list[TracedDraft | None]:
        return [
            find_trial_result(runs, self.model.info, self.trial, span) for span in self.trial.spans
        ]

    def pending_task(self, project: Project, runs: Sequence[Run]) -> DraftTask | None:
        """Return the job for what is not among `runs`, if anything."""
        lacking = zip(self.trial.spans, self.find_results(runs), strict=True)
        if not (spans := tuple(span for span, result in lacking if result is None)):
            return None
        if is_missing(self.video):
            remedy = "Find it with `dvcapp relink`, or File > Find moved videos."
            raise UserError(self.video.name, "its video file is missing", remedy)
        # Another way to cut the same sentence into tokens would give other α.
        written = (
            r.draft.trace.tokens
            for r in traced_drafts(runs)
            if r.draft.text == self.trial.text
            and r.forced_text is None
            and r.model_info.key == self.model.sha256
        )
        trial = replace(
            self.trial, spans=spans, context=self.trial.all_spans, tokens=next(written, ())
        )
        return DraftTask.for_trial(project, self.video, self.model, trial)


def request_trial(
    video: Video,
    model: ModelSelection,
    spans: Sequence[Span],
    context: Sequence[Span],
    handling: InferenceOptions,
    text: str | None = None,
) -> TrialRequest:
    """Raises `UserError` for what the model cannot do."""
    check_inference_options(model.info, handling)
    if text is not None and not (
        (text := normalize_whitespace(text)).strip(". ") and len(text) <= _LONGEST
    ):
        cause = "it has no words" if len(text) <= _LONGEST else "it is too long"
        raise UserError("The sentence", cause, f"Write one of up to {_LONGEST} characters.")
    for span in spans:
        if span.length_us <= 0 or 0 < video.duration_us <= span.start_us:
            raise UserError(video.name, f"{span} holds none of it", "Mend the event's times.")
    return TrialRequest(video, model, Trial(tuple(spans), tuple(context), handling, text))


def check_inference_options(card: ModelInfo, handling: InferenceOptions) -> None:
    for layer in set(handling.off) - set(card.layers):
        remedy = (
            f"Choose among: {', '.join(card.layers)}" if card.layers else "Choose a model with PAM."
        )
        raise UserError(card.name, f'it has no PAM in "{layer}"', remedy)
    senses = [sense for sense, modality in MODALITIES.items() if modality in card.features]
    for sense in set(handling.mute) - set(senses):
        raise UserError(card.name, f"it reads no {sense}", f"Mute its {' or '.join(senses)}.")


def check_comparable(models: Sequence[ModelSelection]) -> None:
    """Refuse to compare models that read one sense through different features."""
    first = models[0].info
    for card in (model.info for model in models[1:]):
        for modality in first.features.keys() & card.features.keys():
            if (own := card.features[modality]) != first.features[modality]:
                cause = (
                    f"it reads {own} features, and {first.name} reads {first.features[modality]}, "
                    "so a difference could come from those"
                )
                raise UserError(card.name, cause, "Compare models that were trained on the same.")


def common_inference_options(models: Sequence[ModelSelection]) -> InferenceOptions:
    """All are decoded with as many beams as the one that uses most."""
    return InferenceOptions(beams=max(model.info.beams for model in models))
