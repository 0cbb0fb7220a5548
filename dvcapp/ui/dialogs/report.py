"""A read-only view of paragraphs and tables, from which text can be copied."""

import html
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTextBrowser

from dvcapp.core.progress import ChangePreview
from dvcapp.ui.widgets import theme

ReportTable = Sequence[Sequence[str]]  # rows of cells
ReportBlock = str | ReportTable  # a paragraph or a table

_MAX_ITEMS = 500  # blocks in a report, and rows in a table; more would stall the window
_MIN_WRAPPED_LENGTH = 30  # a cell with fewer characters stays on one line


class ReportView(QTextBrowser):
    """Shows a report. Its text is escaped, so that a caption is never mistaken for markup."""

    def __init__(self, accessible_name: str) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName(accessible_name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setTabChangesFocus(True)

    def show_blocks(self, blocks: Sequence[ReportBlock], *, header_row: bool = True) -> None:
        """Replace the content. A table's headers are its first row, or else its first column."""
        fragments = []
        for block in blocks[:_MAX_ITEMS]:
            if isinstance(block, str):
                fragments.append(_paragraph_html(block))
            else:
                fragments.append(_table_html(block, header_row=header_row))
        fragments.append(_overflow_html(len(blocks)))
        self.setHtml("".join(fragments))


def describe_plan(plan: ChangePreview) -> list[ReportBlock]:
    """Return the report of what an import or a merge would do."""
    return [plan.summary, *plan.contents(), *(f"⚠ {text}" for text in plan.warnings())]


def _paragraph_html(text: str) -> str:
    return f'<p style="margin: 4px 0; white-space: pre-wrap">{html.escape(text)}</p>'


def _table_html(table: ReportTable, *, header_row: bool) -> str:
    rows = []
    for row_index, row in enumerate(table[:_MAX_ITEMS]):
        cells = []
        for column_index, text in enumerate(row):
            is_header = row_index == 0 if header_row else column_index == 0
            cells.append(_cell_html(text, is_header=is_header))
        rows.append(f"<tr>{''.join(cells)}</tr>")
    return f'<table style="margin-bottom: 8px">{"".join(rows)}</table>{_overflow_html(len(table))}'


def _cell_html(text: str, *, is_header: bool) -> str:
    style = "padding: 2px 12px 2px 0; "
    if is_header:
        style += f"font-weight: 600; color: {theme.current.muted.name()};"
    if len(text) < _MIN_WRAPPED_LENGTH:
        style += "white-space: nowrap;"
    return f'<td style="{style}">{html.escape(text)}</td>'


def _overflow_html(count: int) -> str:
    """Return a note on how many of `count` items were left out, if any were."""
    if count <= _MAX_ITEMS:
        return ""
    return _paragraph_html(f"… and {count - _MAX_ITEMS:,} more. The command line lists them all.")
