"""Connecting the timeline to the services, in both directions."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt

from dvcapp.core.annotation.events import current_events, latest_run
from dvcapp.core.annotation.records import Event, Run
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.inspector.overlays import TraceOverlays
from dvcapp.ui.panels import context_menus
from dvcapp.ui.services import Services
from dvcapp.ui.timeline.view import Timeline

if TYPE_CHECKING:
    from dvcapp.ui.workbench import Workbench

_TOGGLE_IDS = "subtitles", "follow", "snap", "spectrogram", "link_boundaries", "researcher"


class TimelinePresenter(QObject):
    """Keeps the timeline up to date, and shows the events under its playhead in the other panels.

    It may be created when a video is already shown, so it starts by catching up.
    """

    def __init__(
        self,
        timeline: Timeline,
        workbench: "Workbench",
        services: Services,
        actions: ActionCollection,
    ) -> None:
        super().__init__(workbench)
        self._timeline = timeline
        self._workbench = workbench
        self._services = services
        self._document = services.document
        self._actions = actions
        self._events_at_playhead: Sequence[Event] = ()
        self._latest_run: Run | None = None
        self._latest_drafts: list[Event] = []  # that run's, for the timeline's row of drafts
        self._overlays = TraceOverlays(services, actions, timeline, workbench.video_view)
        self._listen_to_services()
        self._listen_to_timeline()
        self._show_video()
        self._show_events()
        self._show_transcript()
        self._show_curve()

    def _listen_to_services(self) -> None:
        services = self._services
        services.document.video_changed.connect(self._show_video)
        services.document.events_changed.connect(self._show_events)
        services.quality.changed.connect(self._show_other_annotators)
        services.transcription.changed.connect(self._show_transcript)
        services.finder.changed.connect(self._show_curve)
        services.player.position_changed.connect(self._show_playhead)
        services.media_loader.media_changed.connect(self._show_duration_if_changed)
        self._workbench.restyled.connect(self._restyle)
        self._workbench.cancelled.connect(self._timeline.events.cancel_drag)
        for action_id in _TOGGLE_IDS:
            self._actions[action_id].toggled.connect(self._apply_toggles)

    def _listen_to_timeline(self) -> None:
        timeline, services = self._timeline, self._services
        timeline.seek_requested.connect(services.navigation.seek)
        timeline.scrubbed.connect(services.player.scrub)
        timeline.events.event_selected.connect(services.document.select)
        timeline.events.event_retimed.connect(services.review.retime)
        timeline.events.span_drawn.connect(services.review.add)
        timeline.events.track_picked.connect(services.tracks.go_to_track)
        # A right drag pans, so the lanes report a click once the button is up.
        timeline.graph.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        show_menu = partial(context_menus.show_context_menu, self._workbench, self._actions)
        timeline.menu_requested.connect(partial(show_menu, context_menus.TIMELINE_ACTIONS))
        timeline.events.event_menu_requested.connect(
            partial(show_menu, context_menus.EVENT_ACTIONS)
        )

    def _restyle(self) -> None:
        self._timeline.restyle()
        self._show_events()

    def _show_video(self) -> None:
        self._timeline.show_duration(self._document.duration_us)
        self._apply_toggles()

    def _show_duration_if_changed(self) -> None:
        """The duration changes if the file is replaced or, without a file, with the events."""
        if self._document.duration_us != self._timeline.events.duration_us:
            self._timeline.show_duration(self._document.duration_us)

    def _show_events(self) -> None:
        document, timeline = self._document, self._timeline
        timeline.events.set_tracks(document.schema, document.tracks, document.track.name)
        timeline.events.show_events(document.events, document.selected_events)
        timeline.refresh_event_rows()
        self._show_other_annotators()
        self._show_duration_if_changed()
        newest_scores = next((run.strength for run in reversed(document.runs) if run.strength), ())
        timeline.boundary_scores.show_scores(newest_scores)
        self._show_playhead(self._services.player.time_us)

    def _apply_toggles(self) -> None:
        is_checked, timeline = self._actions.is_checked, self._timeline
        timeline.follows_playhead = is_checked("follow")
        timeline.events.snapping = is_checked("snap")
        timeline.events.links_boundaries = is_checked("link_boundaries")
        timeline.set_boundary_scores_visible(is_checked("researcher"))
        timeline.set_spectrogram_visible(is_checked("spectrogram"))
        self._show_subtitles()

    def _show_curve(self) -> None:
        finder, video = self._services.finder, self._document.video
        curve = current_span = None
        if finder.result is not None and video is not None:
            curve = finder.result.curves.get(video.id)
            if finder.current is not None and finder.current.video.id == video.id:
                current_span = finder.current.span
        timeline = self._timeline
        if curve is not None or timeline.match.curve is not None:
            timeline.match.show_curve(curve, current_span)
            timeline.update_lane_heights()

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
        self._timeline.speech.show_transcript(transcript, empty_text)
        self._timeline.update_lane_heights()

    def _show_other_annotators(self) -> None:
        """Show a timeline row for each other annotator, below one for the model's latest drafts."""
        rows = dict(self._document.events_of_others)
        run = latest_run(self._document.runs) if rows else None
        if run is not self._latest_run:
            self._latest_run = run
            self._latest_drafts = current_events([run], ()) if run else []
        if run is not None:
            rows = {"Draft": self._latest_drafts, **rows}
        self._timeline.show_annotators(rows, self._highlighted_ids())

    def _highlighted_ids(self) -> set[str]:
        """Return the ids of the events and drafts in the Dataset panel's current item."""
        quality = self._services.quality
        case = quality.current_case
        if case is not None:
            return case.event_ids | {draft.id for draft in case.drafts}
        if quality.current_spot_check is not None:
            return {quality.current_spot_check.event.id}
        return set()

    def _show_playhead(self, time_us: int) -> None:
        timeline = self._timeline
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
