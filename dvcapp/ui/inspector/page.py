"""The α page of the Details panel."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QFrame, QScrollArea, QVBoxLayout, QWidget

from dvcapp.core.models.model_info import UNTRAINED
from dvcapp.core.traces import time_series
from dvcapp.ui.actions.collection import Commands
from dvcapp.ui.inspector.key_frames import KeyFrames
from dvcapp.ui.panels.alpha import AlphaPanel
from dvcapp.ui.services import Parts
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.heatmap import Heatmap


class InspectorPage(QWidget):
    def __init__(self, parts: Parts, commands: Commands) -> None:
        super().__init__()
        self._parts, self._commands, lens = parts, commands, parts.lens
        self.alpha, self.frames = AlphaPanel(), KeyFrames()
        self.above, self.below = (factory.plain_label(wrap=True) for _ in range(2))
        self.layer = factory.named(QComboBox(minimumContentsLength=15), "Layer")
        self.head = factory.named(QComboBox(minimumContentsLength=7), "Head")
        self._scroll = QScrollArea(widgetResizable=True)
        self._tools = QWidget()
        self._lay_out()
        self.alpha.picked.connect(lens.pick)
        self.frames.sought.connect(parts.navigation.seek)
        for box in (self.layer, self.head):
            box.activated.connect(
                lambda: lens.choose(self.layer.currentData(), self.head.currentData())
            )
        lens.changed.connect(self._refresh)

    def show_tools(self, shown: bool) -> None:
        self._tools.setVisible(shown)
        self._refresh()

    def _lay_out(self) -> None:
        for box in (self.layer, self.head):
            box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            factory.reached_by_tab(box, factory.Key.Key_Space, *factory.VERTICAL)
        buttons = (
            factory.button(self._commands[n], "solid") for n in ("trace", "experiment", "figure")
        )
        self._tools.setLayout(factory.row(self.layer, self.head, 0, *buttons))
        self._tools.hide()
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setWidget(self.alpha)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for widget in (self._tools, self.above, self._scroll, self.below, self.frames):
            layout.addWidget(widget, widget is self._scroll)

    def _refresh(self) -> None:
        lens, study = self._parts.lens, self._parts.study
        titled = len(lens.grids) > 1 or any(
            p.result.run.is_trial or UNTRAINED in p.result.title for p in study.panels
        )
        heatmaps = [
            Heatmap(grid, lens.scale(grid), titled=titled, legend=number >= len(study.panels) - 1)
            for number, grid in enumerate(lens.grids)
        ]
        if lens.cursor is not None:
            heatmaps[lens.cursor[0]].cursor = lens.cursor[1]
        key = self._commands.hint("trace")
        why_none = (
            f"No model has traced this event. {key} does."
            if study.missing
            else "A draft's α shows here."
        )
        self.alpha.show_heatmaps(heatmaps, why_none)
        for number, word, box in self.alpha.columns() if lens.cursor else ():
            if (number, word) == lens.cursor:
                self._scroll.ensureVisible(
                    0, round(box.center().y()), 0, round(box.height() / 2) + 4
                )
        for label, text in (
            (self.above, self._context()),
            (self.below, lens.reading() or self._cards()),
        ):
            label.setText(text)
            label.setVisible(bool(text))
        self._show_choices()
        focus, chosen, video = lens.focus, lens.chosen, self._parts.document.video
        # They need more room than there is under the list of events.
        if (
            focus
            and chosen
            and video
            and not self._tools.isHidden()
            and video.id not in self._parts.document.lost
        ):
            times_us = chosen[0].draft.trace.key_frames_us
            self.frames.show_patches(video.path, times_us, time_series.patches_of(chosen[1], focus))
        else:
            self.frames.show_patches(None, (), None)

    def _cards(self) -> str:
        compared = [model.card for model in self._parts.contest.models]
        cards = compared or [panel.result.card for panel in self._parts.study.panels]
        return "" if self._tools.isHidden() else "\n".join(dict.fromkeys(map(str, cards)))

    def _context(self) -> str:
        study, contest, lines = self._parts.study, self._parts.contest, []
        if contest.models and (segment := study.segment) is not None:
            row = contest.table.row_at(segment.video.id, segment.span)
            count = len(row.segment.references) if row else 0
            more = f" (1 of {count})" * (count > 1)
            lines += [f"Reference{more}: {text}" for text in segment.references[:1]]
            lines += filter(None, [contest.table.rank(row) if row else ""])
        # An untouched draft's own trace is as good as a forced one.
        spare = not contest.models and not any(panel.stale for panel in study.panels)
        if study.panels and len(study.missing) > spare:
            lines.append(f"{self._commands.hint('trace')} traces it as it stands now.")
        return "\n".join(lines)

    def _show_choices(self) -> None:
        lens = self._parts.lens
        if self._tools.isHidden():
            return
        heads = {f"Head {n}": n for n in range(lens.heads)}
        for box, items, current in (
            (self.layer, {"All layers": None} | {name: name for name in lens.layers}, lens.layer),
            (self.head, {"All heads": None} | heads, lens.head),
        ):
            box.clear()
            for title, value in items.items():
                box.addItem(title, value)
            box.setCurrentIndex(max(box.findData(current), 0))
            box.setEnabled(len(items) > 1)
