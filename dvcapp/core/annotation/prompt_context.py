"""What a project tells its captioner: a prompt, a topic, a glossary and a transcript."""

import re
from dataclasses import asdict, dataclass

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.errors import UserError

SPEECH_MODELS = "tiny", "base", "small"  # sizes of Whisper
_MAX_CONTEXT_CHARS = 600  # a longer prompt slows every draft, and outweighs the frames
_TERM_SEPARATOR = re.compile(r"[,;\n]")
# The first release lacked these fields, so they are stored and hashed only if they are set.
INSTRUCTION_FIELDS = "prompt", "language", "frames_per_event"


@dataclass(frozen=True)
class PromptContext:
    """What a captioner is told besides the video's frames. Each field is stored by name.

    `instruction.instruction_text` joins the fields into the text that a model gets.
    """

    topic: str = ""
    glossary: tuple[str, ...] = ()
    speech: str = ""  # the size of the Whisper model that transcribes, or "" for no transcript
    prompt: str = ""  # what the model is asked to write, or "" for the model's own prompt
    language: str = ""  # the name of the captions' language, or "" to leave it unsaid
    frames_per_event: int = 0  # 0 for the model's own number

    @property
    def hashed_text(self) -> str:
        """The text that stands for these values in a run's request hash. It must never change."""
        fields = ", ".join(f"{name}={value!r}" for name, value in self.to_provenance().items())
        return f"Hints({fields})"

    def to_provenance(self) -> dict[str, object]:
        """Return what is stored under "hints" in a run's provenance."""
        return {
            name: value
            for name, value in asdict(self).items()
            if value or name not in INSTRUCTION_FIELDS
        }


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
