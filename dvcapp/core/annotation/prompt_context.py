"""The text that is added to a captioner's prompt: a topic, a glossary and a transcript."""

import re
from dataclasses import dataclass

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.errors import UserError

SPEECH_MODELS = "tiny", "base", "small"  # sizes of Whisper
_MAX_CONTEXT_CHARS = 600  # a longer prompt slows every draft, and outweighs the frames
_TERM_SEPARATOR = re.compile(r"[,;\n]")


@dataclass(frozen=True)
class PromptContext:
    """What a captioner is told besides the video's frames. Each field is stored by name."""

    topic: str = ""
    glossary: tuple[str, ...] = ()
    speech: str = ""  # the size of the Whisper model that transcribes, or "" for no transcript

    @property
    def hashed_text(self) -> str:
        """The text that stands for these values in a run's request hash. It must never change."""
        return f"Hints(topic={self.topic!r}, glossary={self.glossary!r}, speech={self.speech!r})"


EMPTY_PROMPT_CONTEXT = PromptContext()


def parse_topic_and_glossary(topic: str, glossary: str) -> tuple[str, tuple[str, ...]]:
    """Return the topic and the distinct glossary terms in what a user typed.

    Commas, semicolons and line breaks separate the terms. Raises `UserError` if the topic and the
    terms together are too long.
    """
    topic = normalize_whitespace(topic)
    entries = [normalize_whitespace(entry) for entry in _TERM_SEPARATOR.split(glossary)]
    terms = tuple(dict.fromkeys(entry for entry in entries if entry))
    length = len(topic) + sum(len(term) for term in terms)
    if length > _MAX_CONTEXT_CHARS:
        raise UserError(
            "The topic and glossary",
            f"together they have {length:,} characters, and the model takes {_MAX_CONTEXT_CHARS}",
            "Shorten them, and keep the terms that the drafts miss most often.",
        )
    return topic, terms
