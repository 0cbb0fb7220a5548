"""The Dataset panel's three lists: validation issues, cases to adjudicate and a spot check."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import Video
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.quality.adjudication import (
    AdjudicationChoice,
    AdjudicationItem,
    choice_label,
)
from dvcapp.core.quality.case_cache import CaseCache
from dvcapp.core.quality.validation import ValidationIssue, find_split_leaks, validate_video
from dvcapp.core.sequences import changed_slices
from dvcapp.core.text import pluralize
from dvcapp.grounding.support import load_supports
from dvcapp.store.project import Project
from dvcapp.ui.dataset.case_list import CaseList, find_open_cases, is_slow_to_match
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.navigation import NavigationController
from dvcapp.ui.project.writer import WriteKind
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.workflows import editing
from dvcapp.workflows.grounding.verifying import support_issues
from dvcapp.workflows.spelling import Speller
from dvcapp.workflows.team import adjudication, spot_check
from dvcapp.workflows.team.bulk_settling import (
    SettlingPlan,
    SettlingRules,
    apply_settling,
    plan_settling,
)
from dvcapp.workflows.team.spot_check import SpotCheckItem

QualityListKind = Literal["checks", "cases", "spot_check"]
QualityItem = ValidationIssue | AdjudicationItem | SpotCheckItem


class QualityController(QObject):
    """Builds a list in the background, and then keeps it current for the video being edited."""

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
        self.sample_size = spot_check.DEFAULT_SAMPLE_SIZE
        self.seed = 0
        self._speller: Speller | None = None
        self._row = 0  # of `current` or, once that has left the list, of the item that followed it
        self._listed_annotations: VideoAnnotations | None = None  # the shown video's, as listed
        self._case_caches: dict[str, CaseCache] = {}  # by video id
        # The worker starts from the event loop, by when the document has read the shown video.
        self._start_timer = QTimer(self, singleShot=True)
        self._start_timer.timeout.connect(self._start_worker)
        self._worker = GeneratorWorker(self)
        self._worker.yielded.connect(self._on_list_built)
        self._worker.failed.connect(document.failed)
        document.project_changed.connect(lambda: self.show_list(None))
        document.reloaded.connect(self._rebuild)
        document.other_videos_undone.connect(self._rebuild)
        document.settings_changed.connect(self._rebuild)
        document.events_changed.connect(self._update_shown_video)

    @property
    def current_case(self) -> AdjudicationItem | None:
        """The case that a key would settle. Its video must be on the screen."""
        item, video = self.current, self._document.video
        if isinstance(item, AdjudicationItem) and video is not None and item.video.id == video.id:
            return item
        return None

    @property
    def current_row(self) -> int | None:
        return None if self.current is None else self._row

    @property
    def current_spot_check(self) -> SpotCheckItem | None:
        return self.current if isinstance(self.current, SpotCheckItem) else None

    def show_list(self, kind: QualityListKind | None) -> None:
        self.kind = kind
        self.items = []
        self.current = None
        self._case_caches = {}
        self._row = 0
        if kind == "cases" and self._document.annotator != CONSENSUS:
            self._document.refresh(CONSENSUS)
        self._rebuild()

    def check_again(self) -> None:
        """Run the checks again if they are listed, because captions have been verified."""
        if self.kind == "checks":
            self._rebuild()

    def check_shown_video_again(self) -> None:
        if self.kind == "checks":
            self._listed_annotations = None
            self._update_shown_video()

    def resample(self, size: int, seed: int) -> None:
        self.sample_size = size
        self.seed = seed
        self.show_list("spot_check")

    def set_project_settings(self, settings: ProjectSettings) -> None:
        """Save those fields of `settings` that differ from the project's."""
        saved = vars(self._document.project_settings)
        changes = {name: value for name, value in vars(settings).items() if value != saved[name]}
        self._document.update_settings(changes)

    def set_speller(self, speller: Speller | None) -> None:
        """Have the checks list the words that `speller` does not know, or with None no words."""
        if speller != self._speller:
            self._speller = speller
            if self.kind == "checks":
                self._rebuild()

    def set_split(self, name: str) -> None:
        """Put the shown video in a split."""
        document, video = self._document, self._document.video
        if video is None:
            return

        def on_saved(videos: list[Video]) -> None:
            document.update_video(videos[0])
            self._rebuild()

        document.write(
            f"the split of {video.name}",
            run=lambda project: editing.assign_split(project, [video], name),
            on_saved=on_saved,
        )
        document.writer.wait_briefly()

    def step(self, offset: int) -> None:
        if self.current is None and offset > 0:
            offset -= 1  # the next item has already moved up into this row
        row = self._row + offset
        if row < 0:
            self._document.announced.emit("This is the first item in the list")
        elif row >= len(self.items):
            self._document.announced.emit("This is the last item in the list")
        else:
            self.go_to(row)

    def go_to(self, row: int) -> None:
        """Show an item, and edit as the annotator whom it concerns."""
        document, item = self._document, self.items[row]
        self.current = item
        self._row = row
        annotator = _annotator_to_edit_as(item)
        if annotator is not None and annotator != document.annotator:
            if not document.refresh(annotator):
                return
            document.announced.emit(f"Now editing as {annotator}, whose event this is")
        if document.video is None or document.video.id != item.video.id:
            document.show_video(document.videos.get(item.video.id))
        if isinstance(item, AdjudicationItem):
            if [event.id for event in document.selected_events] != [_draft_id_of(item)]:
                document.select(_draft_id_of(item))
            self._navigation.seek(item.span.start_us)
        elif item.event is not None:
            document.select(item.event.id)
            self._navigation.seek(item.event.span.start_us)
        self.changed.emit()

    def adjudicate(self, choice: AdjudicationChoice | int, *, editing: bool = False) -> None:
        """Settle the current case. A number stands for the annotator in that position.

        The next case follows or, with `editing`, the chosen caption opens in the editor.
        """
        document, case = self._document, self.current_case
        if case is None:
            return
        if isinstance(choice, int):
            annotators = list(case.events_by_annotator)
            choice = annotators[choice] if choice < len(annotators) else ""
        if choice not in case.choices:
            offered = ", ".join(map(choice_label, case.choices))
            document.announced.emit(f"The choices for this case are: {offered}")
            return
        if not document.save_typing():
            return
        if document.annotator != CONSENSUS and not document.refresh(CONSENSUS):
            return
        if document.annotations is None:
            return
        cache = self._case_cache_of(document.annotations)
        chosen = adjudication.VideoChoices(
            document.annotations,
            cache.open_cases(document.annotations),
            [(case, choice)],
            are_new=not cache.was_settled_before(case),
        )
        edit = adjudication.consensus_edit(f"Take {choice_label(choice)}", [chosen])
        # Selecting the next case's draft with the edit saves showing the events twice.
        following = self.items[self._row + 1 : self._row + 2]
        select = [] if editing else [_draft_id_of(item) for item in following]
        if not document.apply(edit, select):
            return
        if editing:
            self._navigation.go_to_event(edit.event_ids[0])
            self.caption_focus_requested.emit()
        else:
            self._go_to_nearest_row()

    def adjudicate_easy(self) -> None:
        rules = SettlingRules(easy=True)
        self._settle(lambda project: plan_settling(project, rules), "easy case")

    def settle(self, plan: SettlingPlan) -> None:
        """Save a plan that the user has previewed."""
        self._settle(lambda project: plan, "case")

    def _settle(self, make_plan: Callable[[Project], SettlingPlan], noun: str) -> None:
        document = self._document

        def run(project: Project) -> int:
            return len(apply_settling(project, make_plan(project)).rulings)

        def on_saved(count: int) -> None:
            document.refresh(CONSENSUS)
            document.announced.emit(f"Settled {pluralize(count, noun)}. You can undo this")

        if document.save_typing():
            document.write(f"settling the {noun}s", run, on_saved, WriteKind.BULK)
            document.writer.wait_briefly()

    def send_back(self, note: str) -> None:
        """Flag the current spot-check item for its annotator."""
        document, item = self._document, self.current_spot_check
        if item is None:
            return
        lead = document.annotator

        def on_saved(_result: None) -> None:
            document.refresh()
            document.announced.emit("Flagged. The note goes back with the annotator's next package")

        document.write(
            f"the note for {item.annotator}",
            run=lambda project: spot_check.send_back(project, [item], note, lead),
            on_saved=on_saved,
        )
        document.writer.wait_briefly()

    def close(self) -> None:
        self._start_timer.stop()
        self._worker.close()

    def _go_to_nearest_row(self) -> None:
        if self.items:
            self.go_to(min(self._row, len(self.items) - 1))

    def _rebuild(self) -> None:
        self.is_ready = False
        self._worker.cancel()
        if self.kind is not None:
            self._start_timer.start()
        self.changed.emit()

    def _start_worker(self) -> None:
        project = self._document.project
        if project is None or self.kind is None:
            return
        if self.kind == "cases":
            self._worker.start(find_open_cases(project.path, self._document.annotations))
        else:
            self._worker.start(
                _build_list(project.path, self.kind, self.sample_size, self.seed, self._speller)
            )

    def _case_cache_of(self, annotations: VideoAnnotations) -> CaseCache:
        return self._case_caches.setdefault(annotations.video.id, CaseCache())

    def _on_list_built(self, result: list[QualityItem] | CaseList) -> None:
        items: list[QualityItem]
        if isinstance(result, CaseList):
            items, self._case_caches = list(result.cases), result.caches
        else:
            items = result
        self.is_ready = True
        self._listed_annotations = None
        self._set_items(items)
        self._update_shown_video()
        if self.kind == "cases" and self.current is None:
            self._go_to_nearest_row()

    def _update_shown_video(self) -> None:
        """Replace the shown video's items. A spot check stays as it was drawn."""
        annotations = self._document.annotations
        if not self.is_ready or self.kind is None or self.kind == "spot_check":
            return
        if annotations is None or annotations is self._listed_annotations:
            return
        self._listed_annotations = annotations
        updated: Sequence[QualityItem]
        if self.kind == "cases":
            cache = self._case_cache_of(annotations)
            if is_slow_to_match(annotations) and not cache.follow(annotations):
                self._rebuild()  # an annotator's own events have changed
                return
            updated = cache.open_cases(annotations)
        else:
            updated = _check_video(annotations, self._document.project_settings, self._speller)
        key = True, annotations.video.name  # the `_sort_key` of this video's items
        start = bisect_left(self.items, key, key=_sort_key)
        stop = bisect_right(self.items, key, key=_sort_key)
        self._set_items([*self.items[:start], *updated, *self.items[stop:]])

    def _set_items(self, items: list[QualityItem]) -> None:
        """Show a new list, and stay on the current item if it is still there."""
        row = self._new_row_of_current(items)
        self.items = items
        self.current = None
        if row is not None:
            self._row = row
            self.current = items[row]
        self.changed.emit()

    def _new_row_of_current(self, items: list[QualityItem]) -> int | None:
        if self.current is None:
            return None
        removed, added = changed_slices(self.items, items)
        if self._row < removed.start:
            return self._row
        if self._row >= removed.stop:
            return self._row + len(items) - len(self.items)
        wanted = _identity(self.current)
        rows = range(added.start, added.stop)
        return next((row for row in rows if _identity(items[row]) == wanted), None)


