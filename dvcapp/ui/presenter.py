"""Keeping the workbench's panels up to date with the document, the player and the toggles."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSize

from dvcapp.core.annotation.records import DEFAULT_TRACK, Draft
from dvcapp.media.probe import MediaInfo
from dvcapp.store.history import HistoryEntry
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.services import Services
from dvcapp.ui.widgets import theme
from dvcapp.workflows.spelling import dictionary_language

if TYPE_CHECKING:
    from dvcapp.ui.workbench import Workbench


class WorkbenchPresenter(QObject):
    """Listens to the services, and passes each change on to the panels that show it.

    The timeline, which is created later, has `TimelinePresenter`.
    """

    def __init__(
        self, workbench: "Workbench", services: Services, actions: ActionCollection
    ) -> None:
        super().__init__(workbench)
        self._workbench = workbench
        self._services = services
        self._document = services.document
        self._actions = actions

        services.document.video_changed.connect(self._show_video)
        services.document.events_changed.connect(self.show_events)
        services.document.settings_changed.connect(self._show_spelling)
        workbench.editor.caption.spelling.word_added.connect(self._show_spelling)
        services.player.frame_changed.connect(workbench.video_view.show_frame)
        services.media_loader.unavailable.connect(workbench.video_view.show_notice)
        services.media_loader.media_changed.connect(self._show_duration)
        services.media_loader.media_changed.connect(self._show_native_size)
        workbench.details_tabs.currentChanged.connect(self._show_history)
        for action_id in ("spelling", "link_boundaries"):
            actions[action_id].toggled.connect(self._apply_toggles)

    def show_events(self) -> None:
        """Update every panel that depends on the shown video's events or on the selection."""
        document = self._document
        workbench = self._workbench
        workbench.events.show_events(document.track_events, document.selected_events)
        self._show_duration()
        workbench.editor.show_event(document)
        self._show_spelling()
        workbench.progress_label.setText(self._progress_text())
        self._show_history()

    def _apply_toggles(self) -> None:
        self._services.review.links_boundaries = self._actions.is_checked("link_boundaries")
        self._show_spelling()

    def _show_spelling(self) -> None:
        """Check the caption in its track's language, and let Checks use the same dictionary."""
        document, highlighter = self._document, self._workbench.editor.caption.spelling
        is_on = self._actions.is_checked("spelling")
        language = None
        if is_on and document.video is not None:
            track = document.selected.track if document.selected else DEFAULT_TRACK
            language = dictionary_language(document.project_settings, track)
        highlighter.set_language(language, document.project_settings)
        fields = self._workbench.editor.fields
        fields.show_spelling(document.project_settings, document.track.name, is_on=is_on)
        self._services.quality.set_speller(highlighter.user_speller if is_on else None)

    def _show_video(self) -> None:
        has_video = self._document.video is not None
        notice = "" if has_video else "This project has no videos yet. Drop some here."
        self._workbench.video_view.show_notice(notice)
        self._workbench.video_view.reset_zoom()
        self._show_duration()
        self._apply_toggles()
        if has_video:
            self._workbench.leave_text_field()

    def _show_native_size(self, media: MediaInfo | None) -> None:
        self._workbench.video_view.set_native_size(QSize(*media.size) if media else QSize())

    def _show_duration(self) -> None:
        """The duration changes with the video or its file or, without a file, with the events."""
        transport = self._workbench.transport
        if self._document.duration_us != transport.duration_us:
            transport.duration_us = self._document.duration_us
            transport.refresh()

    def _progress_text(self) -> str:
        """Describe how far the review of the shown video has come."""
        if self._document.video is None:
            return ""
        progress = self._document.summaries[self._document.video.id]
        symbol, _ = theme.symbol_and_colour(progress.stage)
        text = f"{symbol} {progress.stage.capitalize()}"
        if progress.undecided:
            text += f", {progress.undecided} undecided"
        return text

    def _show_history(self) -> None:
        if self._workbench.is_history_shown:  # it costs a query, so skip it while it is hidden
            entries = self._document.selected_history()
            self._workbench.history.show_history(self._original_draft(entries), entries)

    def _original_draft(self, entries: Sequence[HistoryEntry]) -> Draft | None:
        """Return the draft with which the selected event's history begins, if there is one."""
        if not entries:
            event = self._document.selected
            return event.draft if event else None
        drafts = {draft.id: draft for run in self._document.runs for draft in run.drafts}
        first = entries[0].revision
        if first.event_id in drafts:
            return drafts[first.event_id]
        return drafts.get(first.draft_id) if first.draft_id else None
