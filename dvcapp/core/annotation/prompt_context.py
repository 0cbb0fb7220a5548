"""What the default model is told beyond the pictures."""

import re
from dataclasses import dataclass

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.errors import UserError

SPEECH_MODELS = "tiny", "base", "small"  # sizes of Whisper
_MOST_LETTERS = 600  # a longer prompt slows every draft, and drowns the pictures


@dataclass(frozen=True)
class PromptContext:
    topic: str = ""
    glossary: tuple[str, ...] = ()
    speech: str = ""  # the size of Whisper whose words it is given, if any

    @property
    def hashed_text(self) -> str:
        """The text that stands for these values in a run's request hash. It must never change."""
        return f"Hints(topic={self.topic!r}, glossary={self.glossary!r}, speech={self.speech!r})"


EMPTY_PROMPT_CONTEXT = PromptContext()


def parse_topic_and_glossary(topic: str, glossary: str) -> tuple[str, tuple[str, ...]]:
    """Tidy what a user typed. A glossary's terms stand between commas."""
    terms = tuple(
        dict.fromkeys(filter(None, map(normalize_whitespace, re.split(r"[,;\n]", glossary))))
    )
    if (letters := len(normalize_whitespace(topic)) + sum(map(len, terms))) > _MOST_LETTERS:
        cause = f"together they have {letters:,} letters, and the model takes {_MOST_LETTERS}"
        raise UserError("The topic and glossary", cause, "Keep the terms that drafts most lack.")
    return normalize_whitespace(topic), terms
