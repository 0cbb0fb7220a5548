"""Underlining the misspelled words of a text field."""

import time
from collections.abc import Iterator

from PySide6.QtCore import Signal
from PySide6.QtGui import QSyntaxHighlighter, QTextCharFormat, QTextDocument

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.ui.widgets import theme
from dvcapp.workflows import spelling
from dvcapp.workflows.spelling import WORD_PATTERN, Speller

_SETTINGS_KEY = "dictionary"
_LOAD_DELAY_S = 0.4  # so that reading the dictionary does not slow the first frame


class SpellingHighlighter(QSyntaxHighlighter):
    """Underlines the misspelled words of a text document.

    A language's dictionary is loaded in the background when it is first needed. Until it has
    arrived, no word counts as misspelled.
    """

    word_added = Signal()

    def __init__(self, document: QTextDocument, settings: UserSettings) -> None:
        super().__init__(document)
        self._settings = settings
        self.user_speller = Speller(frozenset(settings.get_strings(_SETTINGS_KEY)))
        self.language: str | None = None  # None while spelling is not checked
        self._project_settings = ProjectSettings()
        self._speller = self.user_speller
        self._loaded_languages: set[str] = set()
        self._loader = GeneratorWorker(self)
        self._loader.yielded.connect(self._on_loaded)

    def set_language(self, language: str | None, project_settings: ProjectSettings) -> None:
        """Check against a dictionary and the project's glossary. None turns checking off."""
        if language == self.language and project_settings is self._project_settings:
            return
        if language is not None and language not in (self.language, *self._loaded_languages):
            self._loader.start(_load_dictionary(language))
        self.language = language
        self._project_settings = project_settings
        self._refresh()

    def close(self) -> None:
        self._loader.close()

    def is_misspelled(self, word: str) -> bool:
        if self.language is None or self.language not in self._loaded_languages:
            return False
        return self._speller.is_misspelled(word, self.language)

    def corrections(self, word: str) -> list[str]:
        return spelling.corrections(word, self.language) if self.language else []

    def add_to_dictionary(self, word: str) -> None:
        """Accept a word from now on, in every project. It is kept in the user's settings."""
        self.user_speller = Speller(self.user_speller.known_words | {word.lower()})
        self._settings.set(_SETTINGS_KEY, sorted(self.user_speller.known_words))
        self._refresh()
        self.word_added.emit()

    def highlightBlock(self, text: str) -> None:
        underline = QTextCharFormat()
        underline.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        underline.setUnderlineColor(theme.current.red)
        for match in WORD_PATTERN.finditer(text):
            word = match.group()
            if self.is_misspelled(word):
                self.setFormat(utf16_length(text[: match.start()]), utf16_length(word), underline)

    def _on_loaded(self, language: str) -> None:
        self._loaded_languages.add(language)
        self.rehighlight()

    def _refresh(self) -> None:
        self._speller = self.user_speller.with_glossary(self._project_settings)
        self.rehighlight()


def utf16_length(text: str) -> int:
    """Return a text's length as Qt counts it: in UTF-16 code units, of which an emoji has two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _load_dictionary(language: str) -> Iterator[str | None]:
    time.sleep(_LOAD_DELAY_S)
    yield None  # the window may have closed meanwhile
    spelling.word_frequencies(language)
    yield language
