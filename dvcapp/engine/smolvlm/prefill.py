"""Choose each span's prompt, and run the decoder over it before any caption is written.

Asked what happens, a small model tells the action well where there are people, and invents someone
to act where there are none. Asked what is visible, it invents little, but lists things and leaves
out the action. So a model may have both prompts, and is first asked whether it sees a person.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.smolvlm.adapter import collate
from dvcapp.engine.smolvlm.answering import PrefilledFrames
from dvcapp.engine.smolvlm.backbone import PROMPT_END, Backbone, SpanInputs
from dvcapp.engine.smolvlm.decoder import KVCache

# Checkpoints rely on both of these, so neither may change once it has been released.
_PERSON_QUESTION = "Is there a person in the image?\nAnswer yes or no."
_MIN_PERSON_LOG_ODDS = math.log(5)  # the model leans towards a yes even in an empty kitchen


class PrefilledBatch:
    """A batch of spans whose prompts the decoder has prefilled.

    Nothing in it depends on the adapter, so any adapter can decode or score captions from it.
    """

    def __init__(
        self,
        backbone: Backbone,
        inputs: Sequence[SpanInputs],
        settings: AdapterConfig,
        reporter: ProgressReporter,
    ) -> None:
        self.inputs = inputs
        self.reporter = reporter
        caches = []
        for span_inputs in inputs:
            reporter.progress("Reading the prompt")
            caches.append(_prefill(backbone, span_inputs, settings))
        self.kv_cache = KVCache.collate(caches)
        self.encoder_states = collate(
            [backbone.encoder_states(span_inputs) for span_inputs in inputs]
        )


def with_chosen_prompt(
    backbone: Backbone, inputs: SpanInputs, settings: AdapterConfig
) -> SpanInputs:
    """Return the inputs with the prompt that their key frames call for, whatever becomes of those.

    A trial that mutes or masks the frames then changes only them, and not the prompt as well.
    """
    if not _has_choice(inputs, settings):
        return inputs
    frames = PrefilledFrames(backbone, inputs.key_frames)
    return replace(inputs, prompt=_choose_prompt(frames, settings))


def _prefill(backbone: Backbone, inputs: SpanInputs, settings: AdapterConfig) -> KVCache:
    """Return the cache of one span's prompt, up to but not including the backbone's `start_id`."""

    def token_ids(prompt: str) -> list[int]:
        return backbone.tokenize(inputs.context_text + prompt + PROMPT_END)[:-1]

    if not _has_choice(inputs, settings):
        return backbone.prefill(inputs.key_frames, token_ids(inputs.prompt or settings.prompt))
    frames = PrefilledFrames(backbone, inputs.key_frames)
    return frames.followed_by(token_ids(_choose_prompt(frames, settings)))


def _has_choice(inputs: SpanInputs, settings: AdapterConfig) -> bool:
    return bool(settings.people_prompt) and not inputs.prompt


def _choose_prompt(frames: PrefilledFrames, settings: AdapterConfig) -> str:
    yes, no = frames.score(_PERSON_QUESTION, ("Yes", "No")).tolist()
    if yes - no >= _MIN_PERSON_LOG_ODDS:
        return settings.people_prompt
    return settings.prompt
