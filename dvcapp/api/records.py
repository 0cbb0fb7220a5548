"""The records that the API returns, with attributes named after the keys of an export."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

ReviewStatus = Literal["draft", "accepted", "edited", "written", "imported", "rejected"]


@dataclass(frozen=True, kw_only=True)
class VideoInfo:
    """A video of a project."""

    video_id: str
    path: Path | None  # None if the video was imported without its file
    duration: float | None  # in seconds, or None if it is unknown
    splits: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class EventInfo:
    """An event or a draft, as it was when it was returned. Times are in seconds."""

    video_id: str
    start: float
    end: float
    caption: str
    status: ReviewStatus
    track: str  # "" for the default track
    fields: Mapping[str, Any]
    flag: str | None  # None if it is not flagged, and otherwise the note, which may be empty
    # The draft that it began as: its caption, its model, and its tokens' mean probability.
    draft_caption: str | None
    model: str | None
    score: float | None
    id: str

    def __hash__(self) -> int:
        return hash(self.id)  # the generated method would fail on `fields`
