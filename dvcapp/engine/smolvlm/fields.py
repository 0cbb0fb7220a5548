"""Drafting fields with SmolVLM2, which is too small to follow a format, so choices are scored."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

from torch import Tensor

from dvcapp.core.annotation.field_prompts import (
    FieldRequest,
    field_prompt,
    parse_answer,
    question_text,
)
from dvcapp.core.annotation.fields import Field, FieldType
from dvcapp.core.annotation.instruction import context_text
from dvcapp.core.annotation.records import Fields, FieldValue
from dvcapp.core.time import SECOND_US, Span
from dvcapp.engine.captioners.base import EngineCaptionContext
from dvcapp.engine.smolvlm.answering import PrefilledFrames
from dvcapp.engine.smolvlm.backbone import Backbone
from dvcapp.media.frames import FrameReader

_MAX_DESCRIBED_CHOICES = 30
_MAX_SEVERAL_CHOICES = 30  # each of these takes a question of its own
_MAX_SPEECH_CHARACTERS = 300
_US_PER_FRAME = 15 * SECOND_US  # a long span, such as a whole video, gets more key frames
_MAX_FRAMES = 6
_MIN_LOG_ODDS_GAIN = math.log(2)  # the frames must double the odds of a yes
_CACHED_PRIORS = 256


class SmolVLMFieldModel:
    """Picks choices by their likelihood, and writes texts and numbers by greedy search."""

    def __init__(self, backbone: Backbone, default_frame_count: int) -> None:
        self._backbone = backbone
        self._default_frame_count = default_frame_count
        self._skipped: set[Field] = set()  # the user has been told of these
        self._prior = lru_cache(_CACHED_PRIORS)(self._score_blank_frame)

    def draft_fields(
        self, requests: Sequence[FieldRequest], context: EngineCaptionContext
    ) -> list[Fields]:
        with FrameReader(context.media) as reader:
            return [self._draft(request, reader, context) for request in requests]

    def _draft(
        self, request: FieldRequest, reader: FrameReader, context: EngineCaptionContext
    ) -> Fields:
        fields = [field for field in request.fields if self._can_draft(field, context)]
        if not fields:
            return {}
        frame_count = context.frames_per_event or self._frame_count(request.span)
        [key_frames] = self._backbone.key_frame_encoder.extract(
            reader, [request.span], frame_count, context.reporter
        )
        frames = PrefilledFrames(self._backbone, key_frames.rows)
        speech = context.speech(request.span)[:_MAX_SPEECH_CHARACTERS]
        preamble = context_text(context.prompt_context, speech)

        values: dict[str, FieldValue] = {}
        for field in fields:
            context.reporter.progress("Drafting fields")
            value: FieldValue | None
            if field.type is FieldType.CHOICE:
                value = self._pick(frames, field, preamble)
            elif field.type is FieldType.CHOICES:
                value = self._pick_several(frames, field, preamble)
            elif field.type is FieldType.YES_NO:
                value = self._yes_or_no(frames, field_prompt(field), preamble)
            else:
                question = preamble + question_text(field, {**request.known, **values})
                value = parse_answer(field, frames.generate(question, context.reporter))
            if value is not None:
                values[field.name] = value
        return values

    def _frame_count(self, span: Span) -> int:
        return max(self._default_frame_count, min(span.length_us // _US_PER_FRAME, _MAX_FRAMES))

    def _can_draft(self, field: Field, context: EngineCaptionContext) -> bool:
        """Return whether this model can draft a field. If not, the user is told why, once."""
        is_english = field.language.lower().replace("_", "-").partition("-")[0] in ("", "en")
        if field.type is FieldType.TEXT and not is_english:
            cause = "writes only English"
        elif field.type is FieldType.CHOICES and len(field.choices) > _MAX_SEVERAL_CHOICES:
            cause = f"picks several among at most {_MAX_SEVERAL_CHOICES} choices"
        else:
            return True
        if field not in self._skipped:
            self._skipped.add(field)
            name = f'"{field.name}"' if field.name else "a track's own captions"
            context.warn(f"This model {cause}. To draft {name}, choose an hf: or openai: model.")
        return False

    def _pick(self, frames: PrefilledFrames, field: Field, preamble: str) -> str:
        answers = tuple(name[0].upper() + name[1:] for name in field.choice_names)
        question = _choice_question(field)
        # The model favours some words whatever it sees, so a blank picture's scores are taken off.
        scores = frames.score(preamble + question, answers) - self._prior(question, answers)
        return field.choice_names[int(scores.argmax())]

    def _pick_several(
        self, frames: PrefilledFrames, field: Field, preamble: str
    ) -> tuple[str, ...] | None:
        picked = []
        for choice in field.choices:
            meaning = f" ({choice.description})" if choice.description else ""
            question = f'{field_prompt(field)}\nIs "{choice.name}"{meaning} a right answer?'
            if self._yes_or_no(frames, question, preamble):
                picked.append(choice.name)
        return tuple(picked) or None

    def _yes_or_no(self, frames: PrefilledFrames, prompt: str, preamble: str) -> bool | None:
        """Return the answer, or None for a yes that the model would give to a blank picture too."""
        question, answers = f"{prompt}\nAnswer yes or no.", ("Yes", "No")
        yes, no = frames.score(preamble + question, answers).tolist()
        if yes <= no:
            return False
        blank_yes, blank_no = self._prior(question, answers).tolist()
        return True if (yes - no) - (blank_yes - blank_no) >= _MIN_LOG_ODDS_GAIN else None

    def _score_blank_frame(self, question: str, answers: tuple[str, ...]) -> Tensor:
        return self._blank_frame.score(question, answers)

    @cached_property
    def _blank_frame(self) -> PrefilledFrames:
        image_tokens = self._backbone.key_frame_encoder.encode_blank()
        return PrefilledFrames(self._backbone, image_tokens[None])


def _choice_question(field: Field) -> str:
    """Return the question without a list of its choices, which made the answers worse."""
    meanings = "".join(
        f'"{choice.name}" means: {choice.description}\n'
        for choice in field.choices[:_MAX_DESCRIBED_CHOICES]
        if choice.description
    )
    return f"{meanings}{field_prompt(field)} Answer with one word."
