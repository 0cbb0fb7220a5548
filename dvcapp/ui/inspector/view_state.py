"""How the traces are being viewed: their colour scale, and the selected word, layer and head."""

from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction

from dvcapp.core.time import Span
from dvcapp.core.traces import time_series
from dvcapp.core.traces.attention import TraceDetail
from dvcapp.core.traces.heatmaps import (
    MAX_NUMBERED_LAYERS,
    AlphaMatrix,
    ColourScale,
    alpha_matrix,
    colour_scale,
    compare_matrices,
)
from dvcapp.core.traces.time_series import AttentionSelection, KeyFrameAttention
from dvcapp.core.traces.trials import TracedDraft
from dvcapp.ui.inspector.comparison import ModelComparison
from dvcapp.ui.inspector.trace_controller import TraceController


class WordCursor(NamedTuple):
    """The position of the selected word among the α matrices."""

    matrix_index: int
    word_index: int


class TraceViewState(QObject):
    """Turns the displayed traces into α matrices, and holds what the user has selected in them.

    `matrices` has one entry for each trace. If the last two traces have the same sentence and
    span, their difference follows as one more matrix, which has no trace of its own.
    """

    changed = Signal()

    def __init__(
        self, controller: TraceController, comparison: ModelComparison, stretch_action: QAction
    ) -> None:
        super().__init__(controller)
        self._controller = controller
        self._comparison = comparison
        self._stretch_action = stretch_action
        self.matrices: list[AlphaMatrix] = []
        self.cursor: WordCursor | None = None
        self.layer: str | None = None  # None stands for all layers
        self.head: int | None = None  # None stands for all attention heads
        self._captions: list[tuple[Span, tuple[str, ...]]] = []
        controller.changed.connect(self._refresh)
        stretch_action.toggled.connect(self.changed)

    @property
    def stretched(self) -> bool:
        """Whether the colour scale is fitted to the values, instead of running from -1 to 1."""
        return self._stretch_action.isChecked()

    @property
    def layers(self) -> list[str]:
        """The names of the layers that have α, by word or over time, in any displayed trace."""
        names: list[str] = []
        for trace, matrix in zip(self._controller.traces, self.matrices, strict=False):
            detail = self._controller.detail(trace.result)
            names += matrix.layers
            names += [temporal.layer for temporal in detail.temporal_alpha]
        return list(dict.fromkeys(names))

    @property
    def head_count(self) -> int:
        """How many attention heads the user can choose among, for the selected word."""
        if self.selected_trace is None:
            return 0
        _, detail = self.selected_trace
        return time_series.head_count(detail)

    @property
    def selected_trace(self) -> tuple[TracedDraft, TraceDetail] | None:
        """The trace that holds the selected word. A word in a difference has none."""
        traces = self._controller.traces
        if self.cursor is None or self.cursor.matrix_index >= len(traces):
            return None
        result = traces[self.cursor.matrix_index].result
        return result, self._controller.detail(result)

    @property
    def attention_selection(self) -> AttentionSelection | None:
        """The selected word, with the selected layer and head if its trace has them."""
        if self.cursor is None or self.selected_trace is None:
            return None
        matrix = self.matrices[self.cursor.matrix_index]
        has_head = self.head is not None and self.head < self.head_count
        return AttentionSelection(
            word=matrix.words[self.cursor.word_index],
            layer=self.layer if self.layer in matrix.layers else None,
            head=self.head if has_head else None,
        )

    @property
    def key_frame_attention(self) -> KeyFrameAttention | None:
        """The selected word's attention within the key frames, if its trace has any."""
        selection = self.attention_selection
        if selection is None or self.selected_trace is None:
            return None
        result, detail = self.selected_trace
        patches = time_series.patch_attention(detail, selection)
        if patches is None or patches[0].size == 1:
            return None
        return KeyFrameAttention(selection.word.text, result.draft.trace.key_frames_us, patches)

    def scale(self, matrix: AlphaMatrix) -> ColourScale:
        """Return a matrix's colour scale. All traces share one, and a difference has its own."""
        if matrix.trace is None:
            return colour_scale(matrix.values, stretched=self.stretched, centred=True)
        traced = [other for other in self.matrices if other.trace is not None]
        values = [value for other in traced for value in other.values]
        return colour_scale(values, stretched=self.stretched, centred=len(self.matrices) > 1)

    def toggle_word(self, matrix_index: int, word_index: int) -> None:
        """Select a word or, if it is selected already, clear the selection."""
        cursor = WordCursor(matrix_index, word_index)
        self.cursor = None if cursor == self.cursor else cursor
        self.changed.emit()

    def step_word(self, offset: int) -> None:
        """Move through the words of all the matrices. Between the last and the first comes none."""
        cursors: list[WordCursor | None] = [None]
        for matrix_index, matrix in enumerate(self.matrices):
            cursors += [WordCursor(matrix_index, index) for index in range(len(matrix.words))]
        self.cursor = cursors[(cursors.index(self.cursor) + offset) % len(cursors)]
        self.changed.emit()

    def set_layer_and_head(self, layer: str | None, head: int | None) -> None:
        self.layer = layer
        self.head = head
        self.changed.emit()

    def step_layer(self) -> None:
        """Select the next layer or, after the last one, all layers."""
        choices = [None, *self.layers]
        next_layer = None
        if self.layer in choices:
            next_layer = choices[(choices.index(self.layer) + 1) % len(choices)]
        self.set_layer_and_head(next_layer, self.head)

    def step_head(self) -> None:
        """Select the next attention head or, after the last one, all heads."""
        next_head = 0 if self.head is None else self.head + 1
        self.set_layer_and_head(self.layer, next_head if next_head < self.head_count else None)

    def describe_selected_word(self) -> str:
        """Return the selected word's exact α, its probability and drops, and the runners-up."""
        if self.cursor is None:
            return ""
        matrix = self.matrices[self.cursor.matrix_index]
        word = matrix.words[self.cursor.word_index]
        alphas = self._describe_alphas(dict(zip(matrix.layers, word.alphas, strict=True)))
        if matrix.trace is None or self.selected_trace is None:
            return f"For “{word.text}”, α differs by {alphas}."
        probability = matrix.probabilities[self.cursor.word_index]
        sentences = [f"“{word.text}” has α {alphas}."]
        token_indices = range(word.first_token, word.first_token + word.token_count)
        if any(index in token_indices for index in matrix.trace.unknown):
            sentences.append(
                f"It is out of vocabulary, and the unknown token has probability {probability:.3g}."
            )
        else:
            sentences.append(f"Its probability is {probability:.3g}.")
        for modality, drops in matrix.drops.items():
            sentences.append(f"Its {modality} drop is {drops[self.cursor.word_index]:+.2f}.")
        _, detail = self.selected_trace
        if word.first_token < len(detail.runners_up):
            runners_up = ", ".join(
                f"“{token}” ({token_probability:.3f})"
                for token, token_probability in detail.runners_up[word.first_token]
            )
            sentences.append(f"The runners-up were {runners_up}.")
        return " ".join(sentences)

    def _describe_alphas(self, alpha_by_layer: dict[str, float]) -> str:
        """List a word's α values. Of many, give the selected layer's, or else the extremes."""
        layers = list(alpha_by_layer)
        separator = ", "
        if len(layers) > MAX_NUMBERED_LAYERS and self.layer in alpha_by_layer:
            layers = [self.layer]
        elif len(layers) > MAX_NUMBERED_LAYERS:
            layers.sort(key=alpha_by_layer.__getitem__)
            layers = [layers[0], layers[-1]]
            separator = " up to "
        return separator.join(f"{alpha_by_layer[layer]:.4f} in {layer}" for layer in layers)

    def _refresh(self) -> None:
        traces = self._controller.traces
        drafts = [trace.result.draft for trace in traces]
        scores = self._cider_by_draft_id()
        matrices = []
        for trace, draft in zip(traces, drafts, strict=True):
            title = trace.result.title
            if draft.id in scores:
                title += f": CIDEr {scores[draft.id]:.1f}"
            # The detail of an ordinary draft has no drops, and is not worth reading here.
            detail = self._controller.detail(trace.result) if trace.result.has_drops else None
            matrices.append(alpha_matrix(draft, title, stale=trace.stale, detail=detail))
        self.matrices = compare_matrices(drafts, matrices)
        # The selected word stays if a caption is only traced again, as it is for its drops.
        captions = [(draft.span, draft.trace.tokens) for draft in drafts]
        if captions != self._captions:
            self._captions = captions
            self.cursor = None
        if self.layer is not None and traces and self.layer not in self.layers:
            self.layer = None
        self.changed.emit()

    def _cider_by_draft_id(self) -> dict[str, float]:
        """Return the compared models' scores on the segment that is being inspected."""
        segment = self._controller.segment
        if segment is None:
            return {}
        row = self._comparison.table.row_at(segment.video.id, segment.span)
        if row is None:
            return {}
        return {
            result.draft.id: score for result, score in zip(row.results, row.scores, strict=False)
        }
