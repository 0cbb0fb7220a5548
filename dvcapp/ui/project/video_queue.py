"""Which videos are listed, and in what order."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation.records import Video
from dvcapp.core.quality.review_progress import ReviewProgress, ReviewStage
from dvcapp.ui.project.document import Document


@dataclass(frozen=True)
class VideoFilter:
    title: str
    matches: Callable[[ReviewProgress, bool], object]  # also given whether the file is missing


FILTERS = {
    "all": VideoFilter("All videos", lambda summary, lost: True),
    "doubtful": VideoFilter(
        "Not reviewed, doubtful first", lambda summary, _: not summary.is_concluded
    ),
    "open": VideoFilter("Not reviewed", lambda summary, _: not summary.is_concluded),
    "flagged": VideoFilter("Flagged", lambda summary, _: summary.flagged),
    "finished": VideoFilter("Finished", lambda summary, _: summary.stage is ReviewStage.FINISHED),
    "skipped": VideoFilter("Skipped", lambda summary, _: summary.stage is ReviewStage.SKIPPED),
    "new": VideoFilter("Not drafted", lambda summary, _: summary.needs_drafts),
    "lost": VideoFilter("File missing", lambda _, lost: lost),
}


class VideoQueue(QObject):
    """The order is fixed when a filter is chosen, so that it does not shift as work goes on."""

    changed = Signal()

    def __init__(self, parent: QObject, document: Document) -> None:
        super().__init__(parent)
        self._document = document
        self.filter = "all"
        self.search = ""
        self.ids: list[str] = []
        self._considered: set[str] = set()
        document.project_changed.connect(lambda: self.set_filter("all", ""))
        for signal in (document.reloaded, document.summaries_loaded):
            signal.connect(lambda: self.set_filter(self.filter, self.search))
        document.videos_changed.connect(self._take_in)

    def set_filter(self, name: str, search: str) -> None:
        self.filter, self.search = name, search
        self.ids, self._considered = [], set()
        self._take_in()

    def neighbour(self, offset: int) -> Video | None:
        shown = self._document.video
        index = self.ids.index(shown.id) + offset if shown and shown.id in self.ids else 0
        return self._document.videos[self.ids[index]] if 0 <= index < len(self.ids) else None

    def upcoming(self) -> list[Video]:
        """Return the other listed videos that still need work, from the shown one onwards."""
        document, ids = self._document, self.ids
        if document.video is not None and document.video.id in ids:
            index = ids.index(document.video.id)
            ids = ids[index + 1 :] + ids[:index]
        return [document.videos[key] for key in ids if not document.summaries[key].is_concluded]

    def _take_in(self) -> None:
        """Place the videos that are new to the list."""
        videos, summaries = self._document.videos, self._document.summaries
        if fresh := videos.keys() - self._considered:
            self._considered |= fresh
            listed = sorted(filter(self._passes, fresh), key=lambda key: videos[key].name)
            if self.filter == "doubtful":
                self.ids = self.ids + sorted(
                    listed, key=lambda key: summaries[key].uncertainty.sort_key
                )
            else:
                self.ids = sorted([*self.ids, *listed], key=lambda key: videos[key].name)
        self.changed.emit()

    def _passes(self, video_id: str) -> bool:
        document = self._document
        if self.filter == "all" and not self.search:
            return True
        summary = document.summaries[video_id]
        text = f"{document.videos[video_id].name.casefold()}\n{summary.search_text}"
        found = all(word in text for word in self.search.casefold().split())
        return found and bool(
            FILTERS[self.filter].matches(summary, video_id in document.missing_ids)
        )
