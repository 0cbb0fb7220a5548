"""The α page of the Details panel, which shows the selected event's traces."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QFrame, QScrollArea, QVBoxLayout, QWidget

from dvcapp.core.models.model_info import UNTRAINED_SUFFIX
from dvcapp.core.traces.heatmaps import explain_rows
from dvcapp.core.traces.trials import MODALITIES
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.inspector.view_state import WordCursor
from dvcapp.ui.panels.alpha import AlphaPanel
from dvcapp.ui.services import Services
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.heatmap import Heatmap
from dvcapp.workflows.research.trials import model_inputs

_SCROLL_MARGIN_PX = 4


class InspectorPage(QWidget):
    """Shows the α heatmaps, between a header about the segment and a footer about the word.

    When the page is expanded, it also has a toolbar and the models' details. These need more room
    than there is below the list of events.
    """

    def __init__(self, services: Services, actions: ActionCollection) -> None:
        super().__init__()
        self._comparison = services.comparison
        self._controller = services.traces
        self._view_state = services.trace_view
        self._actions = actions
        self.alpha = AlphaPanel()
        self.explanation = factory.plain_label(role="muted", wrap=True)
        self.header = factory.plain_label(wrap=True)
        self.footer = factory.plain_label(wrap=True)
        self.layer = _combo_box("Layer", min_characters=15)
        self.head = _combo_box("Attention head", min_characters=7)
        self._scroll_area = QScrollArea(widgetResizable=True)
        self._toolbar = QWidget()
        self._shown_ids: list[str] = []  # of the traces' drafts
        self._follows_last_trace = False  # until the user scrolls
        self._build_layout()
        self.alpha.word_clicked.connect(self._view_state.toggle_word)
        self.layer.activated.connect(self._apply_layer_and_head)
        self.head.activated.connect(self._apply_layer_and_head)
        self._view_state.changed.connect(self._refresh)
        scroll_bar = self._scroll_area.verticalScrollBar()
        # The range changes only once new heatmaps have been laid out, after `_refresh`.
        scroll_bar.rangeChanged.connect(self._scroll_to_what_matters)
        scroll_bar.actionTriggered.connect(self._stop_following)
        actions["researcher"].toggled.connect(self._refresh)

    @property
    def _is_expanded(self) -> bool:
        return not self._toolbar.isHidden()

    @property
    def _is_subdued(self) -> bool:
        """Whether the page stands beside an annotator's work, and should not draw the eye."""
        return not self._is_expanded and not self._actions.is_checked("researcher")

    def show_tools(self, visible: bool) -> None:
        """Expand the page, or collapse it to the heatmaps."""
        self._toolbar.setVisible(visible)
        self._refresh()

    def _build_layout(self) -> None:
        buttons = [
            factory.action_button(self._actions[action_id], role="solid")
            for action_id in ("trace", "experiment", "figure")
        ]
        self._toolbar.setLayout(factory.hbox(self.layer, self.head, factory.STRETCH, *buttons))
        self._toolbar.hide()
        self._scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        content = QWidget()
        content_layout = QVBoxLayout(content)
        content_layout.setContentsMargins(0, 0, 0, 0)
        content_layout.addWidget(self.alpha, stretch=1)
        content_layout.addWidget(self.explanation)
        self._scroll_area.setWidget(content)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        layout.addWidget(self._toolbar)
        layout.addWidget(self.header)
        layout.addWidget(self._scroll_area, stretch=1)
        layout.addWidget(self.footer)

    def _apply_layer_and_head(self) -> None:
        self._view_state.set_layer_and_head(self.layer.currentData(), self.head.currentData())

    def _refresh(self) -> None:
        self.alpha.show_heatmaps(self._make_heatmaps(), self._empty_text())
        ids = [trace.result.draft.id for trace in self._controller.traces]
        if ids != self._shown_ids:
            self._shown_ids = ids
            self._follows_last_trace = True
        self._scroll_to_what_matters()
        for label, text in (
            (self.header, self._header_text()),
            (self.explanation, self._explanation_text()),
            (self.footer, self._footer_text()),
        ):
            label.setText(text)
            label.setVisible(bool(text))
        if self._is_expanded:
            self._show_layers_and_heads()

    def _make_heatmaps(self) -> list[Heatmap]:
        view_state = self._view_state
        traces = self._controller.traces
        # A lone trace of an ordinary draft needs no title.
        show_titles = len(view_state.matrices) > 1 or any(
            trace.result.run.is_trial or UNTRAINED_SUFFIX in trace.result.title for trace in traces
        )
        heatmaps = []
        for index, matrix in enumerate(view_state.matrices):
            # The traces share one scale, so only the last of them and a difference have a legend.
            show_legend = index >= len(traces) - 1
            scale = view_state.scale(matrix)
            heatmap = Heatmap(
                matrix,
                scale,
                show_title=show_titles,
                show_legend=show_legend,
                subdued=self._is_subdued,
                layer=view_state.layer,
            )
            heatmaps.append(heatmap)
        if view_state.cursor is not None:
            heatmaps[view_state.cursor.matrix_index].selected_word = view_state.cursor.word_index
        return heatmaps

    def _empty_text(self) -> str:
        controller = self._controller
        model = controller.model_info
        if controller.segment is not None and not model.supports_tracing:
            return f"The model {model.name} has no α."
        if controller.missing:
            shortcut = self._actions.shortcut_hint("trace")
            if controller.untraced:
                return f"Press {shortcut} to see the α of {model.name} for this event."
            return f"This event has no trace yet. Press {shortcut} to run the model and see its α."
        return "Select a drafted event to see the α of each word."

    def _stop_following(self) -> None:
        self._follows_last_trace = False

    def _scroll_to_what_matters(self) -> None:
        """Show the selected word or else the last trace, which is the one that was asked for."""
        if self._view_state.cursor is not None:
            self._stop_following()
            self._scroll_to_word(self._view_state.cursor)
        elif self._follows_last_trace and self._shown_ids:
            top, bottom = self.alpha.heatmap_extent(len(self._shown_ids) - 1)
            fits = bottom <= self._scroll_area.viewport().height()
            self._scroll_area.verticalScrollBar().setValue(0 if fits else top)

    def _scroll_to_word(self, cursor: WordCursor) -> None:
        for matrix_index, word_index, rect in self.alpha.word_rects():
            if (matrix_index, word_index) == cursor:
                margin = round(rect.height() / 2) + _SCROLL_MARGIN_PX
                self._scroll_area.ensureVisible(0, round(rect.center().y()), 0, margin)

    def _header_text(self) -> str:
        lines = self._comparison_lines() + self._untraced_lines()
        if self._needs_tracing():
            shortcut = self._actions.shortcut_hint("trace")
            lines.append(f"Press {shortcut} to compute α for the current caption and times.")
        return "\n".join(lines)

    def _comparison_lines(self) -> list[str]:
        """In a comparison, give the segment's reference caption and its place in the ranking."""
        segment = self._controller.segment
        if not self._comparison.models or segment is None:
            return []
        table = self._comparison.table
        row = table.row_at(segment.video.id, segment.span)
        lines = []
        if segment.references:
            label = "Reference"
            if row is not None and len(row.segment.references) > 1:
                label += f" (1 of {len(row.segment.references)})"
            lines.append(f"{label}: {segment.references[0]}")
        if row is not None and (rank_text := table.rank_text(row)):
            lines.append(rank_text)
        return lines

    def _untraced_lines(self) -> list[str]:
        """Name the models that have no α, unless the text in place of the heatmaps does."""
        controller = self._controller
        if self._comparison.models:
            return [f"{each.run.model} (no α): {each.draft.text}" for each in controller.untraced]
        return [
            f"This event was drafted by {each.run.model}, which has no α."
            for each in controller.untraced
            if each.model_info.key != controller.model_info.key
        ]

    def _needs_tracing(self) -> bool:
        """Say whether some traces are shown while others that matter are missing."""
        traces = self._controller.traces
        if not traces:
            return False
        missing_count = len(self._controller.missing)
        if self._comparison.models or any(trace.stale for trace in traces):
            return missing_count > 0
        # An untouched draft's own trace makes up for one missing trace: the teacher-forced one.
        return missing_count > 1

    def _explanation_text(self) -> str:
        """Say what each row means, and why a row of drops is not there."""
        matrices = self._view_state.matrices
        modalities = {modality for matrix in matrices for modality in matrix.drops}
        if not matrices or (self._is_subdued and not modalities):
            return ""
        lines = explain_rows(matrices)
        controller = self._controller
        if controller.missing or controller.without_drops:
            shortcut = self._actions.shortcut_hint("trace")
            lines.append(
                f"Press {shortcut} to see how far each word's probability falls without the "
                "picture or the sound."
            )
        elif modalities:
            lacking = MODALITIES.keys() - modalities - set(model_inputs(controller.model_info))
            lines += [f"This model has no {name} input, and so no {name} drop." for name in lacking]
        return "\n".join(lines)

    def _footer_text(self) -> str:
        """Describe the selected word or, if there is none and there is room, the models."""
        if self._view_state.cursor is not None:
            return self._view_state.describe_selected_word()
        if not self._is_expanded:
            return ""
        if self._comparison.models:
            model_infos = [model.info for model in self._comparison.models]
        else:
            model_infos = [trace.result.model_info for trace in self._controller.traces]
        return "\n".join(dict.fromkeys(str(model_info) for model_info in model_infos))

    def _show_layers_and_heads(self) -> None:
        view_state = self._view_state
        layers = {name: name for name in view_state.layers}
        heads = {f"Head {head}": head for head in range(view_state.head_count)}
        _fill_combo_box(self.layer, {"All layers": None, **layers}, current=view_state.layer)
        _fill_combo_box(self.head, {"All heads": None, **heads}, current=view_state.head)


def _combo_box(accessible_name: str, min_characters: int) -> QComboBox:
    box = QComboBox(minimumContentsLength=min_characters)
    box.setAccessibleName(accessible_name)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    factory.set_tab_focus(box, factory.Key.Key_Space, *factory.VERTICAL_KEYS)
    return box


def _fill_combo_box(box: QComboBox, values_by_title: Mapping[str, object], current: object) -> None:
    box.clear()
    for title, value in values_by_title.items():
        box.addItem(title, value)
    box.setCurrentIndex(max(box.findData(current), 0))
    box.setEnabled(len(values_by_title) > 1)
