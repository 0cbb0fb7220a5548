"""Showing traces outside their panel: under the timeline, and over the video."""

from collections.abc import Sequence

from dvcapp.core.annotation.records import Event
from dvcapp.core.time import Span
from dvcapp.core.traces import time_series
from dvcapp.core.traces.heatmaps import alpha_matrix, colour_scale
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.panels.video_view import VideoView
from dvcapp.ui.services import Services
from dvcapp.ui.timeline.view import Timeline
from dvcapp.ui.widgets.heatmap import TintedCaption


class TraceOverlays:
    def __init__(
        self, parts: Services, commands: ActionCollection, timeline: Timeline, screen: VideoView
    ) -> None:
        self._parts, self._commands, self._timeline, self._screen = (
            parts,
            commands,
            timeline,
            screen,
        )
        self._under: Sequence[Event] = ()
        for signal in (
            parts.trace_view.changed,
            commands["overlay"].toggled,
            commands["alpha_lanes"].toggled,
        ):
            signal.connect(self._refresh)

    def show_events_at_playhead(self, events: Sequence[Event]) -> None:
        """Tint the caption of an event under the playhead; of several, the selected one's."""
        self._under, study, lens = events, self._parts.traces, self._parts.trace_view
        tinted = None
        if self._commands.is_checked("overlay"):
            if self._parts.document.selected in events and study.traces:
                grid = lens.matrices[len(study.traces) - 1]
                tinted = TintedCaption(grid, lens.scale(grid), lens.layer)
            elif panel := next(filter(None, map(study.trace_for_event, reversed(events))), None):
                grid = alpha_matrix(panel.result.draft, stale=panel.stale)
                tinted = TintedCaption(
                    grid,
                    colour_scale(grid.values, stretched=lens.stretched, centred=False),
                    lens.layer,
                )
        self._screen.show_overlay(tinted)

    def _refresh(self) -> None:
        timeline = self._timeline
        before = timeline.alpha.preferred_height, timeline.attention.preferred_height
        self._show_alpha()
        self._show_attention()
        if before != (timeline.alpha.preferred_height, timeline.attention.preferred_height):
            timeline.update_lane_heights()
        self.show_events_at_playhead(self._under)

    def _show_alpha(self) -> None:
        study, lens, wanted = (
            self._parts.traces,
            self._parts.trace_view,
            self._commands.is_checked("alpha_lanes"),
        )
        panels = study.traces_for_events() if wanted else []
        found = [
            (strip, panel.stale)
            for panel in panels
            for detail in [study.detail(panel.result)]
            for strip in (
                *time_series.temporal_alpha_series(detail),
                *time_series.derived_alpha_series(panel.result.draft, detail),
            )
        ]
        layers = [strip.name for strip, _ in found]
        found = [pair for pair in found if pair[0].name == lens.layer or lens.layer not in layers]
        values = (value for strip, _ in found for value in strip.values.tolist())
        models = ", ".join(dict.fromkeys(panel.result.run.model for panel in panels))
        legend = f"{models}. " if found else "No event here has α in time. " * wanted
        self._timeline.alpha.show_series(
            found, layers, colour_scale(values, stretched=lens.stretched, centred=False), legend
        )

    def _show_attention(self) -> None:
        lane, focus, chosen = (
            self._timeline.attention,
            self._parts.trace_view.attention_selection,
            self._parts.trace_view.selected_trace,
        )
        if focus is None or chosen is None:
            lane.show_series((), Span(0, 0), "")
            return
        result, detail = chosen
        stale = any(panel.stale for panel in self._parts.traces.traces if panel.result is result)
        legend = (
            f"{time_series.describe_selection(focus, detail)}; {result.title}{'; stale' * stale}"
        )
        missing = (
            f"This draft came without attention. {self._commands.shortcut_hint('trace')} traces it"
        )
        lane.show_series(
            time_series.attention_series(detail, focus),
            result.draft.span,
            legend if detail.attention_maps else missing,
        )
