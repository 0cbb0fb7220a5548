"""Keeping the workbench's panels up to date with the document, the player and the toggles."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSize

from dvcapp.core.annotation.events import current_events, latest_run
from dvcapp.core.annotation.records import DEFAULT_TRACK, Draft, Event, Run
from dvcapp.media.probe import MediaInfo
from dvcapp.store.history import HistoryEntry
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.inspector.overlays import TraceOverlays
from dvcapp.ui.services import Services
from dvcapp.ui.widgets import theme
from dvcapp.workflows.spelling import dictionary_language

if TYPE_CHECKING:
    from dvcapp.ui.workbench import Workbench

_TOGGLE_IDS = (
    "subtitles",
    "follow",
    "snap",
    "spectrogram",
    "spelling",
    "link_boundaries",
    "researcher",
)


class WorkbenchPresenter(QObject):
    """Listens to the services, and passes each change on to the panels that show it."""

    def __init__(
        self, workbench: "Workbench", services: Services, actions: ActionCollection
    ) -> None:
        super().__init__(workbench)
        self._workbench = workbench
        self._services = services
        self._document = services.document
        self._actions = actions
        self._events_at_playhead: Sequence[Event] = ()
        self._latest_run: Run | None = None
        self._latest_drafts: list[Event] = []  # that run's, for the timeline's row of drafts
        self._overlays = TraceOverlays(services, actions, workbench.timeline, workbench.video_view)

        services.document.video_changed.connect(self._show_video)
        services.document.events_changed.connect(self.show_events)
        services.document.settings_changed.connect(self._show_spelling)
        workbench.editor.caption.spelling.word_added.connect(self._show_spelling)
        services.quality.changed.connect(self._show_other_annotators)
        services.transcription.changed.connect(self._show_transcript)
        services.player.frame_changed.connect(workbench.video_view.show_frame)
        services.player.position_changed.connect(self._show_playhead)
        services.media_loader.unavailable.connect(workbench.video_view.show_notice)
        services.media_loader.media_changed.connect(self._show_duration_if_changed)
        services.media_loader.media_changed.connect(self._show_native_size)
        workbench.details_tabs.currentChanged.connect(self._show_history)
        for action_id in _TOGGLE_IDS:
            actions[action_id].toggled.connect(self._apply_toggles)

    def show_events(self) -> None:
        """Update every panel that depends on the shown video's events or on the selection."""
        document = self._document
        workbench = self._workbench
        workbench.events.show_events(document.track_events, document.selected_events)
        workbench.timeline.events.set_tracks(document.schema, document.tracks, document.track.name)
        workbench.timeline.events.show_events(document.events, document.selected_events)
        workbench.timeline.refresh_event_rows()
        self._show_other_annotators()
        self._show_duration_if_changed()
        newest_scores = next((run.strength for run in reversed(document.runs) if run.strength), ())
        workbench.timeline.boundary_scores.show_scores(newest_scores)
        workbench.editor.show_event(document)
        self._show_spelling()
        workbench.progress_label.setText(self._progress_text())
        self._show_history()
        self._show_playhead(self._services.player.time_us)

    def _apply_toggles(self) -> None:
        is_checked = self._actions.is_checked
        timeline = self._workbench.timeline
        timeline.follows_playhead = is_checked("follow")
        timeline.events.snapping = is_checked("snap")
        timeline.events.links_boundaries = is_checked("link_boundaries")
        self._services.review.links_boundaries = is_checked("link_boundaries")
        timeline.set_boundary_scores_visible(is_checked("researcher"))
        timeline.set_spectrogram_visible(is_checked("spectrogram"))
        self._show_spelling()
        self._show_subtitles()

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

    def _show_duration_if_changed(self) -> None:
        """The duration changes if the file is replaced or, without a file, with the events."""
        if self._document.duration_us != self._workbench.transport.duration_us:
            self._show_duration()

    def _show_duration(self) -> None:
        duration_us = self._document.duration_us
        self._workbench.transport.duration_us = duration_us
        self._workbench.transport.refresh()
        self._workbench.timeline.show_duration(duration_us)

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

    def _show_transcript(self) -> None:
        transcription = self._services.transcription
        transcript = transcription.transcript
        if transcript is not None and transcript.transcribed_us >= self._document.duration_us:
            empty_text = "No speech"
        elif transcription.is_stopped:
            empty_text = "Not transcribed"
        elif transcription.is_downloading:
            empty_text = "Downloading the speech model…"
        else:
            empty_text = "Transcribing…"
        self._workbench.timeline.speech.show_transcript(transcript, empty_text)
        self._workbench.timeline.update_lane_heights()

    def _show_other_annotators(self) -> None:
        """Show a timeline row for each other annotator, below one for the model's latest drafts."""
        rows = dict(self._document.events_of_others)
        run = latest_run(self._document.runs) if rows else None
        if run is not self._latest_run:
            self._latest_run = run
            self._latest_drafts = current_events([run], ()) if run else []
        if run is not None:
            rows = {"Draft": self._latest_drafts, **rows}
        self._workbench.timeline.show_annotators(rows, self._highlighted_ids())

    def _highlighted_ids(self) -> set[str]:
        """Return the ids of the events and drafts in the Dataset panel's current item."""
        quality = self._services.quality
        case = quality.current_case
        if case is not None:
            return case.event_ids | {draft.id for draft in case.drafts}
        if quality.current_spot_check is not None:
            return {quality.current_spot_check.event.id}
        return set()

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

    def _show_playhead(self, time_us: int) -> None:
        timeline = self._workbench.timeline
        timeline.move_playhead(time_us)
        track = self._document.selection.track
        events = [event for event in timeline.events.events_at(time_us) if event.track == track]
        if events != self._events_at_playhead:
            self._events_at_playhead = events
            self._workbench.events.mark_at_playhead(events)
            self._overlays.show_events_at_playhead(events)
            self._show_subtitles()

    def _show_subtitles(self) -> None:
        captions = []
        if self._actions.is_checked("subtitles"):
            captions = [event.text for event in self._events_at_playhead if event.text]
        self._workbench.video_view.show_subtitles(list(dict.fromkeys(captions)))
