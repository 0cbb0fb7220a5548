"""Finding misspelled words, with pyspellchecker's dictionary for the captions' language."""

import gzip
import json
import re
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import resources
from typing import Any

from dvcapp.core.annotation.fields import FieldType
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import DEFAULT_TRACK, Event
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.quality.validation import ValidationIssue
from dvcapp.core.text import SPACED_LETTER, split_words

_LETTERS = rf"(?:{SPACED_LETTER}|[\u0300-\u036f\u064b-\u065f\u200c])+"  # with accents and joiners
WORD_PATTERN = re.compile(rf"{_LETTERS}(?:['’]{_LETTERS})*")

# The languages that have a dictionary, by their tags, with the names that people give them.
# pyspellchecker has a few more, but its Russian one lacks too many inflected forms to be of use.
_LANGUAGE_NAMES = {
    "ar": ("arabic", "العربية"),
    "de": ("german", "deutsch"),
    "en": ("english",),
    "es": ("spanish", "español"),
    "fr": ("french", "français"),
    "it": ("italian", "italiano"),
    "nl": ("dutch", "nederlands"),
    "pt": ("portuguese", "português"),
}
_DEFAULT_LANGUAGE = "en"
_SCRIPTS = {"ar": "ARABIC"}  # the others are Latin
_COMPOUNDING_LANGUAGES = "de", "nl"
_MIN_COMPOUND_PART_CHARS = 3
_MAX_COMPOUND_CHARS = 40
_ELIDING_LANGUAGES = "fr", "it"
_ELISION = re.compile(r"^(\w|qu|un|\w*ll|\w+qu|quest)'")  # as in "l'homme" and "dell'acqua"
_MAX_CORRECTIONS = 5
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

# Regular endings, each with those of the forms that the dictionary has.
_SPANISH_INFLECTIONS = (
    ("s es", ("",)),
    ("a as", ("o", "")),
    ("ces", ("z",)),
    ("iones", ("ión",)),
    ("mente", ("",)),
    ("amente", ("o",)),
    ("o a as an amos ando ándose arse ado ada ados adas ó aron aba aban e en", ("ar",)),
    ("o e es en iendo iéndose erse irse ido ida idos idas ió ieron ía ían a an", ("er", "ir")),
)
_SPANISH_IRREGULAR_FORMS = {
    "está",
    "están",
    "va",
    "van",
    "da",
    "dan",
    "ve",
    "ven",
    "ha",
    "han",
    "hay",
    "ríe",
    "ríen",
    "sonríe",
    "sonríen",
}
# A root's last vowel may change, as in "juega", "vuela", "cierra" and "sigue".
_SPANISH_ROOT_CHANGES = (
    ("ue(?=[^aeiou]+$)", "o"),
    ("ue(?=[^aeiou]+$)", "u"),
    ("ie(?=[^aeiou]+$)", "e"),
    ("i(?=[^aeiou]+u?$)", "e"),
    ("í", "i"),
    ("ú", "u"),
)


def dictionary_language(
    settings: ProjectSettings, track: str = DEFAULT_TRACK, field: str | None = None
) -> str | None:
    """Return the tag of the dictionary for a track's captions or a field, or None if it has none.

    The schema's language goes before the one that the model is told to write. A project that names
    neither is in English.
    """
    language = settings.schema.language_of(track, field) or settings.language
    words = split_words(language.replace("_", "-"))
    if not words:
        return _DEFAULT_LANGUAGE
    for tag, names in _LANGUAGE_NAMES.items():
        if words[0] == tag or not set(names).isdisjoint(words):
            return tag
    return None


@dataclass(frozen=True)
class Speller:
    """Checks words against a language's dictionary and the words that its user has added.

    The first use of a language reads its dictionary, which takes about half a second.
    """

    known_words: frozenset[str] = frozenset()  # in lower case

    def with_glossary(self, settings: ProjectSettings) -> "Speller":
        """Return a speller that also knows the words of the project's topic and glossary."""
        words = WORD_PATTERN.findall(" ".join([settings.topic, *settings.glossary]))
        return Speller(self.known_words | {_stem(word) for word in words})

    def is_misspelled(self, word: str, language: str) -> bool:
        """Say whether a word is unknown. Digits, capitals and other scripts always pass."""
        if word.isupper() or word.lower() in self.known_words:
            return False
        stem = _stem(word)
        return stem not in self.known_words and not _is_acceptable(stem, language)

    def find_issues(
        self, annotations: VideoAnnotations, settings: ProjectSettings
    ) -> Iterator[ValidationIssue]:
        """Yield an issue for each event that would be exported with a misspelled word."""
        speller = self.with_glossary(settings)
        for annotator in annotations.label_authors:
            for event in annotations.labels(annotator):
                words = [
                    word
                    for text, language in _checked_texts(event, settings)
                    for word in WORD_PATTERN.findall(text)
                    if speller.is_misspelled(word, language)
                ]
                if words:
                    quoted = ", ".join(f'"{word}"' for word in dict.fromkeys(words))
                    detail = f"the dictionary lacks {quoted}"
                    yield ValidationIssue("spelling", annotations.video, detail, event, annotator)


