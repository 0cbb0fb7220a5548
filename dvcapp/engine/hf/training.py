"""Train PAM blocks inside any decoder, which stays frozen.

The blocks change only the reply's positions. So a prompt goes through the model once, and a step
of training runs just the caption's tokens, on a copy of the prompt's cache.
"""

import copy
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dvcapp.core.errors import ModelError
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.engine.hf.adapter import FrameEmbeddings, HfAdapter
from dvcapp.engine.hf.decoder import hook_input
from dvcapp.engine.hf.model import HfModel
from dvcapp.engine.hf.prompts import PromptBatch
from dvcapp.engine.nn.pam import PamOutput, PamVariant, modulation_loss
from dvcapp.engine.smolvlm.adapter import TimedFeatures

_MAX_GRADIENT_NORM = 1.0
# On the CPU, prompts are kept up to this size, and any others are run again in each epoch. A GPU
# keeps none, because it runs them quickly and has no memory to spare.
_MAX_KEPT_BYTES = 4_000_000_000


@dataclass(frozen=True)
class HfTrainingConfig:
    """The hyperparameters of training. The field names are stored in checkpoints."""

    epochs: int
    learning_rate: float  # the peak of the one-cycle schedule
    events_per_step: int = 4  # their gradients are added up, one event at a time
    weight_decay: float = 0.05
    dropout: float = 0.1
    loss: PamVariant = "qm"
    margin: float = 0.25  # b in PAM's loss
    gamma: float = 1.0  # γ, the weight of PAM's loss
    seed: int = 0


@dataclass(frozen=True)
class HfExample:
    """One training event."""

    build_prompt: Callable[[ProgressReporter], PromptBatch]  # decodes the frames at each call
    replies: Sequence[Sequence[int]]  # the token ids of each caption, with the end token


class PrefilledPrompt:
    """The model's cache for all but the last token of one prompt, which predicts the reply."""

    @torch.no_grad()
    def __init__(self, model: HfModel, batch: PromptBatch) -> None:
        self._model = model
        input_ids = batch.tensors["input_ids"]
        self._last_id = input_ids[:, -1:]
        tensors = {
            name: tensor[:, :-1] if getattr(tensor, "shape", None) == input_ids.shape else tensor
            for name, tensor in batch.tensors.items()
        }
        # Some models number a frame's tokens by row and column, so the text after them does not
        # have the positions that the length of the cache suggests.
        self._last_position: Tensor | None = None

        def note_positions(_: object, _args: object, kwargs: dict[str, Any]) -> None:
            if kwargs.get("position_ids") is not None:
                self._last_position = kwargs["position_ids"][..., -1:]

        frames = FrameEmbeddings(model, batch)
        decoder = model.network.get_decoder()
        with (
            model.blame_errors(),
            hook_input(model.layers[0], frames),
            decoder.register_forward_pre_hook(note_positions, with_kwargs=True),
        ):
            self._cache = model.network(**tensors, use_cache=True, logits_to_keep=1).cache
        assert frames.features is not None
        self.frames: TimedFeatures = frames.features

    @property
    def size_bytes(self) -> int:
        return self.frames.rows.nbytes + sum(tensor.nbytes for tensor in self._cached_tensors())

    def reply_logits(self, reply: Tensor) -> Tensor:
        """Return the logits that predict each token of a reply, [tokens, vocabulary]."""
        # Only the containers need copying, except in layers that update their state in place.
        shared = {id(tensor): tensor.clone() for tensor in self._cached_tensors()}
        cache = copy.deepcopy(self._cache, shared)
        # Linear attention would overwrite its old state, which the backward pass still needs.
        cache.update_recurrent_state = lambda state, *_args, **_kwargs: state
        inputs = {"input_ids": torch.cat([self._last_id, reply[None, :-1]], dim=1)}
        if self._last_position is not None:
            offsets = torch.arange(1, len(reply) + 1, device=reply.device)
            inputs["position_ids"] = self._last_position + offsets
        with self._model.blame_errors():
            logits: Tensor = self._model.network(**inputs, cache=cache, use_cache=True).logits
        return logits[0].float()

    def _cached_tensors(self) -> Iterator[Tensor]:
        for layer in self._cache.layers:
            for value in vars(layer).values():
                values = value.values() if isinstance(value, dict) else [value]
                yield from (each for each in values if isinstance(each, Tensor))


