"""The lead's three lists, and going through them: problems, cases and a spot check."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import Video
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.quality import adjudication
from dvcapp.core.quality.adjudication import AdjudicationChoice, AdjudicationItem, choice_label
from dvcapp.core.quality.validation import ValidationIssue, find_split_leaks, validate_video
from dvcapp.core.splits import distinct_splits
from dvcapp.core.text import pluralize
from dvcapp.store.project import Project
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.navigation import NavigationController
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.workflows.team import adjudication as settling
from dvcapp.workflows.team import spot_check
from dvcapp.workflows.team.spot_check import SpotCheckItem

QualityListKind = Literal["checks", "cases", "spot_check"]
QualityItem = ValidationIssue | AdjudicationItem | SpotCheckItem


class QualityController(QObject):
    """A list is made in the background, and then kept up for whichever video is edited."""

    changed = Signal()
    caption_focus_requested = Signal()

    def __init__(self, document: Document, navigation: NavigationController) -> None:
        super().__init__(document)
        self._document = document
        self._navigation = navigation
        self.kind: QualityListKind | None = None
        self.items: list[QualityItem] = []
        self.current: QualityItem | None = None
        self.is_ready = False
        self.sample_size, self.seed = spot_check.DEFAULT_SAMPLE_SIZE, 0
        self._place = 0  # of `current` or, once that has been dealt with, of what followed it
        self._seen: object = None
        self._reading = GeneratorWorker(self)
        self._reading.yielded.connect(self._take)
        self._reading.failed.connect(document.failed)
        document.project_changed.connect(lambda: self.show_list(None))
        document.reloaded.connect(self._read)
        document.events_changed.connect(self._keep_up)

    @property
    def current_case(self) -> AdjudicationItem | None:
        """The case that a key would settle, which is one that is on the screen."""
        current, shown = self.current, self._document.video
        return (
            current
            if isinstance(current, AdjudicationItem) and shown and current.video.id == shown.id
            else None
        )

    @property
    def current_spot_check(self) -> SpotCheckItem | None:
        return self.current if isinstance(self.current, SpotCheckItem) else None

    def show_list(self, kind: QualityListKind | None) -> None:
        self.kind, self.items, self.current, self._place = kind, [], None, 0
        if kind == "cases" and self._document.annotator != CONSENSUS:
            self._document.refresh(CONSENSUS)
        self._read()

    def resample(self, size: int, seed: int) -> None:
        self.sample_size, self.seed = size, seed
        self.show_list("spot_check")

    def set_project_settings(self, terms: ProjectSettings) -> None:
        if self._document.project is not None:
            self._document.project.settings = self._document.project_settings = terms
            self._read()

    def set_split(self, name: str) -> None:
        document = self._document
        if document.project is not None and document.video is not None:
            video = replace(document.video, splits=distinct_splits([name]))
            document.project.videos.save(video)
            document.update_video(video)
            self._read()

    def step(self, offset: int) -> None:
        place = self._place + (offset if self.current is not None else min(offset, 0))
        if 0 <= place < len(self.items):
            self.go_to(place)
        else:
            self._document.announced.emit("The list has no more that way")

    def go_to(self, place: int) -> None:
        document, item = self._document, self.items[place]
        self.current, self._place = item, place
        owner = (
            item.annotator
            if isinstance(item, ValidationIssue)
            else CONSENSUS
            if isinstance(item, AdjudicationItem)
            else None
        )
        if owner not in (None, document.annotator):
            if not document.refresh(owner):
                return
            document.announced.emit(f"Now working as {owner}, whose event this is")
        if document.video is None or document.video.id != item.video.id:
            document.show_video(document.videos.get(item.video.id))
        if isinstance(item, AdjudicationItem):
            document.select(next((draft.id for draft in item.drafts), ""))
            self._navigation.seek(item.span.start_us)
        elif item.event is not None:
            document.select(item.event.id)
            self._navigation.seek(item.event.span.start_us)
        self.changed.emit()

    def adjudicate(self, choice: AdjudicationChoice | int, *, editing: bool = False) -> None:
        """Take a choice, or the side with that number, and go on to the next case."""
        document, case = self._document, self.current_case
        if case is None or document.project is None or document.video is None:
            return
        if isinstance(choice, int):
            choice = next(iter(list(case.events_by_annotator)[choice:]), "")
        if choice not in case.choices:
            document.announced.emit(
                f"This case offers {', '.join(map(choice_label, case.choices))}"
            )
            return
        if not document.save_typing() or not (
            document.annotator == CONSENSUS or document.refresh(CONSENSUS)
        ):
            return
        [work] = document.project.load_annotations(document.video)
        settling.record_adjudications(
            document.project, f"Take {choice_label(choice)}", [(work, [(case, choice)])]
        )
        document.update_video(document.video)
        document.announced.emit(f"Saved: took {choice_label(choice)}")
        if editing:
            self._navigation.go_to_event(adjudication.adjudicate(work, case, choice)[0].event_id)
            self.caption_focus_requested.emit()
        elif self.items:
            self.go_to(min(self._place, len(self.items) - 1))

    def adjudicate_easy(self) -> None:
        document = self._document
        if document.project is not None and document.save_typing():
            count = settling.adjudicate_easy_items(document.project)
            document.refresh(CONSENSUS)
            document.announced.emit(
                f"Settled {pluralize(count, 'easy case')}. Undo takes that back"
            )

    def send_back(self, note: str) -> None:
        document = self._document
        if document.project is not None and self.current_spot_check is not None:
            spot_check.send_back(
                document.project, [self.current_spot_check], note, document.annotator
            )
            document.refresh()
            document.announced.emit("Flagged. Hand out packages to send such notes back")

    def close(self) -> None:
        self._reading.close()

    def _read(self) -> None:
        project, self.is_ready = self._document.project, False
        self._reading.cancel()
        if project is not None and self.kind is not None:
            self._reading.start(_listed(project.path, self.kind, self.sample_size, self.seed))
        self.changed.emit()

    def _take(self, items: list[QualityItem]) -> None:
        self.is_ready, self._seen = True, None
        self._set(items)
        self._keep_up()
        if self.kind == "cases" and self.current is None and self.items:
            self.go_to(min(self._place, len(self.items) - 1))

    def _keep_up(self) -> None:
        document, video = self._document, self._document.video
        if not self.is_ready or self.kind == "spot_check" or self._seen is document.events:
            return
        self._seen = document.events
        if document.project is not None and video is not None:
            [work] = document.project.load_annotations(video)
            others = [item for item in self.items if not _is_about(item, video)]
            fresh = _items_in(work, self.kind, document.project_settings)
            self._set(sorted([*others, *fresh], key=_order))

    def _set(self, items: list[QualityItem]) -> None:
        keys, key = [_key(item) for item in items], self.current and _key(self.current)
        if key in keys:
            self._place = keys.index(key)
        self.items, self.current = items, items[self._place] if key in keys else None
        self.changed.emit()


def _listed(
    path: Path, kind: QualityListKind, size: int, seed: int
) -> Iterator[Sequence[QualityItem] | None]:
    with Project(path) as project:
        works, terms = project.load_annotations(), project.settings
    if kind == "spot_check":
        yield spot_check.sample_spot_check_items(works, size, seed)
        return
    items: list[QualityItem] = (
        [*find_split_leaks(work.video for work in works)] if kind == "checks" else []
    )
    for work in works:
        items += _items_in(work, kind, terms)
        yield None
    yield items


def _items_in(
    work: VideoAnnotations, kind: QualityListKind | None, terms: ProjectSettings
) -> Sequence[QualityItem]:
    return validate_video(work, terms) if kind == "checks" else adjudication.open_cases(work)


def _is_leak(item: QualityItem) -> bool:
    return isinstance(item, ValidationIssue) and item.kind == "two-splits"


def _is_about(item: QualityItem, video: Video) -> bool:
    return item.video.id == video.id and not _is_leak(item)


def _order(item: QualityItem) -> tuple[bool, str]:
    return not _is_leak(item), item.video.name


def _key(item: QualityItem) -> object:
    if isinstance(item, ValidationIssue):
        return (
            item.kind,
            item.video.id,
            item.annotator,
            item.event.id if item.event else item.detail,
        )
    return (
        item.id
        if isinstance(item, AdjudicationItem)
        else (item.video.id, item.annotator, item.event.id)
    )
