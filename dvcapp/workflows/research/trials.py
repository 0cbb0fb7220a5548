"""Asking a model for a trial, unless the project has its result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dvcapp.core.annotation.records import Run, Video, tidy
from dvcapp.core.errors import UserError
from dvcapp.core.models.model_info import Card
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import SENSES, Handling, Result, Trial, find, results
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.task import Drafting
from dvcapp.workflows.models import Model
from dvcapp.workflows.videos import is_lost

_LONGEST = 600  # characters; the longest in ActivityNet has 450


@dataclass(frozen=True)
class Wish:
    """A trial of one model on one video."""

    video: Video
    model: Model
    trial: Trial

    def found(self, runs: Sequence[Run]) -> list[Result | None]:
        return [find(runs, self.model.card, self.trial, span) for span in self.trial.spans]

    def drafting(self, project: Project, runs: Sequence[Run]) -> Drafting | None:
        """Return the job for what is not among `runs`, if anything."""
        lacking = zip(self.trial.spans, self.found(runs), strict=True)
        if not (spans := tuple(span for span, result in lacking if result is None)):
            return None
        if is_lost(self.video):
            remedy = "Find it with `dvcapp relink`, or File > Find moved videos."
            raise UserError(self.video.name, "its video file is missing", remedy)
        # Another way to cut the same sentence into tokens would give other α.
        written = (
            r.draft.trace.tokens
            for r in results(runs)
            if r.draft.text == self.trial.text
            and r.forced is None
            and r.card.key == self.model.sha256
        )
        trial = replace(
            self.trial, spans=spans, context=self.trial.all_spans, tokens=next(written, ())
        )
        return Drafting.trying(project, self.video, self.model, trial)


def wish(
    video: Video,
    model: Model,
    spans: Sequence[Span],
    context: Sequence[Span],
    handling: Handling,
    text: str | None = None,
) -> Wish:
    """Raises `UserError` for what the model cannot do."""
    check_handling(model.card, handling)
    if text is not None and not ((text := tidy(text)).strip(". ") and len(text) <= _LONGEST):
        cause = "it has no words" if len(text) <= _LONGEST else "it is too long"
        raise UserError("The sentence", cause, f"Write one of up to {_LONGEST} characters.")
    for span in spans:
        if span.length_us <= 0 or 0 < video.duration_us <= span.start_us:
            raise UserError(video.name, f"{span} holds none of it", "Mend the event's times.")
    return Wish(video, model, Trial(tuple(spans), tuple(context), handling, text))


def check_handling(card: Card, handling: Handling) -> None:
    for layer in set(handling.off) - set(card.layers):
        remedy = (
            f"Choose among: {', '.join(card.layers)}" if card.layers else "Choose a model with PAM."
        )
        raise UserError(card.name, f'it has no PAM in "{layer}"', remedy)
    senses = [sense for sense, modality in SENSES.items() if modality in card.features]
    for sense in set(handling.mute) - set(senses):
        raise UserError(card.name, f"it reads no {sense}", f"Mute its {' or '.join(senses)}.")


def check_alike(models: Sequence[Model]) -> None:
    """Refuse to compare models that read one sense through different features."""
    first = models[0].card
    for card in (model.card for model in models[1:]):
        for modality in first.features.keys() & card.features.keys():
            if (own := card.features[modality]) != first.features[modality]:
                cause = (
                    f"it reads {own} features, and {first.name} reads {first.features[modality]}, "
                    "so a difference could come from those"
                )
                raise UserError(card.name, cause, "Compare models that were trained on the same.")


def alike_handling(models: Sequence[Model]) -> Handling:
    """All are decoded with as many beams as the one that uses most."""
    return Handling(beams=max(model.card.beams for model in models))
