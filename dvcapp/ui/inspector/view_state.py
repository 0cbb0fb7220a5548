"""How a study's traces are looked at: their scale, and the chosen word, layer and head."""

import math

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction

from dvcapp.core.traces import time_series
from dvcapp.core.traces.attention import TraceDetail
from dvcapp.core.traces.heatmaps import (
    AlphaMatrix,
    ColourScale,
    alpha_matrix,
    colour_scale,
    compare_matrices,
)
from dvcapp.core.traces.time_series import AttentionSelection
from dvcapp.core.traces.trials import TracedDraft
from dvcapp.ui.inspector.comparison import ModelComparison
from dvcapp.ui.inspector.trace_controller import TraceController


class TraceViewState(QObject):
    changed = Signal()

    def __init__(self, study: TraceController, contest: ModelComparison, stretch: QAction) -> None:
        super().__init__(study)
        self._study, self._contest, self._stretch = study, contest, stretch
        self.matrices: list[AlphaMatrix] = []  # one for each panel, and perhaps a difference
        self.cursor: tuple[int, int] | None = None  # a grid, and one of its words
        self.layer: str | None = None
        self.head: int | None = None
        self._drafts: list[str] = []
        study.changed.connect(self._refresh)
        stretch.toggled.connect(self.changed)

    @property
    def stretched(self) -> bool:
        return self._stretch.isChecked()

    @property
    def layers(self) -> list[str]:
        names = []
        for panel, grid in zip(self._study.traces, self.matrices, strict=False):
            names += [
                *grid.layers,
                *(each.layer for each in self._study.detail(panel.result).temporal_alpha),
            ]
        return list(dict.fromkeys(names))

    @property
    def head_count(self) -> int:
        chosen = self.selected_trace
        return time_series.head_count(chosen[1]) if chosen else 0

    @property
    def selected_trace(self) -> tuple[TracedDraft, TraceDetail] | None:
        """The trace that the cursor is in."""
        if self.cursor is None or self.cursor[0] >= len(self._study.traces):
            return None
        result = self._study.traces[self.cursor[0]].result
        return result, self._study.detail(result)

    @property
    def attention_selection(self) -> AttentionSelection | None:
        if self.cursor is None or self.selected_trace is None:
            return None
        grid, head = self.matrices[self.cursor[0]], self.head
        layer = self.layer if self.layer in grid.layers else None
        return AttentionSelection(
            grid.words[self.cursor[1]], layer, head if (head or 0) < self.head_count else None
        )

    def scale(self, grid: AlphaMatrix) -> ColourScale:
        """All traces share one."""
        if grid.trace is None:
            return colour_scale(grid.values, stretched=self.stretched, centred=True)
        values = (value for each in self.matrices if each.trace for value in each.values)
        return colour_scale(values, stretched=self.stretched, centred=len(self.matrices) > 1)

    def toggle_word(self, grid: int, word: int) -> None:
        """Picking the chosen word again lets go of it."""
        self.cursor = None if self.cursor == (grid, word) else (grid, word)
        self.changed.emit()

    def step_word(self, offset: int) -> None:
        places = [
            None,
            *((g, w) for g, grid in enumerate(self.matrices) for w in range(len(grid.words))),
        ]
        self.cursor = places[(places.index(self.cursor) + offset) % len(places)]
        self.changed.emit()

    def set_layer_and_head(self, layer: str | None, head: int | None) -> None:
        self.layer, self.head = layer, head
        self.changed.emit()

    def step_layer(self) -> None:
        layers = [None, *self.layers, None]
        self.set_layer_and_head(
            layers[layers.index(self.layer) + 1 if self.layer in layers else 0], self.head
        )

    def step_head(self) -> None:
        following = 0 if self.head is None else self.head + 1
        self.set_layer_and_head(self.layer, following if following < self.head_count else None)

    def describe_selected_word(self) -> str:
        """Return the chosen word's exact values, its probability and its runners-up."""
        if self.cursor is None:
            return ""
        grid = self.matrices[self.cursor[0]]
        word, trace = grid.words[self.cursor[1]], grid.trace
        values = ", ".join(
            f"{a:.4f} in {name}" for name, a in zip(grid.layers, word.alphas, strict=True)
        )
        if trace is None or self.selected_trace is None:
            return f"“{word.text}”: α differs by {values}."
        probability = math.prod(trace.probabilities[word.token_slice])
        text = f"“{word.text}”: α {values}. Probability {probability:.3g}"
        if set(trace.unknown) & set(range(word.first_token, word.first_token + word.token_count)):
            text += ", as an unknown word"
        others = "".join(
            "; runners-up " + ", ".join(f"“{token}” {chance:.3f}" for token, chance in each)
            for each in self.selected_trace[1].runners_up[word.first_token :][:1]
        )
        return f"{text}{others}."

    def _refresh(self) -> None:
        panels, segment = self._study.traces, self._study.segment
        row = self._contest.table.row_at(segment.video.id, segment.span) if segment else None
        scores = (
            {r.draft.id: s for r, s in zip(row.results, row.scores, strict=False)} if row else {}
        )
        grids = [
            alpha_matrix(
                draft,
                p.result.title + (f": CIDEr {scores[draft.id]:.1f}" if draft.id in scores else ""),
                stale=p.stale,
            )
            for p in panels
            for draft in [p.result.draft]
        ]
        self.matrices = compare_matrices([panel.result.draft for panel in panels], grids)
        if (drafts := [panel.result.draft.id for panel in panels]) != self._drafts:
            self._drafts, self.cursor = drafts, None
        if self.layer is not None and panels and self.layer not in self.layers:
            self.layer = None
        self.changed.emit()
