"""Drafting the values of fields, and the events of tracks that have a prompt of their own."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from dvcapp.core.annotation.field_prompts import (
    CAPTION,
    DraftedTrack,
    FieldRequest,
    parse_answer,
    question_text,
)
from dvcapp.core.annotation.fields import Field, FieldType
from dvcapp.core.annotation.instruction import context_text
from dvcapp.core.annotation.records import (
    DEFAULT_TRACK,
    DRAFTED_TRACKS,
    Draft,
    Fields,
    FieldValue,
    Trace,
)
from dvcapp.core.errors import UserError
from dvcapp.core.sequences import batched
from dvcapp.core.text import pluralize
from dvcapp.core.time import Span
from dvcapp.engine.captioners.base import AnsweringCaptioner, EngineCaptionContext, Question

_DEFAULT_FRAMES = 8


class FieldModel(Protocol):
    """The captioner of a backend that supports fields."""

    def draft_fields(
        self, requests: Sequence[FieldRequest], context: EngineCaptionContext, /
    ) -> list[Fields]:
        """Return the values for each request, without those that the model cannot give."""


class PromptedFieldModel:
    """Gets each value from a chat model by an ordinary question, and checks the answer."""

    def __init__(self, captioner: AnsweringCaptioner) -> None:
        self._captioner = captioner

    def draft_fields(
        self, requests: Sequence[FieldRequest], context: EngineCaptionContext
    ) -> list[Fields]:
        """Ask for every event's first field, then for every second one, and so on."""
        drafted: list[dict[str, FieldValue]] = [{} for _ in requests]
        unusable = []
        for position in range(max(len(request.fields) for request in requests)):
            pending = [
                (request, request.fields[position], values)
                for request, values in zip(requests, drafted, strict=True)
                if position < len(request.fields)
            ]
            questions = [
                _question(request.span, field, {**request.known, **values}, context)
                for request, field, values in pending
            ]
            answers = self._captioner.answer(questions, context)
            for (_, field, values), answer in zip(pending, answers, strict=True):
                value = parse_answer(field, answer)
                if value is not None:
                    values[field.name] = value
                elif field.type is not FieldType.CHOICES:  # of which none may apply
                    unusable.append(field.name or "caption")
        if unusable:
            names = ", ".join(f'"{name}"' for name in dict.fromkeys(unusable))
            context.warn(
                f"{context.path.name}: the model gave no usable answer for "
                f"{pluralize(len(unusable), 'value')} of {names}, which stayed empty."
            )
        return list(drafted)


def _question(span: Span, field: Field, known: Fields, context: EngineCaptionContext) -> Question:
    text = context_text(context.prompt_context, context.speech(span)) + question_text(field, known)
    if field.type is FieldType.TEXT and field.language:
        text += f'\nWrite in the language whose tag is "{field.language}".'
    elif field.type is FieldType.TEXT and context.prompt_context.language:
        text += f"\nWrite in {context.prompt_context.language}."
    return Question(span, context.frames_per_event or _DEFAULT_FRAMES, text, is_proposal=False)


class FieldDrafter:
    """Drafts the fields of one video, `batch_size` events at a time."""

    def __init__(self, model: FieldModel, context: EngineCaptionContext, batch_size: int) -> None:
        self._model = model
        self._context = context
        self._batch_size = batch_size

    def draft(self, requests: Sequence[FieldRequest]) -> Iterator[Draft]:
        """Yield a draft with the values for each request. Its caption is empty unless asked for."""
        for batch in batched(requests, self._batch_size):
            drafted = self._model.draft_fields(batch, self._context)
            for request, values in zip(batch, drafted, strict=True):
                fields = dict(values)
                text = str(fields.pop(CAPTION, ""))
                if text or fields:
                    yield Draft(
                        request.span, text, None, Trace(), track=request.track, fields=fields
                    )

    def complete(self, drafts: Iterable[Draft], tracks: Sequence[DraftedTrack]) -> Iterator[Draft]:
        """Yield the drafts with their fields, and then the drafts of the other tracks.

        Another track gets one event for the whole video, or else the default track's spans.
        """
        fields_by_track = {track.name: track.fields for track in tracks}
        spans = []
        for batch in batched(drafts, self._batch_size):
            requests = [
                FieldRequest(
                    each.span, each.track, fields_by_track.get(each.track, ()), {CAPTION: each.text}
                )
                for each in batch
            ]
            try:
                drafted = self._model.draft_fields(requests, self._context)
            except UserError:
                yield from batch  # their captions are of use without the fields
                raise
            for draft, values in zip(batch, drafted, strict=True):
                yield replace(draft, fields=values)
            spans += [draft.span for draft in batch if draft.track == DEFAULT_TRACK]
        whole_video = Span(0, self._context.media.duration_us)
        yield from self.draft(
            [
                FieldRequest(span, track.name, track.fields)
                for track in tracks
                if track.name not in DRAFTED_TRACKS
                for span in ([whole_video] if track.whole_video else spans)
            ]
        )

    def complete_after_captions(
        self, drafts: Iterable[Draft], tracks: Sequence[DraftedTrack]
    ) -> Iterator[Draft]:
        """Do as `complete`, but ask for no field while a server still has captions to write.

        More requests would otherwise be in flight than the user allows. If the server fails, the
        captions so far are yielded first.
        """
        captioned = []
        done = 0
        try:
            for draft in drafts:
                captioned.append(draft)
            for draft in self.complete(captioned, tracks):
                done += 1
                yield draft
        except UserError:
            yield from captioned[done:]
            raise
