"""The records of a project: videos, runs, drafts, revisions and events.

A model produces drafts in a run, and drafts never change. People make edits, each of which stores
revisions. An event is not stored: `events.current_events` derives it from drafts and revisions.

The fields of `Video`, `Trace`, `LayerTrace`, `Run`, `Revision` and `VideoDecision` are stored by
name, and so are the values of the enums.
"""

import hashlib
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal, NoReturn

from dvcapp.core.time import Span

DEFAULT_TRACK = ""  # the track that every project has, on which the model drafts its captions
LONGER_EVENTS_TRACK = "longer events"  # for the proposer's events that span several others
DRAFTED_TRACKS = DEFAULT_TRACK, LONGER_EVENTS_TRACK

FieldValue = str | bool | int | float | tuple[str, ...]
Fields = Mapping[str, FieldValue]  # by the field's name; a field without a value has no entry


class _NoFields(dict[str, FieldValue]):
    """An empty dict that stays empty. Unlike a `MappingProxyType`, it can be pickled and dumped."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a record's fields cannot be changed in place")

    __setitem__ = __ior__ = setdefault = update = _refuse


NO_FIELDS: Fields = _NoFields()  # most captions have none, and a large dataset shares this one


def new_id() -> str:
    """Return a random id."""
    return uuid.uuid4().hex


def stable_id(*parts: object) -> str:
    """Return an id that depends only on `parts`, so that a merge recognises the same record.

    The id hashes the `repr` of the parts. Pass only values whose `repr` never changes: strings,
    numbers, `Span`, and tuples or lists of those.
    """
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def normalize_whitespace(text: str) -> str:
    """Return the text on one line with single spaces, which is the form of every caption."""
    return " ".join(text.split())


@dataclass(frozen=True, slots=True)
class Video:
    """A video in a project. Its file may be unknown, as after an import of annotations alone."""

    id: str
    name: str  # annotation files and the command line call this the video's id
    duration_us: int  # 0 when unknown, as for imported subtitles
    fingerprint: str | None  # identifies the file by its content
    path: Path | None
    splits: tuple[str, ...] = ()  # more than one is a leak, which validation reports
    category: str = ""


@dataclass(frozen=True)
class LayerTrace:
    """The α values of one PAM layer for one caption."""

    name: str
    alpha: tuple[float, ...]  # one per token, taken at the position that predicted it


@dataclass(frozen=True)
class Trace:
    """What the model recorded in the forward passes that generated a caption."""

    tokens: tuple[str, ...] = ()  # joined, they spell the caption; an imported draft has none
    probabilities: tuple[float, ...] = ()  # one per token
    layers: tuple[LayerTrace, ...] = ()
    key_frames_us: tuple[int, ...] = ()
    cut_off: bool = False  # the length limit ended the sentence before the model did
    unknown: tuple[int, ...] = ()  # indices of teacher-forced tokens that are out of vocabulary


@dataclass(frozen=True)
class Draft:
    """A caption that a model generated for a span."""

    span: Span
    text: str
    score: float | None  # the geometric mean of the tokens' probabilities
    trace: Trace
    id: str = field(default_factory=new_id)
    # A packed `TraceDetail` on its way to the store. A draft that is loaded from the store has
    # None here, because the detail is large and is read only on request.
    detail: bytes | None = field(default=None, compare=False, repr=False)
    track: str = DEFAULT_TRACK
    fields: Fields = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Run:
    """One pass of a model over one video."""

    id: str
    model: str
    device: str
    provenance: Mapping[str, object]
    finished: bool
    drafts: tuple[Draft, ...]  # in start order
    suggests: bool = False  # its drafts are suggestions or trial results, and never become events
    strength: tuple[float, ...] = ()  # the proposer's boundary score at each second

    @property
    def is_trial(self) -> bool:
        return "trial" in self.provenance


class RevisionKind(StrEnum):
    """What a revision did to its event."""

    KEPT = "kept"
    REJECTED = "rejected"
    OPEN = "open"  # flagged, retimed or changed in bulk, but still to be reviewed
    REPLACED = "replaced"  # by its two halves, or by the event that it was merged into
    IMPORTED = "imported"  # read from a file or, with origins, made from an event that was
    NOTED = "noted"  # someone else set its flag, and nothing else changed


@dataclass(frozen=True)
class Revision:
    """The state in which one edit left an event."""

    event_id: str
    span: Span
    text: str
    draft_id: str | None
    fate: RevisionKind = RevisionKind.KEPT
    flag: str | None = None  # None if not flagged, and otherwise the note, which may be empty
    origins: tuple[str, ...] = ()  # the ids of the events that it was split or merged from
    track: str = DEFAULT_TRACK
    fields: Fields = field(default_factory=dict, hash=False)

    @property
    def texts(self) -> list[str]:
        """Everything in it that a person can type: the caption, the note and the text fields."""
        values = (self.text, self.flag, *self.fields.values())
        return [value for value in values if isinstance(value, str)]


@dataclass(frozen=True)
class VideoDecision:
    """An annotator's decision to finish, skip or reopen a whole video."""

    state: Literal["finished", "skipped", "reopened"]
    reason: str = ""


