"""Which parts of a project's prompt a captioner follows, and what to say about the others."""

from dataclasses import replace

from dvcapp.captioners.base import CaptionerBackend
from dvcapp.captioners.checkpoints import CheckpointBackend
from dvcapp.core.annotation.instruction import DEFAULT_PROMPT
from dvcapp.core.annotation.prompt_context import PromptContext

_NAMES_OF_ENGLISH = "", "english", "en"


def supported_part(backend: CaptionerBackend, prompt_context: PromptContext) -> PromptContext:
    """Return the prompt context without the fields that the backend does not use."""
    if not backend.supports_prompt_context:
        prompt_context = replace(prompt_context, topic="", glossary=(), speech="")
    if not backend.supports_prompts:
        prompt_context = replace(prompt_context, prompt="", language="", frames_per_event=0)
    if writes_one_english_sentence(backend):
        prompt_context = replace(prompt_context, language="")
    return prompt_context


def prompt_notices(backend: CaptionerBackend, prompt_context: PromptContext) -> list[str]:
    """Return a sentence for each way in which the backend falls short of the prompt context."""
    notices = []
    has_context = prompt_context.topic or prompt_context.glossary or prompt_context.speech
    if has_context and not backend.supports_prompt_context:
        notices.append("This model does not use the project's topic, glossary or speech.")
    has_prompt = prompt_context.prompt or prompt_context.language or prompt_context.frames_per_event
    if has_prompt and not backend.supports_prompts:
        notices.append("This model does not use the project's prompt, language or frame count.")
    # What a prompt asks for cannot be told from its text, so any but the default one gets this.
    may_ask_for_more = (
        prompt_context.prompt not in ("", DEFAULT_PROMPT)
        or prompt_context.language.lower() not in _NAMES_OF_ENGLISH
    )
    if may_ask_for_more and writes_one_english_sentence(backend):
        notices.append(
            "This model reads the prompt, but always writes one short English sentence. For a "
            "paragraph or another language, choose an hf: or openai: model."
        )
    return notices


def writes_one_english_sentence(backend: CaptionerBackend) -> bool:
    """Return whether the backend's decoding allows nothing else, whatever the prompt asks for."""
    return isinstance(backend, CheckpointBackend) and backend.writes_one_english_sentence
