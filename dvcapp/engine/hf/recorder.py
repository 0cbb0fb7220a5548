"""Record α, attention and probabilities at each step of `generate`, and make drafts of them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dvcapp.core.annotation.records import Draft, LayerTrace, Trace
from dvcapp.core.traces.attention import (
    KEY_FRAME_SOURCE,
    MEAN_OF_LAYERS,
    RUNNER_UP_COUNT,
    AttentionMap,
    LayerVectors,
    TraceDetail,
    pack_detail,
)
from dvcapp.engine.hf.prompts import PromptBatch
from dvcapp.engine.hf.replies import ReplyFormat
from dvcapp.engine.nn.pam import PamOutput

# How many attention weights are stored. Dozens of layers and heads would take megabytes a caption.
DRAFT_WEIGHTS = 40_000
TRIAL_WEIGHTS = 400_000
FORCED_WEIGHTS = 8_000_000

_DECIMALS = 5


class Recorder:
    """Keeps what one call of `generate` computed at the position that predicted each token.

    Its `observe` methods are called by hooks. `max_weights` is one of the limits above.
    """

    def __init__(
        self, batch: PromptBatch, max_weights: int, *, keeps_vectors: bool = False
    ) -> None:
        self._batch = batch
        self._max_weights = max_weights
        self._keeps_vectors = keeps_vectors
        # Each list has an entry for each step, whose first dimension is the generated rows.
        self._alphas: dict[str, list[Tensor]] = defaultdict(list)
        self._weights: dict[str, list[Tensor]] = defaultdict(list)  # [rows, heads, frame tokens]
        self._vectors: dict[str, list[Tensor]] = defaultdict(list)  # [rows, X Y Z, width]
        self._log_probabilities: list[Tensor] = []
        self._top_ids: list[Tensor] = []
        self._top_log_probabilities: list[Tensor] = []
        self._next_token = torch.empty(0)  # the latest log probabilities, [rows, vocabulary]

    def observe_attention(
        self, name: str, hidden: Tensor, output: Tensor, weights: Tensor | None
    ) -> None:
        """Measure α in one of the model's own layers, and keep its attention to the frames."""
        step = len(self._alphas[name])
        self._alphas[name].append(functional.cosine_similarity(hidden.float(), output.float()))
        self._keep_vectors(name, x=output, y=hidden, z=output)
        if weights is None:
            return
        # A layer with a sliding window has dropped its earliest keys.
        weights = functional.pad(weights, (self._batch.length + step - weights.shape[2], 0))
        positions = self._batch.frame_tokens.flatten(1)
        positions = positions.repeat_interleave(len(weights) // len(positions), dim=0)
        self._keep_weights(
            name, weights.gather(2, positions[:, None].expand(*weights.shape[:2], -1))
        )

    def observe_pam(self, name: str, pam: PamOutput) -> None:
        """Keep a PAM block's α, and its attention, all of which goes to the frames."""
        assert pam.attention_weights is not None
        self._alphas[name].append(pam.alpha[:, -1])
        self._keep_vectors(name, x=pam.x[:, -1], y=pam.y[:, -1], z=pam.z[:, -1])
        self._keep_weights(name, pam.attention_weights()[:, :, -1])

    def observe_output(self, _module: object, _inputs: object, output: Any) -> None:
        """Keep the model's own probabilities, before any penalty changes them."""
        self._next_token = output.logits[:, -1].float().log_softmax(dim=-1)
        top = self._next_token.topk(RUNNER_UP_COUNT + 1)
        self._top_ids.append(top.indices)
        self._top_log_probabilities.append(top.values)

    def observe_tokens(self, token_ids: Tensor) -> None:
        """Keep the probability of the token that was chosen for each row."""
        self._log_probabilities.append(self._next_token.gather(1, token_ids[:, None])[:, 0])

    def draft(
        self, row: int, token_ids: Sequence[int], reply_format: ReplyFormat, *, cut_off: bool
    ) -> Draft:
        """Return the draft of one generated row, without the steps in which the model thought."""
        event_index = row * len(self._batch.events) // len(self._next_token)
        span = self._batch.events[event_index].span
        key_frames_us = self._batch.key_frames_us(event_index)
        answer = reply_format.answer(token_ids)
        if not answer.tokens:
            return Draft(span, "", None, Trace(key_frames_us=key_frames_us, cut_off=cut_off))

        def of_answer(values_by_step: Sequence[Tensor]) -> Tensor:
            return torch.stack([values_by_step[step][row] for step in answer.steps]).cpu()

        log_probabilities = of_answer(self._log_probabilities).tolist()
        layers = tuple(
            LayerTrace(name, tuple(round(alpha, _DECIMALS) for alpha in of_answer(steps).tolist()))
            for name, steps in self._alphas.items()
        )
        trace = Trace(
            tokens=answer.tokens,
            probabilities=tuple(math.exp(value) for value in log_probabilities),
            layers=layers,
            key_frames_us=key_frames_us,
            cut_off=cut_off,
        )
        runners_up = []
        top_ids = of_answer(self._top_ids).tolist()
        top_probabilities = of_answer(self._top_log_probabilities).exp().tolist()
        for step, ids, probabilities in zip(answer.steps, top_ids, top_probabilities, strict=True):
            others = [
                (reply_format.decode([token_id]).strip(), round(probability, _DECIMALS))
                for token_id, probability in zip(ids, probabilities, strict=True)
                if token_id != token_ids[step]
            ]
            runners_up.append(tuple(others[:RUNNER_UP_COUNT]))

        weights = {name: of_answer(steps) for name, steps in self._weights.items()}
        vectors = tuple(
            LayerVectors(name, *of_answer(steps).transpose(0, 1).numpy())
            for name, steps in self._vectors.items()
        )
        detail = replace(
            self._attention(weights, key_frames_us), runners_up=tuple(runners_up), vectors=vectors
        )
        packed = pack_detail(detail, full_resolution=True)  # it has been reduced already
        return Draft(span, answer.text, math.exp(fmean(log_probabilities)), trace, detail=packed)

    @property
    def _keeps_heads(self) -> bool:
        return self._max_weights == FORCED_WEIGHTS

    def _keep_vectors(self, name: str, *, x: Tensor, y: Tensor, z: Tensor) -> None:
        if self._keeps_vectors:
            self._vectors[name].append(torch.stack([x.float(), y.float(), z.float()], dim=1))

    def _keep_weights(self, name: str, weights: Tensor) -> None:
        if not self._keeps_heads:
            weights = weights.mean(dim=1, keepdim=True)
        self._weights[name].append(weights.half())

    def _attention(self, weights: dict[str, Tensor], key_frames_us: Sequence[int]) -> TraceDetail:
        """Return the attention maps, given each layer's weights as [tokens, heads, frame tokens].

        To fit the limit, first the heads are averaged, then the layers, and then patches are
        joined with their neighbours.
        """

        def is_too_large() -> bool:
            return sum(each.numel() for each in weights.values()) > self._max_weights

        frame_count = len(key_frames_us)
        for name, layer_weights in weights.items():
            by_frame = layer_weights.float().unflatten(2, (frame_count, -1))
            if self._batch.grid is None:
                weights[name] = by_frame.sum(dim=3)[..., None, None]
            else:
                weights[name] = by_frame.unflatten(3, self._batch.grid)

        head_counts = {each.shape[1] for each in weights.values()}
        heads_averaged = not self._keeps_heads or len(head_counts) > 1 or is_too_large()
        if heads_averaged:
            weights = {name: each.mean(dim=1, keepdim=True) for name, each in weights.items()}
        if is_too_large() and len(weights) > 1:
            weights = {MEAN_OF_LAYERS: torch.stack(list(weights.values())).mean(dim=0)}
        while is_too_large() and any(each.shape[3:] != (1, 1) for each in weights.values()):
            weights = {name: _halve_grid(each) for name, each in weights.items()}

        spans_us = np.array([(time_us, time_us + 1) for time_us in key_frames_us])
        maps = tuple(
            AttentionMap(name, KEY_FRAME_SOURCE, spans_us, each.numpy())
            for name, each in weights.items()
        )
        return TraceDetail(attention_maps=maps, heads_averaged=heads_averaged)


def _halve_grid(weights: Tensor) -> Tensor:
    """Halve the rows and columns of [..., rows, columns], and keep the sum of each frame."""
    *leading, rows, columns = weights.shape
    frames = weights.reshape(-1, rows, columns)
    pooled = functional.adaptive_avg_pool2d(frames, (math.ceil(rows / 2), math.ceil(columns / 2)))
    shares = functional.normalize(pooled.flatten(1), p=1)
    return (shares * frames.sum(dim=(1, 2))[:, None]).view(*leading, *pooled.shape[1:])
