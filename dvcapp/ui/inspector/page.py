"""The α page of the Details panel."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QFrame, QScrollArea, QVBoxLayout, QWidget

from dvcapp.core.models.model_info import UNTRAINED_SUFFIX
from dvcapp.core.traces import time_series
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.inspector.key_frames import KeyFrameView
from dvcapp.ui.panels.alpha import AlphaPanel
from dvcapp.ui.services import Services
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.heatmap import Heatmap


class InspectorPage(QWidget):
    def __init__(self, parts: Services, commands: ActionCollection) -> None:
        super().__init__()
        self._parts, self._commands, lens = parts, commands, parts.trace_view
        self.alpha, self.key_frames = AlphaPanel(), KeyFrameView()
        self.header, self.footer = (factory.plain_label(wrap=True) for _ in range(2))
        self.layer = factory.with_accessible_name(QComboBox(minimumContentsLength=15), "Layer")
        self.head = factory.with_accessible_name(QComboBox(minimumContentsLength=7), "Head")
        self._scroll = QScrollArea(widgetResizable=True)
        self._tools = QWidget()
        self._lay_out()
        self.alpha.word_clicked.connect(lens.toggle_word)
        self.key_frames.seek_requested.connect(parts.navigation.seek)
        for box in (self.layer, self.head):
            box.activated.connect(
                lambda: lens.set_layer_and_head(self.layer.currentData(), self.head.currentData())
            )
        lens.changed.connect(self._refresh)

    def show_tools(self, shown: bool) -> None:
        self._tools.setVisible(shown)
        self._refresh()

    def _lay_out(self) -> None:
        for box in (self.layer, self.head):
            box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            factory.set_tab_focus(box, factory.Key.Key_Space, *factory.VERTICAL_KEYS)
        buttons = (
            factory.action_button(self._commands[n], "solid")
            for n in ("trace", "experiment", "figure")
        )
        self._tools.setLayout(factory.hbox(self.layer, self.head, 0, *buttons))
        self._tools.hide()
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setWidget(self.alpha)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for widget in (self._tools, self.header, self._scroll, self.footer, self.key_frames):
            layout.addWidget(widget, widget is self._scroll)

    def _refresh(self) -> None:
        lens, study = self._parts.trace_view, self._parts.traces
        titled = len(lens.matrices) > 1 or any(
            p.result.run.is_trial or UNTRAINED_SUFFIX in p.result.title for p in study.traces
        )
        heatmaps = [
            Heatmap(
                grid,
                lens.scale(grid),
                show_title=titled,
                show_legend=number >= len(study.traces) - 1,
            )
            for number, grid in enumerate(lens.matrices)
        ]
        if lens.cursor is not None:
            heatmaps[lens.cursor[0]].selected_word = lens.cursor[1]
        key = self._commands.shortcut_hint("trace")
        why_none = (
            f"No model has traced this event. {key} does."
            if study.missing
            else "A draft's α shows here."
        )
        self.alpha.show_heatmaps(heatmaps, why_none)
        for number, word, box in self.alpha.word_rects() if lens.cursor else ():
            if (number, word) == lens.cursor:
                self._scroll.ensureVisible(
                    0, round(box.center().y()), 0, round(box.height() / 2) + 4
                )
        for label, text in (
            (self.header, self._context()),
            (self.footer, lens.describe_selected_word() or self._cards()),
        ):
            label.setText(text)
            label.setVisible(bool(text))
        self._show_choices()
        focus, chosen, video = (
            lens.attention_selection,
            lens.selected_trace,
            self._parts.document.video,
        )
        # They need more room than there is under the list of events.
        if (
            focus
            and chosen
            and video
            and not self._tools.isHidden()
            and video.id not in self._parts.document.missing_ids
        ):
            times_us = chosen[0].draft.trace.key_frames_us
            self.key_frames.show_patches(
                video.path, times_us, time_series.patch_attention(chosen[1], focus)
            )
        else:
            self.key_frames.show_patches(None, (), None)

    def _cards(self) -> str:
        compared = [model.info for model in self._parts.comparison.models]
        cards = compared or [panel.result.model_info for panel in self._parts.traces.traces]
        return "" if self._tools.isHidden() else "\n".join(dict.fromkeys(map(str, cards)))

    def _context(self) -> str:
        study, contest, lines = self._parts.traces, self._parts.comparison, []
        if contest.models and (segment := study.segment) is not None:
            row = contest.table.row_at(segment.video.id, segment.span)
            count = len(row.segment.references) if row else 0
            more = f" (1 of {count})" * (count > 1)
            lines += [f"Reference{more}: {text}" for text in segment.references[:1]]
            lines += filter(None, [contest.table.rank_text(row) if row else ""])
        # An untouched draft's own trace is as good as a forced one.
        spare = not contest.models and not any(panel.stale for panel in study.traces)
        if study.traces and len(study.missing) > spare:
            lines.append(f"{self._commands.shortcut_hint('trace')} traces it as it stands now.")
        return "\n".join(lines)

    def _show_choices(self) -> None:
        lens = self._parts.trace_view
        if self._tools.isHidden():
            return
        heads = {f"Head {n}": n for n in range(lens.head_count)}
        for box, items, current in (
            (self.layer, {"All layers": None} | {name: name for name in lens.layers}, lens.layer),
            (self.head, {"All heads": None} | heads, lens.head),
        ):
            box.clear()
            for title, value in items.items():
                box.addItem(title, value)
            box.setCurrentIndex(max(box.findData(current), 0))
            box.setEnabled(len(items) > 1)
