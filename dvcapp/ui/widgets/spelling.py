"""Spell checking of captions against an English dictionary."""

import gzip
import json
import re
import time
from collections.abc import Iterator
from functools import cache
from importlib import resources
from typing import Any

from PySide6.QtGui import QSyntaxHighlighter, QTextCharFormat, QTextDocument

from dvcapp.ui.settings import UserSettings
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.ui.widgets import theme

WORD_PATTERN = re.compile(r"\w+(?:['’]\w+)*")
_SETTINGS_KEY = "dictionary"
_MAX_CORRECTIONS = 5
_LOAD_DELAY_S = 0.4  # so that reading the dictionary does not slow the first frame
_CHUNK_BYTES = 30_000
_PAUSE_AFTER_CHUNK_S = 0.005
_ENTRY_SEPARATOR = re.compile(rb"(?<=\d),")  # the comma after each `"word": count`

# The dictionary is American, so a word also passes if one of these substitutions makes it known.
_BRITISH_TO_AMERICAN = {
    "our": "or",
    "tre": "ter",
    "is(?=e|ing|ation)": "iz",
    "ll(?=e|ing)": "l",
}


class SpellingHighlighter(QSyntaxHighlighter):
    """Underlines the misspelled words of a text document.

    The dictionary is loaded in the background when the highlighter is first enabled. Until it has
    arrived, no word counts as misspelled.
    """

    def __init__(self, document: QTextDocument, settings: UserSettings) -> None:
        super().__init__(document)
        self._settings = settings
        self._user_words = set(settings.get_strings(_SETTINGS_KEY))
        self._dictionary: dict[str, int] | None = None
        self._is_enabled = False
        self._loader = GeneratorWorker(self)
        self._loader.yielded.connect(self._set_dictionary)

    def set_enabled(self, enabled: bool) -> None:
        self._is_enabled = enabled
        if enabled and self._dictionary is None and not self._loader.is_running:
            self._loader.start(_load_dictionary())
        self.rehighlight()

    def close(self) -> None:
        self._loader.close()

    def is_misspelled(self, word: str) -> bool:
        """Say whether a word is unknown. Words with digits or in capitals always pass."""
        if not self._is_enabled or self._dictionary is None:
            return False
        if word.isupper() or re.search(r"\d", word):
            return False
        stem = word.lower().replace("’", "'").removesuffix("'s")
        if stem in self._user_words or stem in self._dictionary:
            return False
        return not any(
            re.sub(british, american, stem) in self._dictionary
            for british, american in _BRITISH_TO_AMERICAN.items()
        )

    def corrections(self, word: str) -> list[str]:
        """Return the most common words that are one edit away, capitalised if `word` is."""
        checker = _spell_checker()
        candidates = checker.candidates(word.lower())
        if not candidates:
            return []
        by_frequency = sorted(candidates, key=lambda candidate: checker[candidate], reverse=True)
        corrections: list[str] = by_frequency[:_MAX_CORRECTIONS]
        if word[0].isupper():
            return [correction.capitalize() for correction in corrections]
        return corrections

    def add_to_dictionary(self, word: str) -> None:
        """Accept a word from now on, in every project. It is kept in the user's settings."""
        self._user_words.add(word.lower())
        self._settings.set(_SETTINGS_KEY, sorted(self._user_words))
        self.rehighlight()

    def highlightBlock(self, text: str) -> None:
        underline = QTextCharFormat()
        underline.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        underline.setUnderlineColor(theme.current.red)
        for match in WORD_PATTERN.finditer(text):
            word = match.group()
            if self.is_misspelled(word):
                self.setFormat(utf16_length(text[: match.start()]), utf16_length(word), underline)

    def _set_dictionary(self, dictionary: dict[str, int]) -> None:
        self._dictionary = dictionary
        self.rehighlight()


def utf16_length(text: str) -> int:
    """Return a text's length as Qt counts it: in UTF-16 code units, of which an emoji has two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _load_dictionary() -> Iterator[dict[str, int]]:
    yield _word_frequencies()


@cache
def _word_frequencies() -> dict[str, int]:
    """Read pyspellchecker's English words, with how often each occurs.

    The JSON is parsed in small chunks. Parsing it at once would stall the window for 0.1 s.
    """
    time.sleep(_LOAD_DELAY_S)
    compressed = resources.files("spellchecker").joinpath("resources/en.json.gz").read_bytes()
    entries = gzip.decompress(compressed).strip()[1:-1]  # without the object's braces
    frequencies: dict[str, int] = {}
    start = 0
    while start < len(entries):
        separator = _ENTRY_SEPARATOR.search(entries, start + _CHUNK_BYTES)
        end = separator.start() if separator else len(entries)
        frequencies |= json.loads(b"{" + entries[start:end] + b"}")
        start = end + 1
        time.sleep(_PAUSE_AFTER_CHUNK_S)
    return frequencies


@cache
def _spell_checker() -> Any:
    from spellchecker import SpellChecker

    checker = SpellChecker(language=None, distance=1)
    checker.word_frequency.load_json(_word_frequencies())
    return checker
