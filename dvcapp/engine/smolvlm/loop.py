"""The training loop for the adapter. The decoder stays frozen."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from dvcapp.core.errors import ModelError
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.accumulation import GradientAccumulator
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.nn.pam import PamOutput, PamVariant, modulation_loss
from dvcapp.engine.smolvlm.adapter import BoundAdapter, PamAdapter, collate
from dvcapp.engine.smolvlm.backbone import Backbone
from dvcapp.engine.smolvlm.data import AdapterExample
from dvcapp.engine.smolvlm.decoder import KVCache

_PADDING_TARGET = -1
_MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class AdapterTrainingConfig:
    """The hyperparameters of adapter training. The field names are stored in checkpoints."""

    frames: int = 3  # key frames of each training clip
    max_rows: int = 32  # per-second feature rows of each training clip
    captions_per_clip: int = 8
    min_words: int = 8  # shorter captions are chosen only if a clip has too few others
    captions_per_step: int = 4  # of each clip, drawn afresh every epoch
    clips_per_step: int = 8  # the batch size
    epochs: int = 3
    learning_rate: float = 1e-3  # the peak of the one-cycle schedule
    weight_decay: float = 0.05
    dropout: float = 0.1
    loss: PamVariant = "qm"
    margin: float = 0.25  # b in PAM's loss
    gamma: float = 1.0  # γ, the weight of PAM's loss
    strength: float = 1.0  # scales each block's output during training
    seed: int = 0


def fit_adapter(
    backbone: Backbone,
    settings: AdapterConfig,
    examples: Sequence[AdapterExample],
    config: AdapterTrainingConfig,
    reporter: ProgressReporter,
    initial_weights: Mapping[str, Tensor] | None = None,
) -> tuple[PamAdapter, list[float]]:
    """Train an adapter, and return it with the mean cross-entropy of each epoch.

    Blocks that have no weights in `initial_weights` begin untrained.
    """
    torch.manual_seed(config.seed)
    rng = random.Random(config.seed)
    adapter = backbone.new_adapter(settings, config.dropout).train()
    if initial_weights is not None:
        untrained, _ = adapter.load_state_dict(initial_weights, strict=False)
        if any(name.startswith("audio_blocks.") for name in untrained):
            sound = torch.cat([example.encoder_states["audio"].rows[0] for example in examples])
            for _, _, block in adapter.ordered_blocks():
                if block.modality == "audio":
                    block.standardise_rows(sound)

    batch_size = config.clips_per_step
    steps_per_epoch = math.ceil(len(examples) / batch_size)
    total_steps = config.epochs * steps_per_epoch
    optimiser = torch.optim.AdamW(adapter.parameters(), weight_decay=config.weight_decay)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, max_lr=config.learning_rate, total_steps=total_steps
    )

    accumulator = GradientAccumulator(backbone.device, reporter)
    epoch_losses = []
    for epoch in range(config.epochs):
        shuffled = rng.sample(examples, len(examples))
        loss_sum = 0.0
        for step in range(steps_per_epoch):
            reporter.progress("Training", epoch * steps_per_epoch + step, total_steps)
            batch = shuffled[step * batch_size : (step + 1) * batch_size]
            caption_indices = [_sample_captions(example, config, rng) for example in batch]
            rows = list(zip(batch, caption_indices, strict=True))
            backward = partial(_backward, backbone, adapter, config, _token_count(rows))
            loss_sum += sum(accumulator.run(backward, rows, optimiser.zero_grad))
            _clip_gradients(adapter)
            optimiser.step()
            scheduler.step()
        epoch_losses.append(loss_sum / steps_per_epoch)
    return adapter.eval(), epoch_losses


def _backward(
    backbone: Backbone,
    adapter: PamAdapter,
    config: AdapterTrainingConfig,
    batch_token_count: int,
    rows: Sequence[tuple[AdapterExample, list[int]]],
) -> float:
    """Backpropagate some rows' share of a batch's loss. Return their share of its cross-entropy."""
    examples, caption_indices = zip(*rows, strict=True)
    cross_entropy, pam_outputs, token_mask = teacher_forced_loss(
        backbone, adapter, examples, caption_indices, config.strength
    )
    pam_loss = modulation_loss(config.loss, pam_outputs, config.margin, token_mask)
    loss = cross_entropy + config.gamma * pam_loss  # eq. 12 of the PAM paper
    share = _token_count(rows) / batch_token_count
    (share * loss).backward()
    return share * cross_entropy.item()


def _token_count(rows: Sequence[tuple[AdapterExample, list[int]]]) -> int:
    return sum(len(example.targets[index]) for example, indices in rows for index in indices)


def _sample_captions(
    example: AdapterExample, config: AdapterTrainingConfig, rng: random.Random
) -> list[int]:
    caption_count = len(example.targets)
    return rng.sample(range(caption_count), min(caption_count, config.captions_per_step))


def _clip_gradients(adapter: PamAdapter) -> None:
    """Clip the gradients' norm, and raise `ModelError` if training has diverged."""
    norm = torch.nn.utils.clip_grad_norm_(adapter.parameters(), _MAX_GRADIENT_NORM)
    if not norm.isfinite():
        cause = "its gradients stopped being finite, so no model was written"
        raise ModelError("Training", cause, "Try another --seed, or --device cpu.")


def teacher_forced_loss(
    backbone: Backbone,
    adapter: PamAdapter,
    batch: Sequence[AdapterExample],
    caption_indices: Sequence[Sequence[int]],
    strength: float = 1.0,
) -> tuple[Tensor, list[PamOutput], Tensor]:
    """Run the chosen captions of each example through the adapter and the upper layers.

    Return the mean cross-entropy per token, each block's PAM values, and a mask, [batch, tokens],
    that is false on padding. An example's captions lie end to end in its row.
    """
    hidden_rows = []
    target_rows = []
    caption_lengths = []
    for example, indices in zip(batch, caption_indices, strict=True):
        hidden_rows.append(torch.cat([example.hidden[index] for index in indices]))
        target_rows.append(torch.cat([example.targets[index] for index in indices]))
        caption_lengths.append([len(example.targets[index]) for index in indices])
    targets = pad_sequence(target_rows, batch_first=True, padding_value=_PADDING_TARGET)
    kv_cache = KVCache.collate([example.kv_cache for example in batch])
    encoder_states = collate([example.encoder_states for example in batch])

    decoder = backbone.decoder
    positions, attention_mask = kv_cache.positions_and_mask(caption_lengths)
    pam_outputs: list[PamOutput] = []
    hidden, _ = decoder.forward_layers(
        pad_sequence(hidden_rows, batch_first=True),
        positions,
        attention_mask,
        kv_cache.layers,
        range(min(kv_cache.layers), decoder.num_layers),
        BoundAdapter(adapter, encoder_states, strength).layer_hook(pam_outputs),
    )
    token_mask = targets != _PADDING_TARGET
    logits = decoder.logits(hidden[token_mask])
    return functional.cross_entropy(logits, targets[token_mask]), pam_outputs, token_mask
