"""Comparing captions, and replacing words in them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from dvcapp.core.annotation.records import normalize_whitespace

DiffPiece = tuple[Literal["same", "removed", "added"], str]


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_megabytes(size: int) -> str:
    return f"{size / 1e6:,.{int(size < 1e7)}f} MB"


def format_counts(kinds: Iterable[str]) -> str:
    return ", ".join(f"{n:,} {kind}" for kind, n in Counter(kinds).most_common()) or "none"


def word_diff(before: str, after: str) -> list[DiffPiece]:
    """Return both texts as one list of pieces, a word or a mark at a time."""
    old, new = (re.findall(r"\s*(?:[\w'’]+|\S)", f" {text}") for text in (before, after))
    pieces: list[DiffPiece] = []
    for kind, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "equal":
            pieces.append(("same", "".join(old[a:b])))
        else:
            pieces += [("removed", "".join(old[a:b])), ("added", "".join(new[c:d]))]
    return [piece for piece in pieces if piece[1]]


def word_edit_distance(before: str, after: str) -> int:
    """Return the fewest words to add, remove or replace, apart from case and punctuation."""
    old, new = (re.findall(r"[\w'’]+", text.casefold()) for text in (before, after))
    costs = list(range(len(new) + 1))
    for row, word in enumerate(old, 1):
        above, costs = costs, [row]
        for n, other in enumerate(new):
            costs.append(min(above[n] + (word != other), above[n + 1] + 1, costs[n] + 1))
    return costs[-1]


@dataclass(frozen=True)
class Replacement:
    """Both texts are literal. Unless case must match, a capital first letter is carried over."""

    old: str
    new: str
    whole_words: bool = True
    match_case: bool = False

    def apply(self, text: str) -> str | None:
        """Return the changed text, or None if it does not hold `old`."""
        if not self.old.strip():
            return None
        pattern = re.escape(normalize_whitespace(self.old) if self.whole_words else self.old)
        if self.whole_words:
            pattern = rf"(?<!\w){pattern}(?!\w)"
        flags = re.NOFLAG if self.match_case else re.IGNORECASE
        changed, count = re.subn(pattern, self._fitted, text, flags=flags)
        return normalize_whitespace(changed) if count else None

    def _fitted(self, found: re.Match[str]) -> str:
        capital = found[0][0].isupper() and not self.old.lstrip()[0].isupper()
        return self.new[:1].upper() + self.new[1:] if capital else self.new
