"""BMT's multi-headed proposal generator, its loss, and the selection of its proposals."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dvcapp.core.models.config import Modality, PaperModelConfig
from dvcapp.engine.nn.losses import LossTerm
from dvcapp.engine.nn.pam import PamByLayer
from dvcapp.engine.papers.base import FeatureBatch
from dvcapp.engine.papers.bmt import BmtEncoder, init_xavier

HeadOutputs = dict[
    Modality, Tensor
]  # [batch, heads, anchors, cells, 3]: centre, length and objectness
_SHORTEST_S = 0.2


class ProposalGenerator(nn.Module):
    """Heads have no mask and propose in the padding too, so inputs must fill `cell_count`."""

    def __init__(self, design: PaperModelConfig) -> None:
        super().__init__()
        self.config = design
        self.encoder = BmtEncoder(design)
        self._anchors = {"audio": design.audio_anchors, "visual": design.visual_anchors}
        kernels = {"audio": design.audio_kernels, "visual": design.visual_kernels}
        self._heads = {m: [self._head(m, kernel) for kernel in kernels[m]] for m in design.features}
        self.heads = nn.ModuleDict({m: nn.ModuleList(heads) for m, heads in self._heads.items()})
        init_xavier(self)

    def cell_count(self, modality: Modality) -> int:
        return math.ceil(self.config.window / self.config.stride_of(modality) - 1e-6)

    def forward(self, sources: FeatureBatch) -> tuple[HeadOutputs, PamByLayer]:
        encoded, moments = self.encoder(sources)
        raw = {}
        for modality, heads in self._heads.items():
            outputs = torch.stack([head(encoded[modality].rows.mT) for head in heads], dim=1)
            raw[modality] = outputs.unflatten(2, (-1, 3)).mT.float()
        return raw, moments

    def decode_candidates(self, raw: HeadOutputs) -> dict[Modality, Tensor]:
        """Return centre, length and confidence, [batch, candidates, 3], in seconds."""
        found = {}
        for modality, outputs in raw.items():
            shift, scale, objectness = outputs.unbind(-1)
            cells = torch.arange(shift.shape[-1], device=shift.device)
            centres = (cells + shift.sigmoid()) * self.config.stride_of(modality)
            lengths = shift.new_tensor(self._anchors[modality])[:, None] * scale.exp()
            found[modality] = torch.stack([centres, lengths, objectness.sigmoid()], -1).flatten(
                1, 3
            )
        return found

    def losses(
        self, raw: HeadOutputs, events: Tensor, negative_weight: float
    ) -> dict[str, LossTerm]:
        """`events` has rows of batch index, centre and length. Each marks one cell in each head."""
        terms = {}
        for modality, outputs in raw.items():
            positive, wanted = self.assign_targets(modality, events, outputs)
            by_head = outputs.movedim(1, 0)
            hits, wanted = by_head[:, positive], wanted[positive]
            losses = {
                "centre": (hits[..., 0].sigmoid() - wanted[:, 0]).square(),
                "length": (hits[..., 1] - wanted[:, 1]).square(),
                "positive": functional.softplus(-hits[..., 2]),
                "negative": functional.softplus(by_head[..., 2]) * ~positive,
            }
            for name, loss in losses.items():
                count = int((~positive if name == "negative" else positive).sum())
                weight = negative_weight if name == "negative" else 1.0
                terms[f"{modality}.{name}"] = LossTerm(loss.sum(), count, weight)
        return terms

    def assign_targets(
        self, modality: Modality, events: Tensor, outputs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the positives, [batch, anchors, cells], and their centres and log lengths."""
        batch, _, count, cells, _ = outputs.shape
        positive = torch.zeros(batch, count, cells, dtype=torch.bool)
        wanted = torch.zeros(batch, count, cells, 2)
        for video, centre, length in events.tolist():
            ratios = [math.log(length / anchor) for anchor in self._anchors[modality]]
            anchor = min(range(count), key=lambda n: abs(ratios[n]))
            cell, shift = divmod(centre / self.config.stride_of(modality), 1)
            place = int(video), anchor, min(max(int(cell), 0), cells - 1)
            positive[place], wanted[place] = True, torch.tensor([shift, ratios[anchor]])
        return positive.to(outputs.device), wanted.to(outputs.device)

    def _head(self, modality: Modality, kernel: int) -> nn.Module:
        design = self.config
        inner = design.audio_head_widths if modality == "audio" else design.visual_head_widths
        widths = design.width_of(modality), *inner, 3 * len(self._anchors[modality])
        parts: list[nn.Module] = []
        for before, after in pairwise(widths):
            size = 1 if parts else kernel
            parts += [nn.Conv1d(before, after, size, padding=size // 2)]
            parts += [nn.Dropout(design.dropout), nn.ReLU()]
        return nn.Sequential(*parts[:-2])


def to_clipped_spans(candidates: Tensor, duration_s: float) -> Tensor:
    """Turn rows of centre, length and confidence into start, end and confidence."""
    centres, lengths, confidences = candidates.unbind(-1)
    starts, ends = centres - lengths / 2, centres + lengths / 2
    return torch.stack([starts.clamp(0, duration_s), ends.clamp(max=duration_s), confidences], -1)


def most_confident(proposals: Tensor, count: int) -> Tensor:
    """Return the most confident rows, best first."""
    return proposals[proposals[:, 2].topk(min(count, len(proposals))).indices]


def drop_short(proposals: Tensor) -> Tensor:
    return proposals[proposals[:, 1] - proposals[:, 0] > _SHORTEST_S]


def non_maximum_suppression(proposals: Tensor, threshold: float) -> Tensor:
    """Greedy non-maximum suppression of rows that come best first."""
    rows: Sequence[Sequence[float]] = proposals.tolist()
    kept: list[int] = []
    for n, row in enumerate(rows):
        if all(_iou(row, rows[other]) < threshold for other in kept):
            kept.append(n)
    return proposals[kept]


def _iou(first: Sequence[float], second: Sequence[float]) -> float:
    shared = max(0.0, min(first[1], second[1]) - max(first[0], second[0]))
    return shared / (max(first[1], second[1]) - min(first[0], second[0]) + 1e-8)