class EventStatus(StrEnum):
    """Where an event came from, and what its annotator has decided about it."""

    DRAFT = "draft"  # nobody has reviewed it
    ACCEPTED = "accepted"  # a draft that was kept unchanged
    EDITED = "edited"  # a draft or an imported event that was changed
    WRITTEN = "written"  # added by a person, without a draft
    IMPORTED = "imported"  # read from a file, and unchanged since
    REJECTED = "rejected"


@dataclass(frozen=True, slots=True)  # a long video has many, and slots make scanning them faster
class Event:
    """The current state of a captioned span, with the draft or the import that it came from."""

    id: str
    span: Span
    text: str
    status: EventStatus
    draft: Draft | None
    flag: str | None = None  # as in `Revision`
    origins: tuple[str, ...] = ()  # as in `Revision`
    imported: Revision | None = None  # the event as it was read from a file
    track: str = DEFAULT_TRACK
    fields: Fields = field(default_factory=dict, hash=False)

    @property
    def verbatim_text(self) -> str:
        """The caption with its imported spaces and line breaks, unless its words were changed."""
        if self.imported is not None and normalize_whitespace(self.imported.text) == self.text:
            return self.imported.text
        return self.text

    @property
    def is_label(self) -> bool:
        """Whether the event counts as ground truth: it has a caption or fields, and was kept."""
        if self.status in (EventStatus.DRAFT, EventStatus.REJECTED):
            return False
        return bool(self.text or self.fields)

    @property
    def is_caption_label(self) -> bool:
        """Whether it is a captioned label on the default track, which captioners learn from."""
        return self.track == DEFAULT_TRACK and bool(self.text) and self.is_label


@dataclass(frozen=True, slots=True)
class SourceDraft:
    """The draft that an exported event began as."""

    span: Span
    text: str
    model: str
    is_split_or_merged: bool = False  # the event was, so the draft may be of other footage


@dataclass(frozen=True, slots=True)
class Caption:
    """An event as it is read from an annotation file, or written to one."""

    span: Span
    text: str
    status: EventStatus | None = None
    annotator: str | None = None
    flag: str | None = None
    # The start and the end as the file gave them, if `span` has lost digits. In a model's results,
    # those below a microsecond can decide whether a tIoU reaches a threshold.
    raw_seconds: tuple[float, float] | None = field(default=None, compare=False, repr=False)
    track: str = DEFAULT_TRACK
    fields: Fields = field(default_factory=lambda: NO_FIELDS, hash=False)
    source: SourceDraft | None = field(default=None, compare=False, repr=False, kw_only=True)

    @property
    def exact_seconds(self) -> tuple[float, float]:
        """The start and the end in seconds, with all the precision that is known."""
        if self.raw_seconds is not None:
            return self.raw_seconds
        return self.span.exact_seconds


@dataclass(frozen=True, slots=True)
class CaptionedVideo:
    """A video with its captions, as it is read from an annotation file or written to one."""

    name: str
    duration_us: int  # 0 when unknown
    captions: tuple[Caption, ...]  # in the file's order
    splits: tuple[str, ...] = ()
    category: str = ""
    path: Path | None = None

    @property
    def extent_us(self) -> int:
        """The duration or, if that is unknown, the end of the last caption."""
        if self.duration_us:
            return self.duration_us
        return max((caption.span.end_us for caption in self.captions), default=0)

    @property
    def sorted_captions(self) -> list[Caption]:
        """The captions sorted by their start alone, as the official evaluators sort them."""
        return sorted(self.captions, key=lambda caption: caption.span.start_us)
