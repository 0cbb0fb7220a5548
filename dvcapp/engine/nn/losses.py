"""Losses as sums with their counts, so that means are the same however a batch is shared out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dvcapp.core.models.config import PostAttentionKind
from dvcapp.engine.nn.pam import PamByLayer, modulation_terms


@dataclass(frozen=True)
class LossTerm:
    """It adds weight × total / count to the loss."""

    total: Tensor
    count: int
    weight: float = 1.0

    def __add__(self, other: "LossTerm") -> "LossTerm":
        return LossTerm(self.total + other.total, self.count + other.count, self.weight)


def caption_loss(logits: Tensor, targets: Tensor, smoothing: float, never: int | None) -> LossTerm:
    """Return KL(smoothed target ‖ model) over rows. BMT gives padding, `never`, no share."""
    scores = logits.float().log_softmax(dim=-1)
    right = scores.gather(1, targets[:, None]).sum()
    others = scores.sum() - right - (0 if never is None else scores[:, never].sum())
    share = smoothing / (scores.shape[1] - 1 - (never is not None))
    entropy = -torch.xlogy(
        torch.tensor([1 - smoothing, smoothing]), torch.tensor([1 - smoothing, share])
    )
    total = -(1 - smoothing) * right - share * others - len(targets) * float(entropy.sum())
    return LossTerm(total, len(targets))


def pam_losses(
    kind: PostAttentionKind, layers: PamByLayer, margins: Sequence[float], gamma: float
) -> dict[str, LossTerm]:
    """Sum over layers. BMT's two attentions in one layer are averaged."""
    if kind != "dm" and kind != "qm" and kind != "km":
        return {}
    groups = Counter(name.rpartition(".")[0] for name in layers)
    terms = {}
    for name, layer in layers.items():
        values = modulation_terms(kind, layer, margins[int(name.split(".")[1])])
        terms[name] = LossTerm(values.sum(), len(values), gamma / groups[name.rpartition(".")[0]])
    return terms
