"""The panel that ranks segments by how much the two compared models' scores differ."""

from collections.abc import Sequence

from PySide6.QtWidgets import QComboBox, QVBoxLayout, QWidget

from dvcapp.core.text import pluralize
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.services import Services
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.list_view import TextListView
from dvcapp.workflows.research.comparison import ComparisonRow, ComparisonTable

_ORDER_TITLES = {
    "gains": "Largest gain over the baseline first",
    "losses": "Largest loss against the baseline first",
    "time": "By video and time",
}


class RankingPanel(QWidget):
    """Lists the comparison's segments, each with its score difference and the second caption."""

    def __init__(self, services: Services, actions: ActionCollection) -> None:
        super().__init__()
        self._comparison = services.comparison
        self._controller = services.traces
        self._navigation = services.navigation
        self.rows: Sequence[ComparisonRow] = ()
        self.totals = factory.plain_label(role="muted", wrap=True)
        self.order = factory.with_accessible_name(QComboBox(), "Sort order of the segments")
        for order, title in _ORDER_TITLES.items():
            self.order.addItem(title, order)
        factory.set_tab_focus(self.order, factory.Key.Key_Space, *factory.VERTICAL_KEYS)
        self.list = TextListView("Segments")
        self.list.setFocusPolicy(self.order.focusPolicy())
        self._build_layout(actions)
        self.order.currentIndexChanged.connect(self._refresh)
        self.list.row_picked.connect(self.go_to)
        self._comparison.changed.connect(self._refresh)
        self._controller.changed.connect(self._highlight_current_row)
        self._refresh()

    @property
    def current_row(self) -> int | None:
        """The index of the segment that is being inspected, if it is in the list."""
        segment = self._controller.segment
        if segment is None:
            return None
        current = self._comparison.table.row_at(segment.video.id, segment.span)
        return next((index for index, row in enumerate(self.rows) if row is current), None)

    def step(self, offset: int) -> None:
        """Move up or down the list. If no listed segment is being inspected, go to the first."""
        current = self.current_row
        index = 0 if current is None else current + offset
        if 0 <= index < len(self.rows):
            self.go_to(index)

    def go_to(self, index: int) -> None:
        """Open a listed segment's video, and inspect the segment."""
        segment = self.rows[index].segment
        if self._navigation.go_to_span(segment.video.id, segment.span):
            self._controller.show_segment(segment)

    def _build_layout(self, actions: ActionCollection) -> None:
        buttons = [
            factory.action_button(actions[action_id], role="solid")
            for action_id in ("compare", "run_compared", "plots")
        ]
        layout = QVBoxLayout(self)
        layout.setContentsMargins(5, 0, 0, 5)
        layout.setSpacing(4)
        layout.addLayout(factory.hbox(*buttons, factory.STRETCH))
        layout.addWidget(self.order)
        layout.addWidget(self.list, stretch=1)
        layout.addWidget(self.totals)

    def _refresh(self) -> None:
        table = self._comparison.table
        self.rows = _sorted_rows(table, self.order.currentData())
        self.list.show_rows([_row_text(row) for row in self.rows])
        self.list.set_empty_text(self._empty_text())
        self.totals.setText(_totals_text(table))
        self._highlight_current_row()

    def _empty_text(self) -> str:
        if not self._comparison.models:
            return "Choose two models to compare."
        if not self._comparison.ready:
            return "Reading the project…"
        return "No segment has been captioned by both models yet."

    def _highlight_current_row(self) -> None:
        self.list.set_current_row(self.current_row, reveal=True)


def _sorted_rows(table: ComparisonTable, order: str) -> Sequence[ComparisonRow]:
    """Sort the table's rows. In an order by score, those without a score come last."""
    if order == "time":
        return table.rows
    unscored = [row for row in table.rows if not row.scores]
    if order == "gains":
        return [*table.scored_rows, *unscored]
    return [*reversed(table.scored_rows), *unscored]


def _row_text(row: ComparisonRow) -> str:
    difference = "No reference" if row.difference is None else f"{row.difference:+.1f}"
    caption = row.results[-1].draft.text
    return f"{difference}   {row.segment.video.name}, {row.segment.span}\n{caption}"


def _totals_text(table: ComparisonTable) -> str:
    sentences = []
    if table.summary_text:
        sentences.append(table.summary_text)
    if table.scored_rows:
        sentences.append(table.protocol_text)
    if table.pending_count:
        segments = pluralize(table.pending_count, "segment")
        sentences.append(f"The models have yet to run on {segments}.")
    return " ".join(sentences)
