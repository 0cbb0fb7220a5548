"""Call a model's `generate`, with a limit that spares thinking and with the hooks of a trace."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from dvcapp.core.errors import ModelError
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.hf.adapter import FrameEmbeddings, HfAdapter
from dvcapp.engine.hf.decoder import attention_modules, hook_attention, hook_input
from dvcapp.engine.hf.model import HfModel
from dvcapp.engine.hf.prompts import PromptBatch
from dvcapp.engine.hf.recorder import Recorder
from dvcapp.engine.hf.replies import ReplyFormat

MAX_ANSWER_TOKENS = 400
MAX_THINKING_TOKENS = 2048


@dataclass(frozen=True)
class GeneratedReply:
    """The tokens that a model wrote, without its end token."""

    token_ids: list[int]
    cut_off: bool  # a limit ended it before the model did


@dataclass(frozen=True)
class ReplyGenerator:
    """Generates replies to one batch of prompts, with or without PAM blocks."""

    model: HfModel
    reply_format: ReplyFormat
    batch: PromptBatch
    reporter: ProgressReporter
    adapter: HfAdapter | None = None

    def search(
        self, recorder: Recorder | None = None, max_tokens: int | None = None, **options: Any
    ) -> list[GeneratedReply]:
        """Return the model's own replies, which are greedy unless `options` for `generate` differ.

        `max_tokens` limits what follows any thinking. A recorder cannot follow a beam search.
        """
        answer_limit = max_tokens or MAX_ANSWER_TOKENS
        total_limit = min(answer_limit + MAX_THINKING_TOKENS, self._room())

        def is_full(token_ids: Sequence[int]) -> bool:
            if len(token_ids) < answer_limit:
                return False
            return len(self.reply_format.answer_steps(token_ids)) >= answer_limit

        rows = self._generate(recorder, total_limit, is_full, options)
        return [GeneratedReply(row, len(row) >= total_limit or is_full(row)) for row in rows]

    def force(self, recorder: Recorder, replies: Sequence[Sequence[int]]) -> None:
        """Make the model write the given tokens for each prompt, and record it doing so."""
        longest = max(len(reply) for reply in replies) + 1
        self._room(needed=longest)
        end_id = self.reply_format.end_ids[0]
        padded = [[*reply] + [end_id] * (longest - len(reply)) for reply in replies]
        forced_ids = torch.tensor(padded).to(self.model.device)

        def allow_only_forced(input_ids: Tensor, scores: Tensor) -> Tensor:
            step = min(input_ids.shape[1] - self.batch.length, longest - 1)
            return torch.full_like(scores, -torch.inf).scatter(1, forced_ids[:, step, None], 0.0)

        self._generate(
            recorder, longest, lambda _: False, {"logits_processor": [allow_only_forced]}
        )

    def _room(self, needed: int = 1) -> int:
        """Return how many tokens fit after the prompt. Raises `ModelError` if too few do."""
        context_length = getattr(self.model.text_config, "max_position_embeddings", None)
        if context_length is None:
            return MAX_ANSWER_TOKENS + MAX_THINKING_TOKENS + needed
        if self.batch.length + needed > context_length:
            cause = (
                f"the frames and the text make {self.batch.length + needed:,} tokens, and it "
                f"reads at most {context_length:,}"
            )
            raise ModelError(self.model.name, cause, "Give it fewer frames for each event.")
        return int(context_length - self.batch.length)

    @torch.no_grad()
    def _generate(
        self,
        recorder: Recorder | None,
        max_new_tokens: int,
        is_full: Callable[[Sequence[int]], bool],
        options: Mapping[str, Any],
    ) -> list[list[int]]:
        prompt_length = self.batch.length

        def after_each_step(input_ids: Tensor, _scores: object, **_: object) -> Tensor:
            self.reporter.progress("Writing captions")  # lets the user cancel between tokens
            if recorder is not None:
                recorder.observe_tokens(input_ids[:, -1])
            rows = input_ids[:, prompt_length:].tolist()
            return torch.tensor([is_full(row) for row in rows]).to(input_ids.device)

        settings = {
            "do_sample": False,
            "num_beams": 1,
            "max_new_tokens": max_new_tokens,
            "eos_token_id": self.reply_format.end_ids,
            "pad_token_id": self.model.tokenizer.pad_token_id,
            "stopping_criteria": [after_each_step],
            "return_dict_in_generate": False,
            # The hooks count on one forward pass for each token, over a cache without empty slots.
            "use_cache": True,
            "cache_implementation": "dynamic",
            **options,
        }
        with self.model.blame_errors(), self._hooks(recorder):
            sequences = self.model.network.generate(**self.batch.tensors, **settings)
        return [self.reply_format.before_end(row) for row in sequences[:, prompt_length:].tolist()]

    def _hooks(self, recorder: Recorder | None) -> ExitStack:
        """Attach the blocks and the recorder. With blocks, only their α is recorded."""
        network, layers = self.model.network, self.model.layers
        hooks = ExitStack()
        hooks.enter_context(network.register_forward_hook(self._check_finite))
        if recorder is not None:
            hooks.enter_context(network.register_forward_hook(recorder.observe_output))
        if self.adapter is not None:
            frames = FrameEmbeddings(self.model, self.batch)
            hooks.enter_context(hook_input(layers[0], frames))
            observe = (lambda *_: None) if recorder is None else recorder.observe_pam
            hooks.enter_context(self.adapter.attached(layers, lambda: frames.features, observe))
        elif recorder is not None:
            for name, module in attention_modules(layers):
                hooks.enter_context(
                    hook_attention(module, partial(recorder.observe_attention, name))
                )
        return hooks

    def _check_finite(self, _module: object, _inputs: object, output: Any) -> None:
        if output.logits[:, -1].isnan().any():
            raise self.model.damaged_error("its output is not a number")
