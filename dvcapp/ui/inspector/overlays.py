"""Showing traces outside their panel: under the timeline, and over the video."""

from collections.abc import Sequence

from dvcapp.core.annotation.records import Event
from dvcapp.core.time import Span
from dvcapp.core.traces import time_series
from dvcapp.core.traces.heatmaps import grid_of, scale_of
from dvcapp.ui.actions.collection import Commands
from dvcapp.ui.panels.video_view import Screen
from dvcapp.ui.services import Parts
from dvcapp.ui.timeline.view import Timeline
from dvcapp.ui.widgets.heatmap import Tinted


class Projector:
    def __init__(
        self, parts: Parts, commands: Commands, timeline: Timeline, screen: Screen
    ) -> None:
        self._parts, self._commands, self._timeline, self._screen = (
            parts,
            commands,
            timeline,
            screen,
        )
        self._under: Sequence[Event] = ()
        for signal in (
            parts.lens.changed,
            commands["overlay"].toggled,
            commands["alpha_lanes"].toggled,
        ):
            signal.connect(self._refresh)

    def show_under(self, events: Sequence[Event]) -> None:
        """Tint the caption of an event under the playhead; of several, the selected one's."""
        self._under, study, lens = events, self._parts.study, self._parts.lens
        tinted = None
        if self._commands.is_on("overlay"):
            if self._parts.document.selected in events and study.panels:
                grid = lens.grids[len(study.panels) - 1]
                tinted = Tinted(grid, lens.scale(grid), lens.layer)
            elif panel := next(filter(None, map(study.of_event, reversed(events))), None):
                grid = grid_of(panel.result.draft, stale=panel.stale)
                tinted = Tinted(
                    grid, scale_of(grid.values, stretched=lens.stretched, centred=False), lens.layer
                )
        self._screen.show_overlay(tinted)

    def _refresh(self) -> None:
        timeline = self._timeline
        before = timeline.alpha.wanted_height, timeline.attention.wanted_height
        self._show_alpha()
        self._show_attention()
        if before != (timeline.alpha.wanted_height, timeline.attention.wanted_height):
            timeline.fit_lanes()
        self.show_under(self._under)

    def _show_alpha(self) -> None:
        study, lens, wanted = (
            self._parts.study,
            self._parts.lens,
            self._commands.is_on("alpha_lanes"),
        )
        panels = study.of_events() if wanted else []
        found = [
            (strip, panel.stale)
            for panel in panels
            for detail in [study.detail(panel.result)]
            for strip in (
                *time_series.moments_of(detail),
                *time_series.derived_of(panel.result.draft, detail),
            )
        ]
        layers = [strip.name for strip, _ in found]
        found = [pair for pair in found if pair[0].name == lens.layer or lens.layer not in layers]
        values = (value for strip, _ in found for value in strip.values.tolist())
        models = ", ".join(dict.fromkeys(panel.result.run.model for panel in panels))
        legend = f"{models}. " if found else "No event here has α in time. " * wanted
        self._timeline.alpha.show_strips(
            found, layers, scale_of(values, stretched=lens.stretched, centred=False), legend
        )

    def _show_attention(self) -> None:
        lane, focus, chosen = (
            self._timeline.attention,
            self._parts.lens.focus,
            self._parts.lens.chosen,
        )
        if focus is None or chosen is None:
            lane.show_strips((), Span(0, 0), "")
            return
        result, detail = chosen
        stale = any(panel.stale for panel in self._parts.study.panels if panel.result is result)
        legend = f"{time_series.described(focus, detail)}; {result.title}{'; stale' * stale}"
        missing = f"This draft came without attention. {self._commands.hint('trace')} traces it"
        lane.show_strips(
            time_series.attention_of(detail, focus),
            result.draft.span,
            legend if detail.looks else missing,
        )