def corrections(word: str, language: str) -> list[str]:
    """Return the most common words that are one edit away, capitalised if `word` is."""
    checker = _spell_checker(language)
    candidates = checker.candidates(word.lower()) or ()
    by_frequency = sorted(candidates, key=lambda candidate: checker[candidate], reverse=True)
    best: list[str] = by_frequency[:_MAX_CORRECTIONS]
    if word[0].isupper():
        return [correction.capitalize() for correction in best]
    return best


@cache
def word_frequencies(language: str) -> dict[str, int]:
    """Read a language's words, with how often each occurs.

    The JSON is parsed in small chunks. Parsing it at once would stall the window for 0.1 s.
    """
    file = resources.files("spellchecker").joinpath(f"resources/{language}.json.gz")
    entries = gzip.decompress(file.read_bytes()).strip()[1:-1]  # without the object's braces
    frequencies: dict[str, int] = {}
    start = 0
    while start < len(entries):
        separator = _ENTRY_SEPARATOR.search(entries, start + _CHUNK_BYTES)
        end = separator.start() if separator else len(entries)
        frequencies |= json.loads(b"{" + entries[start:end] + b"}")
        start = end + 1
        time.sleep(_PAUSE_AFTER_CHUNK_S)
    return frequencies


def _checked_texts(event: Event, settings: ProjectSettings) -> Iterator[tuple[str, str]]:
    """Yield the caption and the text fields whose language has a dictionary, each with its tag."""
    texts: dict[str | None, object] = {None: event.text}
    for field in settings.schema.track(event.track).fields:
        if field.type is FieldType.TEXT:
            texts[field.name] = event.fields.get(field.name)
    for field_name, text in texts.items():
        language = dictionary_language(settings, event.track, field_name)
        if isinstance(text, str) and language is not None:
            yield text, language


def _stem(word: str) -> str:
    return unicodedata.normalize("NFC", word).lower().replace("’", "'").removesuffix("'s")


@lru_cache(maxsize=50_000)
def _is_acceptable(stem: str, language: str) -> bool:
    is_own_script = unicodedata.name(stem[0], "").startswith(_SCRIPTS.get(language, "LATIN"))
    if not is_own_script or re.search(r"\d", stem):
        return True
    dictionary = word_frequencies(language)
    if stem in dictionary:
        return True
    if language == "en":
        variants = (re.sub(old, new, stem) for old, new in _BRITISH_TO_AMERICAN.items())
        return any(variant in dictionary for variant in variants)
    if language == "es":
        is_inflection = any(base in dictionary for base in _spanish_base_forms(stem))
        return is_inflection or stem in _SPANISH_IRREGULAR_FORMS
    if language in _ELIDING_LANGUAGES:
        return _ELISION.sub("", stem) in dictionary
    if language in _COMPOUNDING_LANGUAGES and len(stem) <= _MAX_COMPOUND_CHARS:
        joints = range(_MIN_COMPOUND_PART_CHARS, len(stem) - _MIN_COMPOUND_PART_CHARS + 1)
        return any(
            stem[joint:] in dictionary
            and (stem[:joint] in dictionary or stem[:joint].removesuffix("s") in dictionary)
            for joint in joints
        )
    return False


def _spanish_base_forms(word: str) -> Iterator[str]:
    """Yield what a word may be an inflection of, since the Spanish dictionary has few of those."""
    for endings, base_endings in _SPANISH_INFLECTIONS:
        for ending in endings.split():
            root = word.removesuffix(ending)
            if root != word and len(root) > 1:
                roots = {root, *(re.sub(old, new, root) for old, new in _SPANISH_ROOT_CHANGES)}
                yield from (each + base for each in roots for base in base_endings)


@cache
def _spell_checker(language: str) -> Any:
    from spellchecker import SpellChecker

    checker = SpellChecker(language=None, distance=1)
    checker.word_frequency.load_json(word_frequencies(language))
    return checker
