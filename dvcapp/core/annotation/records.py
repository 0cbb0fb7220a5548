"""Models produce drafts in a run. People make edits, whose revisions define events."""

import hashlib
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal

from dvcapp.core.time import Span


def new_id() -> str:
    return uuid.uuid4().hex


def stable_id(*parts: object) -> str:
    """Return the id that the same thing gets in every project, so that merging finds it again."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def normalize_whitespace(text: str) -> str:
    """A caption is one line, with single spaces."""
    return " ".join(text.split())


@dataclass(frozen=True)
class Video:
    id: str
    name: str  # what files and the command line call the video's id
    duration_us: int  # 0 when unknown, as for imported subtitles
    fingerprint: str | None
    path: Path | None
    splits: tuple[str, ...] = ()  # more than one is a fault, which the checks report
    category: str = ""


@dataclass(frozen=True)
class LayerTrace:
    name: str
    alpha: tuple[float, ...]  # for each token, at the position that predicted it


@dataclass(frozen=True)
class Trace:
    """What happened in the forward passes that wrote a caption."""

    tokens: tuple[str, ...] = ()  # joined, they spell the caption; an imported draft has none
    probabilities: tuple[float, ...] = ()
    layers: tuple[LayerTrace, ...] = ()
    key_frames_us: tuple[int, ...] = ()
    cut_off: bool = False  # the length limit, not the model, ended the sentence
    unknown: tuple[int, ...] = ()  # the tokens of a forced sentence that the model has no word for


@dataclass(frozen=True)
class Draft:
    span: Span
    text: str
    score: float | None  # the geometric mean of the tokens' probabilities
    trace: Trace
    id: str = field(default_factory=new_id)
    # A packed `Detail`, on its way to the store. It is read back only when it is asked for.
    detail: bytes | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Run:
    """One pass of a model over one video."""

    id: str
    model: str
    device: str
    provenance: Mapping[str, object]
    finished: bool
    drafts: tuple[Draft, ...]  # in start order
    suggests: bool = False  # its drafts are suggestions or a trial's, and never become events
    strength: tuple[float, ...] = ()  # of the proposer's case for a boundary, at each second

    @property
    def is_trial(self) -> bool:
        return "trial" in self.provenance


class RevisionKind(StrEnum):
    KEPT = "kept"
    REJECTED = "rejected"
    OPEN = "open"  # flagged or changed in bulk, but still to be reviewed
    REPLACED = "replaced"  # by its halves, or by the event that it was merged into
    IMPORTED = "imported"
    NOTED = "noted"  # by someone else, who sets the flag and leaves the rest alone


@dataclass(frozen=True)
class Revision:
    """An event as one edit left it."""

    event_id: str
    span: Span
    text: str
    draft_id: str | None
    fate: RevisionKind = RevisionKind.KEPT
    flag: str | None = None  # the note of a flagged event, which may be empty
    origins: tuple[str, ...] = ()  # the events that it was split or merged from


@dataclass(frozen=True)
class VideoDecision:
    """What an annotator has concluded about a whole video."""

    state: Literal["finished", "skipped", "reopened"]
    reason: str = ""


class EventStatus(StrEnum):
    DRAFT = "draft"  # nobody has decided on it
    ACCEPTED = "accepted"
    EDITED = "edited"
    WRITTEN = "written"
    IMPORTED = "imported"
    REJECTED = "rejected"


@dataclass(frozen=True)
class Event:
    """A span and its caption as they stand now, with the draft that they came from."""

    id: str
    span: Span
    text: str
    status: EventStatus
    draft: Draft | None
    flag: str | None = None
    origins: tuple[str, ...] = ()
    imported: Revision | None = None  # as it came from a file

    @property
    def verbatim_text(self) -> str:
        """The caption with the spaces and line breaks that it came with, if its words stand."""
        source = self.imported
        return (
            source.text if source and normalize_whitespace(source.text) == self.text else self.text
        )

    @property
    def is_label(self) -> bool:
        """Whether a person vouches for this caption."""
        return self.status not in (EventStatus.DRAFT, EventStatus.REJECTED) and bool(self.text)


@dataclass(frozen=True)
class Caption:
    """An event as a file holds it."""

    span: Span
    text: str
    status: EventStatus | None = None
    annotator: str | None = None
    flag: str | None = None
    # Its seconds, unrounded. In a model's results, their last digits can decide a tie in tIoU.
    raw_seconds: tuple[float, float] | None = field(default=None, compare=False, repr=False)

    @property
    def exact_seconds(self) -> tuple[float, float]:
        return self.raw_seconds or self.span.exact_seconds


@dataclass(frozen=True)
class CaptionedVideo:
    name: str
    duration_us: int  # 0 when unknown
    captions: tuple[Caption, ...]  # in the file's order
    splits: tuple[str, ...] = ()
    category: str = ""
    path: Path | None = None

    @property
    def extent_us(self) -> int:
        """The duration or, where that is unknown, the end of the last caption."""
        return self.duration_us or max((c.span.end_us for c in self.captions), default=0)

    @property
    def sorted_captions(self) -> list[Caption]:
        """The captions by their start alone, as the evaluators sort them."""
        return sorted(self.captions, key=lambda caption: caption.span.start_us)