def train_blocks(
    model: HfModel,
    adapter: HfAdapter,
    examples: Sequence[HfExample],
    config: HfTrainingConfig,
    reporter: ProgressReporter,
) -> list[float]:
    """Train the adapter in place, and return the mean cross-entropy of each epoch."""
    rng = random.Random(config.seed)
    steps_per_epoch = math.ceil(len(examples) / config.events_per_step)
    total_steps = config.epochs * steps_per_epoch
    optimiser = torch.optim.AdamW(adapter.parameters(), weight_decay=config.weight_decay)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, max_lr=config.learning_rate, total_steps=total_steps
    )
    nested = NestedReporter(reporter)
    kept_prompts = _prefill_while_room(model, examples, nested)

    adapter.train()
    epoch_losses = []
    for epoch in range(config.epochs):
        order = rng.sample(range(len(examples)), len(examples))
        loss_sum = 0.0
        for step in range(steps_per_epoch):
            indices = order[step * config.events_per_step : (step + 1) * config.events_per_step]
            optimiser.zero_grad()
            for index in indices:
                nested.start_item("Training", epoch * steps_per_epoch + step, total_steps)
                if index < len(kept_prompts):
                    prompt = kept_prompts[index]
                else:
                    prompt = PrefilledPrompt(model, examples[index].build_prompt(nested))
                reply = torch.tensor(rng.choice(examples[index].replies)).to(model.device)
                cross_entropy, pam_loss = _losses(model, adapter, prompt, reply, config)
                loss = cross_entropy + config.gamma * pam_loss  # eq. 12 of the PAM paper
                (loss / len(indices)).backward()
                loss_sum += cross_entropy.item()
            norm = torch.nn.utils.clip_grad_norm_(adapter.parameters(), _MAX_GRADIENT_NORM)
            if not norm.isfinite():
                cause = f"the gradients in {model.name} are not finite, so no model was written"
                raise ModelError("Training", cause, "Try another --seed, or --device cpu.")
            optimiser.step()
            scheduler.step()
        epoch_losses.append(loss_sum / len(examples))
    adapter.eval()
    return epoch_losses


def _prefill_while_room(
    model: HfModel, examples: Sequence[HfExample], reporter: NestedReporter
) -> list[PrefilledPrompt]:
    """Return the prefilled prompts of the first examples, as many as may be kept."""
    prompts: list[PrefilledPrompt] = []
    free_bytes = _MAX_KEPT_BYTES if model.device.type == "cpu" else 0
    for example in examples:
        if free_bytes <= 0:
            break
        reporter.start_item("Preparing training examples", len(prompts), len(examples))
        prompts.append(PrefilledPrompt(model, example.build_prompt(reporter)))
        free_bytes -= prompts[-1].size_bytes
    return prompts


def _losses(
    model: HfModel,
    adapter: HfAdapter,
    prompt: PrefilledPrompt,
    reply: Tensor,
    config: HfTrainingConfig,
) -> tuple[Tensor, Tensor]:
    """Return a reply's mean cross-entropy per token, and PAM's loss."""
    pam_outputs: list[PamOutput] = []
    with adapter.attached(
        model.layers,
        frames=lambda: prompt.frames,
        observe=lambda _, pam: pam_outputs.append(pam),
        positions=len(reply),
    ):
        logits = prompt.reply_logits(reply)
    pam_loss = modulation_loss(config.loss, pam_outputs, config.margin)
    return functional.cross_entropy(logits, reply), pam_loss
