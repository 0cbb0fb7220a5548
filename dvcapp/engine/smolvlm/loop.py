"""Fitting the PAM blocks, with the decoder frozen."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from dvcapp.core.errors import ModelError
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.nn.pam import PamOutput, PamVariant, modulation_loss
from dvcapp.engine.smolvlm.adapter import BoundAdapter, PamAdapter, collate
from dvcapp.engine.smolvlm.backbone import Backbone
from dvcapp.engine.smolvlm.data import AdapterExample
from dvcapp.engine.smolvlm.decoder import KVCache

_PADDING = -1


@dataclass(frozen=True)
class AdapterTrainingConfig:
    frames: int = 3  # of each training clip, as is the next
    max_rows: int = 32
    captions_per_clip: int = 8
    min_words: int = 8
    captions_per_step: int = 4  # of each clip, drawn afresh every epoch
    clips_per_step: int = 8
    epochs: int = 3
    learning_rate: float = 1e-3  # the peak of one cycle
    weight_decay: float = 0.05
    dropout: float = 0.1
    loss: PamVariant = "qm"
    margin: float = 0.25
    gamma: float = 1.0
    strength: float = 1.0
    seed: int = 0


def fit_adapter(
    backbone: Backbone,
    settings: AdapterConfig,
    examples: Sequence[AdapterExample],
    recipe: AdapterTrainingConfig,
    reporter: ProgressReporter,
    start: Mapping[str, Tensor] | None = None,
) -> tuple[PamAdapter, list[float]]:
    """Return trained blocks, and each epoch's mean cross-entropy.

    Blocks that have no weights in `start` begin untrained.
    """
    torch.manual_seed(recipe.seed)
    dice = random.Random(recipe.seed)
    adapter = backbone.new_adapter(settings, recipe.dropout).train()
    adapter.load_state_dict(start or {}, strict=False)
    steps = math.ceil(len(examples) / recipe.clips_per_step)
    optimiser = torch.optim.AdamW(adapter.parameters(), weight_decay=recipe.weight_decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, recipe.learning_rate, total_steps=recipe.epochs * steps
    )
    history = []
    for epoch in range(recipe.epochs):
        order = dice.sample(examples, len(examples))
        total = 0.0
        for step in range(steps):
            reporter.progress("Training", epoch * steps + step, recipe.epochs * steps)
            batch = order[step * recipe.clips_per_step : (step + 1) * recipe.clips_per_step]
            picks = [
                dice.sample(range(len(e.targets)), min(len(e.targets), recipe.captions_per_step))
                for e in batch
            ]
            cross_entropy, modulations, valid = teacher_forced_loss(
                backbone, adapter, batch, picks, recipe.strength
            )
            pam = modulation_loss(recipe.loss, modulations, recipe.margin, valid)
            optimiser.zero_grad()
            (cross_entropy + recipe.gamma * pam).backward()  # eq. 12
            if not torch.nn.utils.clip_grad_norm_(adapter.parameters(), 1.0).isfinite():
                cause = "its gradients stopped being finite, so no model was written"
                raise ModelError("Training", cause, "Try another --seed, or --device cpu.")
            optimiser.step()
            schedule.step()
            total += cross_entropy.item()
        history.append(total / steps)
    return adapter.eval(), history


def teacher_forced_loss(
    backbone: Backbone,
    adapter: PamAdapter,
    batch: Sequence[AdapterExample],
    picks: Sequence[Sequence[int]],
    strength: float = 1.0,
) -> tuple[Tensor, list[PamOutput], Tensor]:
    """Return the picked captions' cross-entropy per token, PAM's values, and the unpadded rows."""
    chosen = list(zip(batch, picks, strict=True))
    hidden = pad_sequence([torch.cat([e.hidden[n] for n in ns]) for e, ns in chosen], True)
    targets = pad_sequence(
        [torch.cat([e.targets[n] for n in ns]) for e, ns in chosen], True, _PADDING
    )
    prompt = KVCache.collate([e.kv_cache for e in batch])
    reading = BoundAdapter(adapter, collate([e.encoder_states for e in batch]), strength)
    modulations: list[PamOutput] = []
    hidden, _ = backbone.decoder.forward_layers(
        hidden,
        *prompt.positions_and_mask([[len(e.targets[n]) for n in ns] for e, ns in chosen]),
        prompt.layers,
        range(min(prompt.layers), backbone.decoder.num_layers),
        reading.layer_hook(modulations),
    )
    valid = targets != _PADDING
    logits = backbone.decoder.logits(hidden[valid])
    return functional.cross_entropy(logits, targets[valid]), modulations, valid
