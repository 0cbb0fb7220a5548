"""The list of videos to work through: its filter, its search text and its order."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, filterfalse, islice

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation.event_filter import EventFilter, filter_in_search
from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.records import Event, Video
from dvcapp.core.quality.review_progress import ReviewProgress, ReviewStage, searchable_text
from dvcapp.core.support import CaptionSupport
from dvcapp.core.text import fold_for_search
from dvcapp.ui.project.document import Document


@dataclass(frozen=True)
class VideoFilter:
    """A choice in the video list's filter menu."""

    title: str
    matches: Callable[[ReviewProgress], bool] = lambda progress: True
    only_missing_files: bool = False


# The keys are stored in the user's settings.
FILTERS = {
    "all": VideoFilter("All videos"),
    "doubtful": VideoFilter(
        "Not reviewed, doubtful first", lambda progress: not progress.is_concluded
    ),
    "open": VideoFilter("Not reviewed", lambda progress: not progress.is_concluded),
    "flagged": VideoFilter("Flagged", lambda progress: bool(progress.flagged)),
    "finished": VideoFilter("Finished", lambda progress: progress.stage is ReviewStage.FINISHED),
    "skipped": VideoFilter("Skipped", lambda progress: progress.stage is ReviewStage.SKIPPED),
    "new": VideoFilter("Not drafted", lambda progress: progress.needs_drafts),
    "lost": VideoFilter("File missing", only_missing_files=True),
}


class VideoQueue(QObject):
    """The listed videos. Their order is fixed when a filter is chosen, so work cannot shift it."""

    changed = Signal()

    def __init__(self, parent: QObject, document: Document) -> None:
        super().__init__(parent)
        self._document = document
        self.filter = "all"
        self.search = ""
        self.ids: list[str] = []  # it is replaced, and never changed
        self._rows: dict[str, int] = {}  # of `ids`
        self.doubts: dict[str, CaptionSupport] = {}  # each video's worst verified caption, by id
        self._event_filter = EventFilter()  # set if the search is like "action=grasp"
        self._ids_with_match: set[str] = set()  # of the videos with an event that passes it
        self._filtered_count = 0  # the filter has been applied to this many of the videos
        document.project_changed.connect(lambda: self.set_filter("all", search=""))
        for signal in (document.reloaded, document.summaries_loaded):
            signal.connect(lambda: self.set_filter(self.filter, self.search))
        document.videos_changed.connect(self._add_new_videos)

    def set_filter(self, name: str, search: str) -> None:
        self.filter = name
        self.search = search
        self._event_filter = filter_in_search(self._document.schema, search)
        self._ids_with_match = self._find_matching_videos() if self._event_filter else set()
        self.ids = []
        self._rows = {}
        self._filtered_count = 0
        self._add_new_videos()

    def sort_doubtful_again(self) -> None:
        """Call this when verifying has changed `doubts`."""
        if self.filter == "doubtful":
            self.set_filter(self.filter, self.search)

    def row_of(self, video_id: str) -> int | None:
        """Return a video's position in the list, or None if it is not listed."""
        return self._rows.get(video_id)

    def neighbour(self, offset: int) -> Video | None:
        """Return the video `offset` rows from the shown one or, if that is unlisted, the first."""
        row = self._shown_row()
        index = 0 if row is None else row + offset
        if 0 <= index < len(self.ids):
            return self._document.videos[self.ids[index]]
        return None

    def upcoming(self) -> Iterator[Video]:
        """Yield the other listed videos that still need work, from the shown one onwards."""
        videos, concluded_ids = self._document.videos, self._document.summaries.concluded_ids
        if len(concluded_ids) == len(videos):
            return
        shown_row = self._shown_row()
        rows: Iterable[int] = range(len(self.ids))
        if shown_row is not None:
            rows = chain(range(shown_row + 1, len(self.ids)), range(shown_row))
        # Built-in functions pass over thousands of finished videos far faster than a loop would.
        for video_id in filterfalse(concluded_ids.__contains__, map(self.ids.__getitem__, rows)):
            yield videos[video_id]

    def best_match(self, events: Sequence[Event]) -> Event | None:
        """Return the first event with the search's whole phrase, or else with most of its words."""
        if self._event_filter:
            return next(filter(self._event_filter.matches, without_rejected(events)), None)
        words = fold_for_search(self.search).split()
        if not words:
            return None

        def score(event: Event) -> tuple[bool, int]:
            text = searchable_text(event)
            return " ".join(words) in text, sum(word in text for word in words)

        best = max(events, key=score, default=None)
        return best if best is not None and any(score(best)) else None

    def _find_matching_videos(self) -> set[str]:
        document = self._document
        events_by_video = document.read(lambda p: p.load_events_by_video(document.annotator))
        return {
            video_id
            for video_id, events in (events_by_video or {}).items()
            if any(map(self._event_filter.matches, without_rejected(events)))
        }

    def _shown_row(self) -> int | None:
        shown = self._document.video
        return None if shown is None else self.row_of(shown.id)

    def _add_new_videos(self) -> None:
        videos = self._document.videos
        if self._filtered_count < len(videos):
            listed = list(islice(videos, self._filtered_count, None))
            self._filtered_count = len(videos)
            if self.filter != "all" or self.search:
                listed = list(filter(self._matches, listed))
            if self.filter == "doubtful":
                summaries = self._document.summaries
                listed.sort(key=videos.name_of)
                listed.sort(key=lambda key: summaries[key].uncertainty.sort_key)
                listed.sort(key=self._lowest_support)  # the picture outweighs the model's doubts
                self.ids = [*self.ids, *listed]
            else:
                self.ids = sorted([*self.ids, *listed], key=videos.name_of)
            self._rows = dict(zip(self.ids, count()))
        self.changed.emit()

    def _lowest_support(self, video_id: str) -> float:
        return self.doubts[video_id].support if video_id in self.doubts else math.inf

    def _matches(self, video_id: str) -> bool:
        document, video_filter = self._document, FILTERS[self.filter]
        if video_filter.only_missing_files and video_id not in document.missing_ids:
            return False
        progress = document.summaries[video_id]
        if self._event_filter:
            return video_id in self._ids_with_match and video_filter.matches(progress)
        if self.search:
            text = f"{fold_for_search(document.videos.name_of(video_id))}\n{progress.search_text}"
            if not all(word in text for word in fold_for_search(self.search).split()):
                return False
        return video_filter.matches(progress)
