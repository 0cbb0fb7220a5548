"""Fitting the PAM blocks, with the decoder frozen."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from dvcapp.core.protocols import Reporter
from dvcapp.engine.captioners.backbone import Backbone
from dvcapp.engine.nn.adapter import Adapter, Evidence, Reading
from dvcapp.engine.nn.pam import Modulation, Variant, modulation_loss
from dvcapp.engine.training.adapted_data import Example, side_by_side

_PADDING = -1


@dataclass(frozen=True)
class Recipe:
    """The defaults made the starter weights."""

    captions_per_clip: int = 8
    min_words: int = 8
    captions_per_step: int = 4  # of each clip, drawn afresh every epoch
    clips_per_step: int = 8
    epochs: int = 3
    learning_rate: float = 1e-3  # the peak of one cycle
    weight_decay: float = 0.05
    dropout: float = 0.1
    loss: Variant = "qm"
    margin: float = 0.25
    gamma: float = 1.0
    seed: int = 0


def fit(
    backbone: Backbone, examples: Sequence[Example], recipe: Recipe, reporter: Reporter
) -> tuple[Adapter, list[float]]:
    """Return trained blocks, and each epoch's mean cross-entropy."""
    torch.manual_seed(recipe.seed)
    dice = random.Random(recipe.seed)
    adapter = backbone.new_adapter(recipe.dropout).train()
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
            cross_entropy, modulations, valid = teacher_forced(backbone, adapter, batch, picks)
            pam = modulation_loss(recipe.loss, modulations, recipe.margin, valid)
            optimiser.zero_grad()
            (cross_entropy + recipe.gamma * pam).backward()  # eq. 12
            torch.nn.utils.clip_grad_norm_(adapter.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            total += cross_entropy.item()
        history.append(total / steps)
    return adapter.eval(), history


def teacher_forced(
    backbone: Backbone, adapter: Adapter, batch: Sequence[Example], picks: Sequence[Sequence[int]]
) -> tuple[Tensor, list[Modulation], Tensor]:
    """Return the picked captions' cross-entropy per token, PAM's values, and the unpadded rows."""
    chosen = list(zip(batch, picks, strict=True))
    hidden = pad_sequence([torch.cat([e.hidden[n] for n in ns]) for e, ns in chosen], True)
    targets = pad_sequence(
        [torch.cat([e.targets[n] for n in ns]) for e, ns in chosen], True, _PADDING
    )
    prompt = {
        number: (
            torch.cat([e.prompt[number][0] for e in batch]),
            torch.cat([e.prompt[number][1] for e in batch]),
        )
        for number in batch[0].prompt
    }
    reading = Reading(adapter, Evidence.joined([e.evidence for e in batch]), strength=1.0)
    modulations: list[Modulation] = []
    hidden, _ = backbone.network.run(
        hidden,
        *side_by_side([[len(e.targets[n]) for n in ns] for e, ns in chosen], prompt),
        prompt,
        range(min(prompt), backbone.network.depth),
        reading.into(modulations),
    )
    valid = targets != _PADDING
    logits = backbone.network.logits(hidden[valid])
    return functional.cross_entropy(logits, targets[valid]), modulations, valid
