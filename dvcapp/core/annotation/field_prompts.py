"""Which of a schema's tracks and fields a model drafts, what it is asked, and reading its reply."""

import re
from dataclasses import dataclass, field, replace

from dvcapp.core import limits
from dvcapp.core.annotation.fields import Field, FieldType, normalize_label, parse_number
from dvcapp.core.annotation.records import (
    DRAFTED_TRACKS,
    Fields,
    FieldValue,
    normalize_whitespace,
)
from dvcapp.core.annotation.schema import Schema, Track
from dvcapp.core.time import Span

CAPTION = ""  # the name under which a track's own caption is asked for, like a text field

_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)*")
_YES_OR_NO = re.compile(r"\W*(yes|no)\b", re.IGNORECASE)


@dataclass(frozen=True)
class FieldRequest:
    """The values that a model is to draft for one event."""

    span: Span
    track: str
    fields: tuple[Field, ...]
    # What the event has already, with its caption under `CAPTION`. An answer needs its question.
    known: Fields = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class DraftedTrack:
    """What a model is asked for each new event of a track."""

    name: str
    whole_video: bool
    fields: tuple[Field, ...]


def fields_to_draft(schema: Schema, track_name: str) -> tuple[Field, ...]:
    """Return the fields that a model drafts on a track, with only what goes into their prompts.

    A track's own caption comes first. Only a field with choices can do without a prompt.
    """
    track = schema.track(track_name)
    asked = [each for each in track.fields if each.drafted and (each.prompt or each.choices)]
    if track.prompt and track.captioned and track_name not in DRAFTED_TRACKS:
        asked.insert(0, Field(CAPTION, prompt=track.prompt))
    return tuple(
        replace(
            each,
            key="",
            required=False,
            choices=tuple(replace(choice, key="") for choice in each.choices),
            language=schema.language_of(track_name, each.name),
        )
        for each in asked
        if each.choices or not each.has_choices
    )


def drafted_tracks(schema: Schema) -> tuple[DraftedTrack, ...]:
    """Return the tracks on which drafting a video does more than write the usual captions."""
    tracks = (
        DraftedTrack(track.name, track.whole_video, fields_to_draft(schema, track.name))
        for track in schema.tracks
        if _gets_drafts(track)
    )
    return tuple(track for track in tracks if track.fields)


def _gets_drafts(track: Track) -> bool:
    """Return whether a model adds events to a track. To the others only people do."""
    if track.name in DRAFTED_TRACKS or track.prompt:
        return True
    return track.whole_video and not track.captioned


def field_prompt(asked: Field) -> str:
    """Return a field's own prompt or, if it has none, one that is made from its name."""
    return asked.prompt or f"What is the {asked.name} of this video?"


def question_text(asked: Field, known: Fields) -> str:
    """Return what a model is asked for a field, including the form of the answer."""
    prompt = field_prompt(asked)
    if asked.type is FieldType.TEXT:
        texts = {name: value for name, value in known.items() if isinstance(value, str) and value}
        return "".join(f"{name or 'caption'}: {text}\n" for name, text in texts.items()) + prompt
    if asked.type is FieldType.YES_NO:
        return f"{prompt}\nAnswer yes or no."
    if asked.type is FieldType.NUMBER:
        return f"{prompt}\nAnswer with a number."
    options = "".join(
        f"\n- {each.name}: {each.description}" if each.description else f"\n- {each.name}"
        for each in asked.choices
    )
    if asked.type is FieldType.CHOICE:
        return f"{prompt}{options}\nAnswer with only the name of one of these options."
    return f'{prompt}{options}\nAnswer with only the names of all options that apply, or "none".'


def parse_answer(asked: Field, answer: str) -> FieldValue | None:
    """Return the value in a model's answer, or None if it gives none that fits the field."""
    if asked.type is FieldType.TEXT:
        return normalize_whitespace(answer)[: limits.MAX_CAPTION_CHARS] or None
    if asked.type is FieldType.YES_NO:
        match = _YES_OR_NO.match(answer)
        return None if match is None else match[1].lower() == "yes"
    if asked.type is FieldType.NUMBER:
        numbers = set(_NUMBER.findall(answer))
        return parse_number(numbers.pop()) if len(numbers) == 1 else None
    if asked.type is FieldType.CHOICES:
        return _mentioned_choices(asked, answer) or None
    # A model that explains itself names its choice first, and may name others afterwards.
    for part in (*answer.strip().splitlines()[:1], answer):
        names = _mentioned_choices(asked, part)
        if len(names) == 1:
            return names[0]
    return None


def _mentioned_choices(asked: Field, answer: str) -> tuple[str, ...]:
    """Return the choices that a text names as whole words. "How many" does not name "how"."""
    text = normalize_label(answer).casefold()
    mentioned = set()
    for name in sorted(asked.choice_names, key=len, reverse=True):
        pattern = rf"(?<![a-z0-9]){re.escape(name.casefold())}(?![a-z0-9])"
        text, count = re.subn(pattern, "\n", text)
        if count:
            mentioned.add(name)
    return tuple(name for name in asked.choice_names if name in mentioned)
