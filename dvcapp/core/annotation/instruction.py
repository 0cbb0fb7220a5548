"""The instruction that a captioner gets: the project's prompt, with its context and language."""

from collections.abc import Iterable
from dataclasses import dataclass

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.errors import UserError

MAX_PROMPT_CHARS = 4_000
MAX_LANGUAGE_CHARS = 40
MAX_FRAMES_PER_EVENT = 64
DEFAULT_PROMPT = "Describe what happens in this video in one sentence."

_MAX_SPEECH_CHARS = 2_000


@dataclass(frozen=True)
class PromptPreset:
    """A ready-made prompt. A project stores its text, and not its name."""

    title: str
    text: str


PROMPT_PRESETS = {
    "sentence": PromptPreset("One sentence", DEFAULT_PROMPT),
    "paragraph": PromptPreset(
        "A detailed paragraph",
        "Describe this video in one detailed paragraph. Say who or what is in it, what they do and "
        "in what order, and where it takes place. Mention only what can be seen. Do not refer to "
        "frames or to their times, and use no lists or headings.",
    ),
    "video-generation": PromptPreset(
        "A video-generation caption",
        "Write a caption from which a text-to-video model could generate this video. In one "
        "paragraph of at most 120 words, in the present tense, describe the subject and its "
        "appearance, its motion, the setting, the lighting, the framing, the camera's movement and "
        'the visual style. Start with the subject, and not with "The video shows". Do not refer '
        "to frames or to their times.",
    ),
}


def instruction_text(
    prompt_context: PromptContext, speech: str = "", default_prompt: str = DEFAULT_PROMPT
) -> str:
    """Return the whole text that follows an event's frames in a captioner's prompt.

    `speech` is what is said during the event. `default_prompt` is used if the project has none.
    The project's prompt is left as it was typed, so a captioner that tokenizes the text itself
    should pass it through `break_special_tokens`.
    """
    text = context_text(prompt_context, speech) + (prompt_context.prompt or default_prompt)
    if prompt_context.language:
        text += f"\nWrite in {prompt_context.language}."
    return text


def context_text(prompt_context: PromptContext, speech: str) -> str:
    """Return the sentences that tell the model the topic, the glossary and what is said."""
    text = ""
    if prompt_context.topic:
        text += f"This video is about {prompt_context.topic.rstrip('.')}. "
    if prompt_context.glossary:
        text += f"Use these terms if they fit: {', '.join(prompt_context.glossary)}. "
    if speech:
        text += f'Someone says: "{speech[:_MAX_SPEECH_CHARS]}" '
    # Every special token begins with "<", so without it none can be slipped into the prompt.
    return text.replace("<", " ")


def break_special_tokens(text: str, special_tokens: Iterable[str]) -> str:
    """Return the text with a space inside each special token, so that it is read as plain text."""
    for token in special_tokens:
        if len(token) > 1 and not token.isspace():
            text = text.replace(token, f"{token[0]} {token[1:]}")
    return text


def parse_prompt(text: str) -> str:
    """Return the prompt that a user typed, with its line breaks. Raises `UserError` if unusable."""
    prompt = "\n".join(line.rstrip() for line in text.strip().splitlines())
    _check_text("The prompt", prompt, MAX_PROMPT_CHARS, "Shorten it.")
    return prompt


def parse_language(text: str) -> str:
    """Return the name of the language that a user typed. Raises `UserError` if it is too long."""
    language = normalize_whitespace(text).rstrip(".")
    _check_text("The language", language, MAX_LANGUAGE_CHARS, 'Give only its name, like "German".')
    return language


def _check_text(subject: str, text: str, max_chars: int, remedy: str) -> None:
    if len(text) > max_chars:
        cause = f"it has {len(text):,} characters, and the limit is {max_chars:,}"
        raise UserError(subject, cause, remedy)
    try:
        text.encode()
    except UnicodeEncodeError as error:  # an argument's undecodable bytes become lone surrogates
        cause = "some of its characters are not valid text"
        raise UserError(subject, cause, "Set the terminal's encoding to UTF-8.") from error
