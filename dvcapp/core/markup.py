"""Write tables as Markdown, LaTeX and CSV, escaped so that a user's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.csv_escape import escape_formula

_MARKDOWN_CHARACTER = re.compile(r"[\\`*_\[\]<>|#&~$]")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after the line break that ends a row, a bracket would start its argument
        "*": "{*}",
        "±": r"$\pm$",
        "–": "--",
        "α": r"$\alpha$",
        "γ": r"$\gamma$",
    }
)


def escape_markdown(text: str) -> str:
    """Return a user's text on one line, escaped so that it is not taken for markup."""
    return _MARKDOWN_CHARACTER.sub(r"\\\g<0>", normalize_whitespace(text))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    header_line, *row_lines = ([escape_markdown(cell) for cell in row] for row in (header, *rows))
    lines = [header_line, ["---"] * len(header), *row_lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def latex_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a `tabular` environment, which needs the booktabs package."""

    def format_row(row: Sequence[str]) -> str:
        cells = (normalize_whitespace(cell).translate(_LATEX_ESCAPES) for cell in row)
        return " & ".join(cells) + r" \\"

    lines = [
        rf"\begin{{tabular}}{{{'l' * len(header)}}}",
        r"\toprule",
        format_row(header),
        r"\midrule",
        *map(format_row, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def csv_table(rows: Iterable[Sequence[object]]) -> bytes:
    """Return a CSV file in which no cell is a spreadsheet's formula."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows([escape_formula(cell) for cell in row] for row in rows)
    return buffer.getvalue().encode(errors="replace")
