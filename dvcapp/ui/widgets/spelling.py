"""Marking the words that an English dictionary does not know."""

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
_OFFERED = 5
_PIECE, _REST_S = 30_000, 0.005  # bytes, and the pause after each
_BETWEEN = re.compile(rb"(?<=\d),")
_DELAY_S = 0.4  # so that reading the dictionary does not slow the first frame
# The dictionary is American. Each pair turns a British ending into its American one.
_BRITISH = ("our", "or"), ("tre", "ter"), ("is(?=e|ing|ation)", "iz"), ("ll(?=e|ing)", "l")


@cache
def _counts() -> dict[str, int]:
    """Read pyspellchecker's words in small pieces. At once, they stall the window for 0.1 s."""
    time.sleep(_DELAY_S)
    packed = resources.files("spellchecker").joinpath("resources/en.json.gz").read_bytes()
    rest, counts = gzip.decompress(packed).strip()[1:-1], dict[str, int]()
    start = 0
    while start < len(rest):
        end = found.start() if (found := _BETWEEN.search(rest, start + _PIECE)) else len(rest)
        counts |= json.loads(b"{" + rest[start:end] + b"}")
        start = end + 1
        time.sleep(_REST_S)
    return counts


@cache
def _checker() -> Any:
    from spellchecker import SpellChecker

    checker = SpellChecker(None, distance=1)
    checker.word_frequency.load_json(_counts())
    return checker


def _load() -> Iterator[dict[str, int]]:
    yield _counts()


class SpellingHighlighter(QSyntaxHighlighter):
    def __init__(self, document: QTextDocument, settings: UserSettings) -> None:
        super().__init__(document)
        self._settings = settings
        self._own_words = set(settings.get_strings("dictionary"))
        self._dictionary: dict[str, int] | None = None
        self._on = False
        self._loading = GeneratorWorker(self)
        self._loading.yielded.connect(self._loaded)

    def set_enabled(self, on: bool) -> None:
        self._on = on
        if on and self._dictionary is None and not self._loading.is_running:
            self._loading.start(_load())
        self.rehighlight()

    def close(self) -> None:
        self._loading.close()

    def is_misspelled(self, word: str) -> bool:
        """Numbers, and abbreviations in capitals, are never wrong."""
        plain = word.lower().replace("’", "'").removesuffix("'s")
        if not self._on or self._dictionary is None or word.isupper() or re.search(r"\d", word):
            return False
        forms = [plain, *(re.sub(*pair, plain) for pair in _BRITISH)]
        return plain not in self._own_words and not any(f in self._dictionary for f in forms)

    def corrections(self, word: str) -> list[str]:
        found = _checker().decode_candidates(word.lower()) or ()
        likely = sorted(found, key=lambda each: -_checker()[each])[:_OFFERED]
        return [each.capitalize() if word[0].isupper() else each for each in likely]

    def add_to_dictionary(self, word: str) -> None:
        self._own_words.add(word.lower())
        self._settings.set("dictionary", sorted(self._own_words))
        self.rehighlight()

    def highlightBlock(self, text: str) -> None:
        mark = QTextCharFormat()
        mark.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        mark.setUnderlineColor(theme.current.red)
        for found in WORD_PATTERN.finditer(text):
            if self.is_misspelled(found[0]):
                self.setFormat(utf16_length(text[: found.start()]), utf16_length(found[0]), mark)

    def _loaded(self, dictionary: dict[str, int]) -> None:
        self._dictionary = dictionary
        self.rehighlight()


def utf16_length(text: str) -> int:
    """Qt counts UTF-16 units, of which an emoji has two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
