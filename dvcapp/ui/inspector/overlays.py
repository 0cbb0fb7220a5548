"""Showing traces outside the inspector: in the timeline's lanes, and over the video."""

from collections.abc import Sequence

from dvcapp.core.annotation.records import Event
from dvcapp.core.time import Span
from dvcapp.core.traces import time_series
from dvcapp.core.traces.attention import MEAN_OF_LAYERS
from dvcapp.core.traces.heatmaps import alpha_matrix, colour_scale
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.inspector.key_frames import KeyFrameOverlay
from dvcapp.ui.inspector.trace_controller import DisplayedTrace
from dvcapp.ui.panels.video_view import VideoView
from dvcapp.ui.services import Services
from dvcapp.ui.timeline.traces import AlphaSeries
from dvcapp.ui.timeline.view import Timeline
from dvcapp.ui.widgets.heatmap import TintedCaption


class TraceOverlays:
    """Keeps the timeline's α and attention lanes, and the video's overlays, up to date."""

    def __init__(
        self,
        services: Services,
        actions: ActionCollection,
        timeline: Timeline,
        video_view: VideoView,
    ) -> None:
        self._document = services.document
        self._controller = services.traces
        self._view_state = services.trace_view
        self._actions = actions
        self._timeline = timeline
        self._video_view = video_view
        self._events_at_playhead: Sequence[Event] = ()
        self._key_frames = KeyFrameOverlay(services, actions, video_view)
        self._view_state.changed.connect(self._refresh)
        actions["overlay"].toggled.connect(self._refresh)
        actions["alpha_lanes"].toggled.connect(self._refresh)
        self._refresh()

    def show_events_at_playhead(self, events: Sequence[Event]) -> None:
        """Show one of these events' captions over the video, tinted by α, if that is turned on."""
        self._events_at_playhead = events
        if self._actions.is_checked("overlay"):
            self._video_view.show_overlay(self._tinted_caption(events))
        else:
            self._video_view.show_overlay(None)

    def _tinted_caption(self, events: Sequence[Event]) -> TintedCaption | None:
        """Tint the selected event if it is among `events`, or else the last that has a trace."""
        view_state = self._view_state
        if self._document.selected in events and self._controller.traces:
            matrix = view_state.matrices[len(self._controller.traces) - 1]
            return TintedCaption(matrix, view_state.scale(matrix), view_state.layer)
        for event in reversed(events):
            trace = self._controller.trace_for_event(event)
            if trace is not None:
                matrix = alpha_matrix(trace.result.draft, stale=trace.stale)
                scale = colour_scale(matrix.values, stretched=view_state.stretched, centred=False)
                return TintedCaption(matrix, scale, view_state.layer)
        return None

    def _refresh(self) -> None:
        previous_heights = self._lane_heights()
        self._show_alpha_lane()
        self._show_attention_lane()
        if self._lane_heights() != previous_heights:
            self._timeline.update_lane_heights()
        self.show_events_at_playhead(self._events_at_playhead)

    def _lane_heights(self) -> tuple[int, int]:
        return self._timeline.alpha.preferred_height, self._timeline.attention.preferred_height

    def _show_alpha_lane(self) -> None:
        is_enabled = self._actions.is_checked("alpha_lanes")
        traces = self._controller.traces_for_events() if is_enabled else []
        entries = [entry for trace in traces for entry in self._alpha_series(trace)]
        layers = [entry.series.name for entry in entries]
        selected_layer = self._view_state.layer
        if selected_layer in layers:
            entries = [entry for entry in entries if entry.series.name == selected_layer]
        values = (value for entry in entries for value in entry.series.values.tolist())
        scale = colour_scale(values, stretched=self._view_state.stretched, centred=False)
        legend = ""
        if entries:
            model_names = dict.fromkeys(trace.result.run.model for trace in traces)
            legend = f"Traced by {', '.join(model_names)}."
        elif is_enabled:
            legend = "No event in this video has a trace with α over time."
        self._timeline.alpha.show_series(entries, scale, legend)

    def _alpha_series(self, trace: DisplayedTrace) -> list[AlphaSeries]:
        detail = self._controller.detail(trace.result)
        measured = time_series.temporal_alpha_series(detail)
        derived = time_series.derived_alpha_series(trace.result.draft, detail)
        return [AlphaSeries(series, is_stale=trace.stale) for series in (*measured, *derived)]

    def _show_attention_lane(self) -> None:
        lane = self._timeline.attention
        selection = self._view_state.attention_selection
        selected_trace = self._view_state.selected_trace
        if selection is None or selected_trace is None:
            lane.show_series((), Span(0, 0), legend="")
            return
        result, detail = selected_trace
        layers_with_maps = [attention.layer for attention in detail.attention_maps]
        if layers_with_maps and selection.layer not in (None, *layers_with_maps):
            legend = f"The layer {selection.layer} has no attention weights."
            if MEAN_OF_LAYERS in layers_with_maps:
                shortcut = self._actions.shortcut_hint("trace")
                legend = f"Only the mean of the layers was stored. Press {shortcut} to see each."
        elif detail.attention_maps:
            description = time_series.describe_selection(selection, detail)
            legend = f"{description}. Traced by {result.title}."
            if any(trace.stale and trace.result is result for trace in self._controller.traces):
                legend += " The trace is stale."
        else:
            shortcut = self._actions.shortcut_hint("trace")
            legend = f"No attention was stored with this draft. Press {shortcut} to compute it."
        lane.show_series(time_series.attention_series(detail, selection), result.draft.span, legend)
