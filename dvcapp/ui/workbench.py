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
from dvcapp.core.annotation.intervals import standing
from dvcapp.core.annotation.records import Event
from dvcapp.ui.actions.collection import Commands
from dvcapp.ui.dataset.controller import Kind
from dvcapp.ui.inspector.overlays import Projector
from dvcapp.ui.inspector.page import InspectorPage
from dvcapp.ui.panels.editor import Editor
from dvcapp.ui.panels.events import EventList
from dvcapp.ui.panels.history import HistoryList
from dvcapp.ui.panels.timeline_tools import TimelineTools
from dvcapp.ui.panels.transport import Transport
from dvcapp.ui.panels.video_view import Screen
from dvcapp.ui.panels.videos import VideoPanel
from dvcapp.ui.services import Parts
from dvcapp.ui.timeline.view import Timeline
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.dock import Dock

if TYPE_CHECKING:
    from dvcapp.ui.dataset.panel import LeadPanel
    from dvcapp.ui.inspector.ranking import Ranking

_Area = Qt.DockWidgetArea
_LEAD_PX = 340


class Workbench(QMainWindow):
    def __init__(self, parts: Parts, commands: Commands) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self._parts = parts
        self._document = parts.document
        self._commands = commands
        self._under: Sequence[Event] = ()
        self.videos = VideoPanel(parts.document, parts.worklist)
        self.video = Screen()
        self.transport = Transport(parts.player, commands, parts.settings)
        self.page = InspectorPage(parts, commands)
        self.alpha = self.page.alpha
        self.history = HistoryList()
        self.events = EventList()
        self.editor = Editor(commands, parts.settings)
        self.timeline = Timeline(parts.survey)
        self.tools = TimelineTools(commands)
        self.count = factory.plain_label(role="muted")
        self.details = factory.named(QTabBar(drawBase=False), "α or history")
        self.docks = self._make_docks()
        self._projector = Projector(parts, commands, self.timeline, self.video)
        self._connect_intent()
        self._connect_state()

    # These two are made when they are first wanted, since that would slow the window's start.
    @cached_property
    def lead(self) -> "LeadPanel":
        from dvcapp.ui.dataset.panel import LeadPanel

        return LeadPanel(self._document, self._parts.desk, self._commands)

    @cached_property
    def ranking(self) -> "Ranking":
        from dvcapp.ui.inspector.ranking import Ranking

        return Ranking(self._parts, self._commands)

    def arrange(self, saved: str = "") -> None:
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
        if self._commands.is_on("inspecting"):
            self._make_room(True)
        for tabs in self.findChildren(QTabBar):
            tabs.setAccessibleName(tabs.accessibleName() or "Which panel")

    def show_lead(self, kind: Kind) -> None:
        self._bring_up(self.docks["Dataset"], self.lead)
        self._parts.desk.show(kind)

    def show_ranking(self) -> None:
        self.inspect()
        self._bring_up(self.docks["Compare"], self.ranking)

    def show_alpha(self) -> None:
        self.docks["Details"].show()
        self.details.setCurrentIndex(0)

    def inspect(self) -> None:
        self._commands["inspecting"].setChecked(True)
        self.show_alpha()

    def _make_room(self, inspecting: bool) -> None:
        """The traces take the place of the list of events."""
        self.page.show_tools(inspecting)
        if self._document.project is not None:
            events, details = self.docks["Events"], self.docks["Details"]
            events.setVisible(not inspecting)
            self.show_alpha()
            self.resizeDocks([events, details], [self.height() - 190, 190], Qt.Orientation.Vertical)
            self.release_keys()

    def _bring_up(self, dock: Dock, content: QWidget) -> None:
        if dock.widget() is not content:
            dock.setWidget(content)
        dock.show()
        dock.raise_()
        self.resizeDocks([dock], [max(dock.width(), _LEAD_PX)], Qt.Orientation.Horizontal)
        self.release_keys()

    def arrangement(self) -> str:
        return bytes(self.saveState().toBase64().data()).decode()

    def focus(self, widget: QWidget) -> None:
        """Give a widget the keys, even if its panel is hidden or floats."""
        for dock in self.docks.values():
            if dock.isAncestorOf(widget):
                dock.reveal()
        widget.setFocus()

    def release_keys(self) -> None:
        """Leave whatever field has the keys, so that letters are commands again."""
        (self.events if self.events.isVisible() else self.video).setFocus()

    def switch_details(self) -> None:
        self.docks["Details"].show()
        self.details.setCurrentIndex(1 - self.details.currentIndex())

    def restyle(self) -> None:
        self.timeline.restyle()
        self.transport.refresh()
        self._show_events()

    def _make_docks(self) -> dict[str, Dock]:
        self.setCentralWidget(_column(self.video, self.transport))
        self.setDockOptions(self.DockOption.AllowNestedDocks | self.DockOption.AllowTabbedDocks)
        pages = QStackedWidget()
        for title, page in (("α", self.page), ("History", self.history)):
            self.details.addTab(title)
            pages.addWidget(page)
        self.details.currentChanged.connect(pages.setCurrentIndex)
        factory.reached_by_tab(self.details, *factory.HORIZONTAL)
        docks = (
            Dock("Videos", self.videos),
            Dock("Events", _column(self.events, self.editor), self.count),
            Dock("Details", pages, self.details),
            Dock("Timeline", self.timeline, self.tools),
            Dock("Dataset", QWidget()),
            Dock("Compare", QWidget()),
        )
        return {dock.objectName(): dock for dock in docks}

    def _connect_intent(self) -> None:
        parts, document, editor = self._parts, self._document, self.editor
        review, navigation, worklist = parts.review, parts.navigation, parts.worklist
        self.videos.chosen.connect(document.show_video)
        self.videos.filter_chosen.connect(navigation.choose_filter)
        self.videos.search_typed.connect(lambda text: worklist.choose(worklist.filter, text))
        self.videos.search_confirmed.connect(navigation.to_first_video)
        self.videos.left.connect(self.release_keys)
        self.events.chosen.connect(navigation.go_to)
        self.events.doubleClicked.connect(lambda: self.focus(editor.caption))
        editor.typed.connect(document.type)
        editor.note_typed.connect(document.type_note)
        editor.typing_ended.connect(document.save_typing)
        editor.left.connect(self.release_keys)
        editor.retimed.connect(review.retime)
        editor.suggestions.picked.connect(review.take)
        self.video.resized.connect(parts.player.fit)
        self.timeline.sought.connect(navigation.seek)
        self.timeline.scrubbed.connect(parts.player.scrub)
        self.timeline.events.chosen.connect(document.select)
        self.timeline.events.retimed.connect(review.retime)
        self.timeline.events.drawn.connect(review.add)
        self.tools.detail_chosen.connect(parts.drafter.set_detail)
        review.wants_caption.connect(lambda: self.focus(editor.caption))
        parts.desk.wants_caption.connect(lambda: self.focus(editor.caption))
        self.docks["Dataset"].toggleViewAction().triggered.connect(
            lambda shown: self.show_lead("checks") if shown else parts.desk.show(None)
        )
        self.docks["Compare"].toggleViewAction().triggered.connect(
            lambda shown: self.show_ranking() if shown else None
        )
        self._commands["inspecting"].toggled.connect(self._make_room)
        review.wants_note.connect(lambda: self.focus(editor.note))
        parts.recovery.recovered.connect(lambda *typed: self.focus(editor.resume(*typed)))

    def _connect_state(self) -> None:
        parts = self._parts
        self._document.video_changed.connect(self._show_video)
        self._document.events_changed.connect(self._show_events)
        self.details.currentChanged.connect(self._show_history)
        parts.desk.changed.connect(self._show_people)
        for switch in (
            "subtitles",
            "follow",
            "snap",
            "spectrogram",
            "spelling",
        ):
            self._commands[switch].toggled.connect(self._apply_switches)
        parts.listener.changed.connect(self._show_speech)
        parts.player.picture_changed.connect(self.video.show_picture)
        parts.player.moved.connect(self._show_time)
        parts.loader.unavailable.connect(self.video.show_notice)
        parts.loader.media_changed.connect(self._show_media)

    def _apply_switches(self) -> None:
        is_on = self._commands.is_on
        self.timeline.following, self.timeline.events.snapping = is_on("follow"), is_on("snap")
        self.timeline.show_spectrogram(is_on("spectrogram"))
        self.editor.caption.spelling.switch(is_on("spelling") and self._document.video is not None)
        self._show_subtitles()

    def _show_video(self) -> None:
        video = self._document.video
        self.video.show_notice("" if video else "This project has no videos yet. Drop some here.")
        self._show_duration()
        self._apply_switches()
        if video is not None:
            self.release_keys()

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
        self.timeline.show_rows()
        self._show_people()
        self._show_media()
        strengths = (run.strength for run in reversed(document.runs) if run.strength)
        self.timeline.strength.show_strength(next(strengths, ()))
        self.editor.show_event(document)
        summary = document.summaries[document.video.id] if document.video else None
        self.count.setText(
            f"{theme.look(summary.stage)[0]} {summary.stage.capitalize()}"
            + f", {summary.undecided} undecided" * bool(summary.undecided)
            if summary
            else ""
        )
        self._show_history()
        self._show_time(self._parts.player.time_us)

    def _show_speech(self) -> None:
        listener = self._parts.listener
        whole = listener.transcript and listener.transcript.heard_us >= self._document.duration_us
        notice = "No speech" if whole else "Not transcribed" if listener.stopped else "Listening…"
        self.timeline.speech.show_speech(listener.transcript, notice)
        self.timeline.fit_lanes()

    def _show_people(self) -> None:
        document, desk = self._document, self._parts.desk
        people, marked = dict(document.others), set[str]()
        if people and (run := latest_run(document.runs)) is not None:
            people = {"Draft": current_events([run], ()), **people}
        if (case := desk.case) is not None:
            marked = case.event_ids | {draft.id for draft in case.drafts}
        elif desk.pick is not None:
            marked = {desk.pick.event.id}
        self.timeline.show_people({name: standing(lane) for name, lane in people.items()}, marked)

    def _show_history(self) -> None:
        if self.details.currentIndex():
            document, steps = self._document, self._document.steps()
            event = document.selected
            ids = (steps[0].revision.event_id, steps[0].revision.draft_id) if steps else ()
            drafts = {draft.id: draft for run in document.runs for draft in run.drafts}
            origin = next((drafts[key] for key in ids if key in drafts), None)
            self.history.show_history(origin if steps or not event else event.draft, steps)

    def _show_time(self, time_us: int) -> None:
        self.timeline.show_time(time_us)
        if (under := self.timeline.events.under(time_us)) != self._under:
            self._under = under
            self.events.light(under)
            self._projector.show_under(under)
            self._show_subtitles()

    def _show_subtitles(self) -> None:
        texts = list(dict.fromkeys(event.text for event in self._under if event.text))
        self.video.show_subtitles(texts if self._commands.is_on("subtitles") else ())


def _column(main: QWidget, below: QWidget) -> QWidget:
    column = QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    layout.addWidget(main, 1)
    layout.addWidget(below)
    return column
