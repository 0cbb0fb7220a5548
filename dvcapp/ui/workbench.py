"""The panels, docked around the video, and kept showing the document."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import (
    QMainWindow,
    QStackedWidget,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from dvcapp.core.annotation.events import current_events, latest_run
from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.records import Event
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.dataset.controller import QualityListKind
from dvcapp.ui.inspector.overlays import TraceOverlays
from dvcapp.ui.inspector.page import InspectorPage
from dvcapp.ui.panels.editor import EventEditor
from dvcapp.ui.panels.events import EventList
from dvcapp.ui.panels.history import HistoryList
from dvcapp.ui.panels.timeline_tools import TimelineTools
from dvcapp.ui.panels.transport import TransportBar
from dvcapp.ui.panels.video_view import VideoView
from dvcapp.ui.panels.videos import VideoPanel
from dvcapp.ui.services import Services
from dvcapp.ui.timeline.view import Timeline
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.dock import Dock, DockId

if TYPE_CHECKING:
    from dvcapp.ui.dataset.panel import DatasetPanel
    from dvcapp.ui.inspector.ranking import RankingPanel

_Area = Qt.DockWidgetArea
_LEAD_PX = 340


class Workbench(QMainWindow):
    def __init__(self, parts: Services, commands: ActionCollection) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self._parts = parts
        self._document = parts.document
        self._commands = commands
        self._under: Sequence[Event] = ()
        self.videos = VideoPanel(parts.document, parts.video_queue)
        self.video_view = VideoView()
        self.transport = TransportBar(parts.player, commands, parts.settings)
        self.inspector_page = InspectorPage(parts, commands)
        self.alpha = self.inspector_page.alpha
        self.history = HistoryList()
        self.events = EventList()
        self.editor = EventEditor(commands, parts.settings)
        self.timeline = Timeline(parts.previews)
        self.timeline_tools = TimelineTools(commands)
        self.progress_label = factory.plain_label(role="muted")
        self.details_tabs = factory.with_accessible_name(QTabBar(drawBase=False), "α or history")
        self.docks = self._make_docks()
        self._projector = TraceOverlays(parts, commands, self.timeline, self.video_view)
        self._connect_intent()
        self._connect_state()

    # These two are made when they are first wanted, since that would slow the window's start.
    @cached_property
    def dataset_panel(self) -> "DatasetPanel":
        from dvcapp.ui.dataset.panel import DatasetPanel

        return DatasetPanel(self._document, self._parts.quality, self._commands)

    @cached_property
    def ranking(self) -> "RankingPanel":
        from dvcapp.ui.inspector.ranking import RankingPanel

        return RankingPanel(self._parts, self._commands)

    def restore_layout(self, saved: str = "") -> None:
        """Put the panels where they were `saved`, or else in their usual places."""
        videos, events, details, timeline, *extras = self.docks.values()
        self.setCorner(Qt.Corner.BottomRightCorner, _Area.RightDockWidgetArea)
        left, right = _Area.LeftDockWidgetArea, _Area.RightDockWidgetArea
        for dock, area in zip(
            self.docks.values(),
            (left, right, right, _Area.BottomDockWidgetArea, left, left),
            strict=True,
        ):
            if dock.isFloating():
                dock.setFloating(False)
            self.addDockWidget(area, dock)
            dock.setVisible(dock not in extras)
        for dock in extras:
            self.tabifyDockWidget(videos, dock)
        if not saved or not self.restoreState(QByteArray.fromBase64(saved.encode())):
            size = self.window().size()
            widths = [max(220, size.width() // 7), max(410, size.width() * 27 // 100)]
            self.resizeDocks([videos, events], widths, Qt.Orientation.Horizontal)
            heights = [size.height() - 250, 190, max(268, size.height() * 31 // 100)]
            self.resizeDocks([events, details, timeline], heights, Qt.Orientation.Vertical)
        for dock in extras:
            dock.hide()  # their lists are made only when they are asked for
        if self._commands.is_checked("inspecting"):
            self._make_room(True)
        for tabs in self.findChildren(QTabBar):
            tabs.setAccessibleName(tabs.accessibleName() or "Which panel")

    def show_dataset_list(self, kind: QualityListKind) -> None:
        self._bring_up(self.docks["Dataset"], self.dataset_panel)
        self._parts.quality.show_list(kind)

    def show_ranking(self) -> None:
        self.expand_inspector()
        self._bring_up(self.docks["Compare"], self.ranking)

    def show_alpha(self) -> None:
        self.docks["Details"].show()
        self.details_tabs.setCurrentIndex(0)

    def expand_inspector(self) -> None:
        self._commands["inspecting"].setChecked(True)
        self.show_alpha()

    def _make_room(self, inspecting: bool) -> None:
        """The traces take the place of the list of events."""
        self.inspector_page.show_tools(inspecting)
        if self._document.project is not None:
            events, details = self.docks["Events"], self.docks["Details"]
            events.setVisible(not inspecting)
            self.show_alpha()
            self.resizeDocks([events, details], [self.height() - 190, 190], Qt.Orientation.Vertical)
            self.leave_text_field()

    def _bring_up(self, dock: Dock, content: QWidget) -> None:
        if dock.widget() is not content:
            dock.setWidget(content)
        dock.show()
        dock.raise_()
        self.resizeDocks([dock], [max(dock.width(), _LEAD_PX)], Qt.Orientation.Horizontal)
        self.leave_text_field()

    def saved_layout(self) -> str:
        return bytes(self.saveState().toBase64().data()).decode()

    def focus_widget(self, widget: QWidget) -> None:
        """Give a widget the keys, even if its panel is hidden or floats."""
        for dock in self.docks.values():
            if dock.isAncestorOf(widget):
                dock.reveal()
        widget.setFocus()

    def leave_text_field(self) -> None:
        """Leave whatever field has the keys, so that letters are commands again."""
        (self.events if self.events.isVisible() else self.video_view).setFocus()

    def toggle_details_tab(self) -> None:
        self.docks["Details"].show()
        self.details_tabs.setCurrentIndex(1 - self.details_tabs.currentIndex())

    def restyle(self) -> None:
        self.timeline.restyle()
        self.transport.refresh()
        self._show_events()

    def _make_docks(self) -> dict[str, Dock]:
        self.setCentralWidget(_column(self.video_view, self.transport))
        self.setDockOptions(self.DockOption.AllowNestedDocks | self.DockOption.AllowTabbedDocks)
        pages = QStackedWidget()
        for title, page in (("α", self.inspector_page), ("History", self.history)):
            self.details_tabs.addTab(title)
            pages.addWidget(page)
        self.details_tabs.currentChanged.connect(pages.setCurrentIndex)
        factory.set_tab_focus(self.details_tabs, *factory.HORIZONTAL_KEYS)
        docks = (
            Dock(DockId.VIDEOS, self.videos),
            Dock(DockId.EVENTS, _column(self.events, self.editor), self.progress_label),
            Dock(DockId.DETAILS, pages, self.details_tabs),
            Dock(DockId.TIMELINE, self.timeline, self.timeline_tools),
            Dock(DockId.DATASET, QWidget()),
            Dock(DockId.COMPARE, QWidget()),
        )
        return {dock.objectName(): dock for dock in docks}

    def _connect_intent(self) -> None:
        parts, document, editor = self._parts, self._document, self.editor
        review, navigation, worklist = parts.review, parts.navigation, parts.video_queue
        self.videos.video_selected.connect(document.show_video)
        self.videos.filter_selected.connect(navigation.choose_filter)
        self.videos.search_edited.connect(lambda text: worklist.set_filter(worklist.filter, text))
        self.videos.search_confirmed.connect(navigation.go_to_first_video)
        self.videos.dismissed.connect(self.leave_text_field)
        self.events.event_selected.connect(navigation.go_to_event)
        self.events.doubleClicked.connect(lambda: self.focus_widget(editor.caption))
        editor.caption_edited.connect(document.type_caption)
        editor.note_edited.connect(document.type_note)
        editor.editing_finished.connect(document.save_typing)
        editor.dismissed.connect(self.leave_text_field)
        editor.retimed.connect(review.retime)
        editor.suggestions.row_picked.connect(review.take_suggestion)
        self.video_view.resized.connect(parts.player.set_output_size)
        self.timeline.seek_requested.connect(navigation.seek)
        self.timeline.scrubbed.connect(parts.player.scrub)
        self.timeline.events.event_selected.connect(document.select)
        self.timeline.events.event_retimed.connect(review.retime)
        self.timeline.events.span_drawn.connect(review.add)
        self.timeline_tools.granularity_changed.connect(parts.draft_scheduler.set_detail)
        review.caption_focus_requested.connect(lambda: self.focus_widget(editor.caption))
        parts.quality.caption_focus_requested.connect(lambda: self.focus_widget(editor.caption))
        self.docks["Dataset"].toggleViewAction().triggered.connect(
            lambda shown: (
                self.show_dataset_list("checks") if shown else parts.quality.show_list(None)
            )
        )
        self.docks["Compare"].toggleViewAction().triggered.connect(
            lambda shown: self.show_ranking() if shown else None
        )
        self._commands["inspecting"].toggled.connect(self._make_room)
        review.note_focus_requested.connect(lambda: self.focus_widget(editor.note))
        parts.recovery.recovered.connect(
            lambda *typed: self.focus_widget(editor.restore_typing(*typed))
        )

    def _connect_state(self) -> None:
        parts = self._parts
        self._document.video_changed.connect(self._show_video)
        self._document.events_changed.connect(self._show_events)
        self.details_tabs.currentChanged.connect(self._show_history)
        parts.quality.changed.connect(self._show_people)
        for switch in (
            "subtitles",
            "follow",
            "snap",
            "spectrogram",
            "spelling",
        ):
            self._commands[switch].toggled.connect(self._apply_switches)
        parts.transcription.changed.connect(self._show_speech)
        parts.player.frame_changed.connect(self.video_view.show_frame)
        parts.player.position_changed.connect(self._show_time)
        parts.media_loader.unavailable.connect(self.video_view.show_notice)
        parts.media_loader.media_changed.connect(self._show_media)

    def _apply_switches(self) -> None:
        is_on = self._commands.is_checked
        self.timeline.follows_playhead, self.timeline.events.snapping = (
            is_on("follow"),
            is_on("snap"),
        )
        self.timeline.set_spectrogram_visible(is_on("spectrogram"))
        self.editor.caption.spelling.set_enabled(
            is_on("spelling") and self._document.video is not None
        )
        self._show_subtitles()

    def _show_video(self) -> None:
        video = self._document.video
        self.video_view.show_notice(
            "" if video else "This project has no videos yet. Drop some here."
        )
        self._show_duration()
        self._apply_switches()
        if video is not None:
            self.leave_text_field()

    def _show_media(self) -> None:
        if self._document.duration_us != self.transport.duration_us:
            self._show_duration()  # the file has been replaced, or an event lies further out

    def _show_duration(self) -> None:
        self.transport.duration_us = self._document.duration_us
        self.transport.refresh()
        self.timeline.show_duration(self.transport.duration_us)

    def _show_events(self) -> None:
        document = self._document
        self.events.show_events(document.events, document.selected)
        self.timeline.events.show_events(document.events, document.selected)
        self.timeline.refresh_event_rows()
        self._show_people()
        self._show_media()
        strengths = (run.strength for run in reversed(document.runs) if run.strength)
        self.timeline.boundary_scores.show_scores(next(strengths, ()))
        self.editor.show_event(document)
        summary = document.summaries[document.video.id] if document.video else None
        self.progress_label.setText(
            f"{theme.symbol_and_colour(summary.stage)[0]} {summary.stage.capitalize()}"
            + f", {summary.undecided} undecided" * bool(summary.undecided)
            if summary
            else ""
        )
        self._show_history()
        self._show_time(self._parts.player.time_us)

    def _show_speech(self) -> None:
        listener = self._parts.transcription
        whole = (
            listener.transcript and listener.transcript.transcribed_us >= self._document.duration_us
        )
        notice = (
            "No speech" if whole else "Not transcribed" if listener.is_stopped else "Listening…"
        )
        self.timeline.speech.show_transcript(listener.transcript, notice)
        self.timeline.update_lane_heights()

    def _show_people(self) -> None:
        document, desk = self._document, self._parts.quality
        people, marked = dict(document.events_of_others), set[str]()
        if people and (run := latest_run(document.runs)) is not None:
            people = {"Draft": current_events([run], ()), **people}
        if (case := desk.current_case) is not None:
            marked = case.event_ids | {draft.id for draft in case.drafts}
        elif desk.current_spot_check is not None:
            marked = {desk.current_spot_check.event.id}
        self.timeline.show_annotators(
            {name: without_rejected(lane) for name, lane in people.items()}, marked
        )

    def _show_history(self) -> None:
        if self.details_tabs.currentIndex():
            document, steps = self._document, self._document.selected_history()
            event = document.selected
            ids = (steps[0].revision.event_id, steps[0].revision.draft_id) if steps else ()
            drafts = {draft.id: draft for run in document.runs for draft in run.drafts}
            origin = next((drafts[key] for key in ids if key in drafts), None)
            self.history.show_history(origin if steps or not event else event.draft, steps)

    def _show_time(self, time_us: int) -> None:
        self.timeline.move_playhead(time_us)
        if (under := self.timeline.events.events_at(time_us)) != self._under:
            self._under = under
            self.events.mark_at_playhead(under)
            self._projector.show_events_at_playhead(under)
            self._show_subtitles()

    def _show_subtitles(self) -> None:
        texts = list(dict.fromkeys(event.text for event in self._under if event.text))
        self.video_view.show_subtitles(texts if self._commands.is_checked("subtitles") else ())


def _column(main: QWidget, below: QWidget) -> QWidget:
    column = QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    layout.addWidget(main, 1)
    layout.addWidget(below)
    return column
