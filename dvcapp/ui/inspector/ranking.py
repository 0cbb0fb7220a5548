"""The segments of the compared models, by the difference in score."""

from collections.abc import Sequence

from PySide6.QtWidgets import QComboBox, QVBoxLayout, QWidget

from dvcapp.core.text import pluralize
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.services import Services
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.list_view import TextListView
from dvcapp.workflows.research.comparison import ComparisonRow

_ORDERS = "The second model's best first", "Its worst first", "By video and time"


class RankingPanel(QWidget):
    def __init__(self, parts: Services, commands: ActionCollection) -> None:
        super().__init__()
        self._parts = parts
        self.rows: Sequence[ComparisonRow] = ()
        self.totals = factory.plain_label(role="muted", wrap=True)
        self.order = factory.with_accessible_name(QComboBox(), "The order of segments")
        self.order.addItems(_ORDERS)
        factory.set_tab_focus(self.order, factory.Key.Key_Space, *factory.VERTICAL_KEYS)
        self.list = TextListView("Segments")
        self.list.setFocusPolicy(self.order.focusPolicy())
        layout = QVBoxLayout(self)
        layout.setContentsMargins(5, 0, 0, 5)
        layout.setSpacing(4)
        layout.addLayout(
            factory.hbox(
                *(
                    factory.action_button(commands[n], "solid")
                    for n in ("compare", "run_compared", "plots")
                ),
                0,
            )
        )
        for widget in (self.order, self.list, self.totals):
            layout.addWidget(widget, widget is self.list)
        self.order.currentIndexChanged.connect(self._refresh)
        self.list.row_picked.connect(self.go_to)
        parts.comparison.changed.connect(self._refresh)
        parts.traces.changed.connect(self._show_place)
        self._refresh()

    @property
    def current_row(self) -> int | None:
        shown = self._parts.traces.segment
        row = shown and self._parts.comparison.table.row_at(shown.video.id, shown.span)
        return next((n for n, each in enumerate(self.rows) if each is row), None)

    def step(self, offset: int) -> None:
        place = 0 if self.current_row is None else self.current_row + offset
        if 0 <= place < len(self.rows):
            self.go_to(place)

    def go_to(self, place: int) -> None:
        segment = self.rows[place].segment
        if self._parts.navigation.go_to_span(segment.video.id, segment.span):
            self._parts.traces.show_segment(segment)

    def _refresh(self) -> None:
        contest, table = self._parts.comparison, self._parts.comparison.table
        unscored = [row for row in table.rows if not row.scores]
        orders = (
            [*table.scored_rows, *unscored],
            [*reversed(table.scored_rows), *unscored],
            table.rows,
        )
        self.rows = orders[self.order.currentIndex()]
        self.list.show_rows([_lines(row) for row in self.rows])
        self.list.set_empty_text(
            "Choose two models."
            if not contest.models
            else "No segment has both captions yet."
            if contest.ready
            else "Reading the project…"
        )
        waiting = f"Not run yet: {pluralize(table.pending_count, 'segment')}." * bool(
            table.pending_count
        )
        self.totals.setText(
            " ".join(
                filter(
                    None,
                    (table.summary_text, table.protocol_text * bool(table.scored_rows), waiting),
                )
            )
        )
        self._show_place()

    def _show_place(self) -> None:
        self.list.set_current_row(self.current_row, reveal=True)


def _lines(row: ComparisonRow) -> str:
    gain = "No reference" if row.difference is None else f"{row.difference:+.1f}"
    return f"{gain}   {row.segment.video.name}, {row.segment.span}\n{row.results[-1].draft.text}"