def _build_list(
    path: Path, kind: QualityListKind, sample_size: int, seed: int, speller: Speller | None
) -> Iterator[Sequence[QualityItem] | None]:
    with Project(path) as project:
        videos = project.load_annotations()
        settings = project.settings
    if kind == "spot_check":
        yield spot_check.sample_spot_check_items(videos, sample_size, seed)
        return
    items = list(find_split_leaks(annotations.video for annotations in videos))
    for annotations in videos:
        items += _check_video(annotations, settings, speller)
        yield None
    yield items


def _check_video(
    annotations: VideoAnnotations, settings: ProjectSettings, speller: Speller | None
) -> list[ValidationIssue]:
    issues = validate_video(annotations, settings)
    issues += support_issues(annotations, load_supports(annotations.video.fingerprint))
    if speller is not None:
        issues += speller.find_issues(annotations, settings)
    return issues


def _annotator_to_edit_as(item: QualityItem) -> str | None:
    if isinstance(item, ValidationIssue):
        return item.annotator
    if isinstance(item, AdjudicationItem):
        return CONSENSUS
    return None


def _draft_id_of(item: QualityItem) -> str:
    """Return the id of a case's first draft, or "" if there is none."""
    return item.drafts[0].id if isinstance(item, AdjudicationItem) and item.drafts else ""


def _is_split_leak(item: QualityItem) -> bool:
    return isinstance(item, ValidationIssue) and item.kind == "two-splits"


def _sort_key(item: QualityItem) -> tuple[bool, str]:
    """Leaks between splits go first, since they concern the whole project."""
    return not _is_split_leak(item), item.video.name


def _identity(item: QualityItem) -> object:
    """Return a value by which an item is recognised after its list has been rebuilt."""
    if isinstance(item, AdjudicationItem):
        return item.id
    if isinstance(item, SpotCheckItem):
        return item.video.id, item.annotator, item.event.id
    subject = item.event.id if item.event else item.detail
    return item.kind, item.video.id, item.annotator, subject
