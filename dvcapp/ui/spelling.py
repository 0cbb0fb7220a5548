"""Marking the words that an English dictionary does not know."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from PySide6.QtGui import QSyntaxHighlighter, QTextCharFormat, QTextDocument

from dvcapp.ui import theme
from dvcapp.ui.background import Background
from dvcapp.ui.settings import Settings

WORD = re.compile(r"\w+(?:['’]\w+)*")
_OFFERED = 5
# The dictionary is American. Each pair turns a British ending into its American one.
_BRITISH = ("our", "or"), ("tre", "ter"), ("is(?=e|ing|ation)", "iz"), ("ll(?=e|ing)", "l")


@cache
def _dictionary() -> Any:
    from spellchecker import SpellChecker  # slow, so it is left to the background

    return SpellChecker(distance=1)


def _load() -> Iterator[Any]:
    yield _dictionary()


class Spelling(QSyntaxHighlighter):
    def __init__(self, document: QTextDocument, settings: Settings) -> None:
        super().__init__(document)
        self._settings = settings
        self._own_words = set(settings.texts("dictionary"))
        self._dictionary: Any = None
        self._on = False
        self._loading = Background(self)
        self._loading.item.connect(self._loaded)

    def switch(self, on: bool) -> None:
        self._on = on
        if on and self._dictionary is None and not self._loading.busy:
            self._loading.start(_load())
        self.rehighlight()

    def close(self) -> None:
        self._loading.close()

    def is_wrong(self, word: str) -> bool:
        """Numbers, and abbreviations in capitals, are never wrong."""
        plain = word.lower().replace("’", "'").removesuffix("'s")
        if not self._on or self._dictionary is None or word.isupper() or re.search(r"\d", word):
            return False
        forms = [plain, *(re.sub(*pair, plain) for pair in _BRITISH)]
        return plain not in self._own_words and not any(f in self._dictionary for f in forms)

    def corrections(self, word: str) -> list[str]:
        found = self._dictionary.candidates(word.lower()) or ()
        likely = sorted(found, key=lambda each: -self._dictionary[each])[:_OFFERED]
        return [each.capitalize() if word[0].isupper() else each for each in likely]

    def learn(self, word: str) -> None:
        self._own_words.add(word.lower())
        self._settings.set("dictionary", sorted(self._own_words))
        self.rehighlight()

    def highlightBlock(self, text: str) -> None:
        mark = QTextCharFormat()
        mark.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        mark.setUnderlineColor(theme.now.red)
        for found in WORD.finditer(text):
            if self.is_wrong(found[0]):
                self.setFormat(qt_length(text[: found.start()]), qt_length(found[0]), mark)

    def _loaded(self, dictionary: Any) -> None:
        self._dictionary = dictionary
        self.rehighlight()


def qt_length(text: str) -> int:
    """Qt counts UTF-16 units, of which an emoji has two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
