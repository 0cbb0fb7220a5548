"""The segments of the compared models, by the difference in score."""

from collections.abc import Sequence

from PySide6.QtWidgets import QComboBox, QVBoxLayout, QWidget

from dvcapp.core.text import counted
from dvcapp.ui.actions.collection import Commands
from dvcapp.ui.services import Parts
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.list_view import TextList
from dvcapp.workflows.research.comparison import Row

_ORDERS = "The second model's best first", "Its worst first", "By video and time"


class Ranking(QWidget):
    def __init__(self, parts: Parts, commands: Commands) -> None:
        super().__init__()
        self._parts = parts
        self.rows: Sequence[Row] = ()
        self.totals = factory.plain_label(role="muted", wrap=True)
        self.order = factory.named(QComboBox(), "The order of segments")
        self.order.addItems(_ORDERS)
        factory.reached_by_tab(self.order, factory.Key.Key_Space, *factory.VERTICAL)
        self.list = TextList("Segments")
        self.list.setFocusPolicy(self.order.focusPolicy())
        layout = QVBoxLayout(self)
        layout.setContentsMargins(5, 0, 0, 5)
        layout.setSpacing(4)
        layout.addLayout(
            factory.row(
                *(
                    factory.button(commands[n], "solid")
                    for n in ("compare", "run_compared", "plots")
                ),
                0,
            )
        )
        for widget in (self.order, self.list, self.totals):
            layout.addWidget(widget, widget is self.list)
        self.order.currentIndexChanged.connect(self._refresh)
        self.list.picked.connect(self.go_to)
        parts.contest.changed.connect(self._refresh)
        parts.study.changed.connect(self._show_place)
        self._refresh()

    @property
    def place(self) -> int | None:
        shown = self._parts.study.segment
        row = shown and self._parts.contest.table.row_at(shown.video.id, shown.span)
        return next((n for n, each in enumerate(self.rows) if each is row), None)

    def step(self, offset: int) -> None:
        place = 0 if self.place is None else self.place + offset
        if 0 <= place < len(self.rows):
            self.go_to(place)

    def go_to(self, place: int) -> None:
        segment = self.rows[place].segment
        if self._parts.navigation.to_span(segment.video.id, segment.span):
            self._parts.study.show_segment(segment)

    def _refresh(self) -> None:
        contest, table = self._parts.contest, self._parts.contest.table
        unscored = [row for row in table.rows if not row.scores]
        orders = [*table.scored, *unscored], [*reversed(table.scored), *unscored], table.rows
        self.rows = orders[self.order.currentIndex()]
        self.list.show_rows([_lines(row) for row in self.rows])
        self.list.show_when_empty(
            "Choose two models."
            if not contest.models
            else "No segment has both captions yet."
            if contest.ready
            else "Reading the project…"
        )
        waiting = f"Not run yet: {counted(table.waiting, 'segment')}." * bool(table.waiting)
        self.totals.setText(
            " ".join(filter(None, (table.verdict, table.protocol * bool(table.scored), waiting)))
        )
        self._show_place()

    def _show_place(self) -> None:
        self.list.show_current(self.place, reveal=True)


def _lines(row: Row) -> str:
    gain = "No reference" if row.difference is None else f"{row.difference:+.1f}"
    return f"{gain}   {row.segment.video.name}, {row.segment.span}\n{row.results[-1].draft.text}"
