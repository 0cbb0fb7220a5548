"""The training losses of the papers' networks.

Each loss is kept as a sum and a count. Its mean is then the same however a batch is divided among
processes.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dvcapp.core.models.config import PostAttentionKind
from dvcapp.engine.nn.pam import PamByLayer, modulation_terms


@dataclass(frozen=True)
class LossTerm:
    """One term of a loss, which contributes weight × total / count."""

    total: Tensor
    count: int
    weight: float = 1.0

    def __add__(self, other: "LossTerm") -> "LossTerm":
        """Combine the same term over two parts of a batch."""
        return LossTerm(self.total + other.total, self.count + other.count, self.weight)


def caption_loss(
    logits: Tensor, targets: Tensor, smoothing: float, excluded_id: int | None
) -> LossTerm:
    """Return the label-smoothed loss, KL(smoothed target ‖ model), summed over tokens.

    `logits` is [tokens, vocabulary] and `targets` is [tokens]. The probability `smoothing` is
    spread evenly over the wrong tokens, except `excluded_id`. BMT excludes its padding token.
    """
    log_probabilities = logits.float().log_softmax(dim=-1)
    target_sum = log_probabilities.gather(1, targets[:, None]).sum()
    wrong_sum = log_probabilities.sum() - target_sum
    wrong_count = log_probabilities.shape[1] - 1
    if excluded_id is not None:
        wrong_sum = wrong_sum - log_probabilities[:, excluded_id].sum()
        wrong_count -= 1

    target_probability = 1 - smoothing
    wrong_probability = smoothing / wrong_count
    cross_entropy = -target_probability * target_sum - wrong_probability * wrong_sum
    masses = torch.tensor([target_probability, smoothing])
    probabilities = torch.tensor([target_probability, wrong_probability])
    target_entropy = -float(torch.xlogy(masses, probabilities).sum())
    return LossTerm(total=cross_entropy - len(targets) * target_entropy, count=len(targets))


def pam_losses(
    kind: PostAttentionKind, layers: PamByLayer, margins: Sequence[float], gamma: float
) -> dict[str, LossTerm]:
    """Return the modulation loss of each PAM layer, or nothing if `kind` has no such loss.

    `margins` has one value for each depth. The terms are weighted so that each transformer layer
    counts γ times: where BMT has two cross-attentions in one layer, they are averaged.
    """
    if kind != "dm" and kind != "qm" and kind != "km":
        return {}
    attention_counts = Counter(_transformer_layer(name) for name in layers)
    losses = {}
    for name, layer in layers.items():
        depth = int(name.split(".")[1])
        terms = modulation_terms(kind, layer, margins[depth])
        weight = gamma / attention_counts[_transformer_layer(name)]
        losses[name] = LossTerm(total=terms.sum(), count=len(terms), weight=weight)
    return losses


def _transformer_layer(pam_layer_name: str) -> str:
    """Turn a name such as "decoder.0.visual" into "decoder.0"."""
    return pam_layer_name.rpartition(".")[0]
