"""Text and tables to read and to copy."""

import html
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTextBrowser

from dvcapp.ui.widgets import theme

ReportTable = Sequence[Sequence[str]]
ReportBlock = str | ReportTable  # a paragraph, or rows
_MOST_ROWS = 500  # more would stall the window


class ReportView(QTextBrowser):
    """Whatever it is given is shown as it is written, and never taken for markup."""

    def __init__(self, name: str) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setTabChangesFocus(True)

    def show_blocks(self, parts: Sequence[ReportBlock], *, header_row: bool = True) -> None:
        """With `header_row`, each table's first row is its header."""
        shown = [
            _paragraph(p) if isinstance(p, str) else _table(p, header_row)
            for p in parts[:_MOST_ROWS]
        ]
        self.setHtml("".join(shown) + _rest(len(parts)))


def _paragraph(text: str) -> str:
    return f'<p style="margin: 4px 0; white-space: pre-wrap">{html.escape(text)}</p>'


def _table(rows: ReportTable, headed: bool) -> str:
    def cell(text: str, row: int, column: int) -> str:
        bold = row == 0 if headed else column == 0
        style = f"font-weight: 600; color: {theme.current.muted.name()};" * bold
        style += "white-space: nowrap;" * (len(text) < 30)
        return f'<td style="padding: 2px 12px 2px 0; {style}">{html.escape(text)}</td>'

    lines = (
        f"<tr>{''.join(cell(t, r, c) for c, t in enumerate(row))}</tr>"
        for r, row in enumerate(rows[:_MOST_ROWS])
    )
    return f'<table style="margin-bottom: 8px">{"".join(lines)}</table>{_rest(len(rows))}'


def _rest(count: int) -> str:
    return _paragraph(f"… and {count - _MOST_ROWS:,} more, which the command line lists.") * (
        count > _MOST_ROWS
    )
