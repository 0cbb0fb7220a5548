"""Compare captions word by word, replace words in them, and format counts for messages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from dvcapp.core.annotation.records import normalize_whitespace

DiffPiece = tuple[Literal["same", "removed", "added"], str]

INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BYTES_PER_MB = 1_000_000
# The scripts that put no spaces between words, as ranges for a pattern's character class.
_UNSPACED_SCRIPTS = (
    "\u0e00-\u0fff"  # Thai, Lao and Tibetan
    "\u1000-\u109f"  # Myanmar
    "\u1780-\u17ff"  # Khmer
    "\u3005-\u3007\u3041-\u30ff\u31f0-\u31ff\uff66-\uff9f"  # Japanese kana and iteration marks
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Chinese characters
)
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED_SCRIPTS}]")
SPACED_LETTER = rf"[^\W{_UNSPACED_SCRIPTS}]"  # a pattern: \w, but only of scripts that use spaces
# A word, a mark or an unspaced character, with the space before it.
_DIFF_TOKEN = re.compile(rf"\s*(?:(?:{SPACED_LETTER}|['’])+|\S)")
_APOSTROPHES = str.maketrans("\u2019\u02bc", "''")  # the typographic one, and the modifier letter
_ASCII_WORD = re.compile(r"[\w']+")


def pluralize(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 event" or "1,548 events"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def encode_text(text: str) -> bytes:
    """Encode as UTF-8. A NUL is replaced, because programs would take the file for binary."""
    return text.replace("\0", "\ufffd").encode(errors="replace")


def format_megabytes(size_bytes: int) -> str:
    """Return a size such as "2.5 MB" or "88 MB". Only sizes under 10 MB get a decimal."""
    megabytes = size_bytes / _BYTES_PER_MB
    decimals = 1 if megabytes < 10 else 0
    return f"{megabytes:,.{decimals}f} MB"


def format_gigabytes(size_bytes: int) -> str:
    """Return a size of memory such as "8.6 GB"."""
    return f"{size_bytes / _BYTES_PER_MB / 1000:,.1f} GB"


def format_counts(kinds: Iterable[str]) -> str:
    """Count each kind and list the commonest first, as in "3 overlap, 1 empty", or say "none"."""
    counts = Counter(kinds).most_common()
    if not counts:
        return "none"
    return ", ".join(f"{count:,} {kind}" for kind, count in counts)


def split_words(text: str) -> list[str]:
    """Split a text in any alphabet into case-folded words, without punctuation.

    Every measure that counts or compares the words of captions uses this rule, except the
    published scoring protocols, which have their own. An apostrophe inside a word is kept, and its
    shape makes no difference. Nor does the way in which accents are encoded. In a script without
    spaces, such as Chinese, Japanese or Thai, each character counts as a word.
    """
    folded = unicodedata.normalize("NFC", text.casefold()).translate(_APOSTROPHES)
    # ASCII is the usual case, for which a pattern is several times faster.
    runs = _ASCII_WORD.findall(folded) if folded.isascii() else _split_any_script(folded)
    words = (run.strip("'") for run in runs)  # an apostrophe at the edge may be a quotation mark
    return [word for word in words if word]


def _split_any_script(text: str) -> list[str]:
    runs = [""]
    for char in text:
        if not _is_word_character(char):
            runs.append("")
        elif _is_combining(char) or not (is_unspaced(char) or is_unspaced(runs[-1])):
            runs[-1] += char
        else:
            runs.append(char)
    return runs


def _is_word_character(char: str) -> bool:
    # The pattern \w would leave out combining marks, such as the vowel signs of Devanagari.
    return char.isalnum() or char in "'_" or _is_combining(char)


def _is_combining(char: str) -> bool:
    return unicodedata.category(char).startswith("M")


def is_unspaced(word: str) -> bool:
    """Return whether a word begins in a script that puts no spaces between words."""
    return _UNSPACED_CHARACTER.match(word) is not None


def describe_length(text: str) -> str:
    """Return a caption's length, such as "7 words". Unspaced scripts are counted in characters."""
    words = split_words(text)
    character_count = sum(map(is_unspaced, words))
    word_count = len(words) - character_count
    parts = []
    if word_count or not character_count:
        parts.append(pluralize(word_count, "word"))
    if character_count:
        parts.append(pluralize(character_count, "character"))
    return ", ".join(parts)


def fold_for_search(text: str) -> str:
    """Remove the differences that a search ignores: case, width, and how accents are encoded."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", text).casefold().translate(_APOSTROPHES)


def word_diff(before: str, after: str) -> list[DiffPiece]:
    """Return the diff of two texts for display, by words and punctuation marks.

    Each piece keeps the space before it, and the first piece is given one.
    """
    old = _DIFF_TOKEN.findall(f" {before}")
    new = _DIFF_TOKEN.findall(f" {after}")
    pieces: list[DiffPiece] = []
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for operation, old_start, old_stop, new_start, new_stop in opcodes:
        old_text = "".join(old[old_start:old_stop])
        new_text = "".join(new[new_start:new_stop])
        if operation == "equal":
            pieces.append(("same", old_text))
            continue
        if old_text:
            pieces.append(("removed", old_text))
        if new_text:
            pieces.append(("added", new_text))
    return pieces


def word_edit_distance(before: str, after: str) -> int:
    """Return the fewest words to insert, delete or substitute, ignoring case and punctuation."""
    old_words = split_words(before)
    new_words = split_words(after)
    previous_row = list(range(len(new_words) + 1))
    for old_count, old_word in enumerate(old_words, start=1):
        row = [old_count]
        for index, new_word in enumerate(new_words):
            substitution = previous_row[index] + (0 if old_word == new_word else 1)
            deletion = previous_row[index + 1] + 1
            insertion = row[index] + 1
            row.append(min(substitution, deletion, insertion))
        previous_row = row
    return previous_row[-1]


@dataclass(frozen=True)
class Replacement:
    """A find-and-replace operation on captions. Both texts are literal, and not patterns.

    Where `old` starts in lower case and matches a capitalised word, `new` is capitalised too. In a
    script without spaces, `whole_words` makes no difference, since a word may end anywhere.
    """

    old: str
    new: str
    whole_words: bool = True
    match_case: bool = False

    def apply(self, text: str) -> str | None:
        """Return the changed text, or None if it does not contain `old`."""
        if not self.old.strip():
            return None
        old = normalize_whitespace(self.old) if self.whole_words else self.old
        pattern = re.escape(old)
        if self.whole_words and not is_unspaced(old):
            pattern = f"(?<!{SPACED_LETTER}){pattern}"
        if self.whole_words and not is_unspaced(old[-1]):
            pattern = f"{pattern}(?!{SPACED_LETTER})"
        flags = re.NOFLAG if self.match_case else re.IGNORECASE
        changed, count = re.subn(pattern, self._replacement_for, text, flags=flags)
        return normalize_whitespace(changed) if count else None

    def _replacement_for(self, match: re.Match[str]) -> str:
        if match.group()[0].isupper() and not self.old.lstrip()[0].isupper():
            return self.new[:1].upper() + self.new[1:]
        return self.new
