"""BMT's multi-headed proposal generator, its loss, and the selection of its proposals.

As in YOLO, each head predicts a centre, a length and an objectness for every anchor length in
every cell. A cell is one row of a modality's features. Times are in seconds.
"""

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

# For each modality, [batch, heads, anchors, cells, 3]. The last dimension holds the logit of the
# centre's offset in its cell, the log of the length over the anchor, and the objectness logit.
HeadOutputs = dict[Modality, Tensor]
_VALUES_PER_ANCHOR = 3
_MIN_LENGTH_S = 0.2


class ProposalGenerator(nn.Module):
    """BMT's encoder, followed for each modality by convolutional heads of several kernel sizes.

    The heads have no mask and also propose in the padding, so inputs must be padded to exactly
    `cell_count` rows.
    """

    def __init__(self, config: PaperModelConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = BmtEncoder(config)
        self._anchors_s = {"audio": config.audio_anchors, "visual": config.visual_anchors}
        kernel_sizes = {"audio": config.audio_kernels, "visual": config.visual_kernels}
        self._heads = {
            modality: [self._build_head(modality, size) for size in kernel_sizes[modality]]
            for modality in config.features
        }
        self.heads = nn.ModuleDict(
            {modality: nn.ModuleList(heads) for modality, heads in self._heads.items()}
        )
        init_xavier(self)

    def cell_count(self, modality: Modality) -> int:
        """Return how many of a modality's rows make up one window."""
        # The small term keeps rounding error from adding a cell to an exact multiple.
        return math.ceil(self.config.window / self.config.stride_of(modality) - 1e-6)

    def forward(self, features: FeatureBatch) -> tuple[HeadOutputs, PamByLayer]:
        encoded, video_pam = self.encoder(features)
        head_outputs = {}
        for modality, heads in self._heads.items():
            # [batch, heads, 3 × anchors, cells]
            outputs = torch.stack([head(encoded[modality].rows.mT) for head in heads], dim=1)
            head_outputs[modality] = outputs.unflatten(2, (-1, _VALUES_PER_ANCHOR)).mT.float()
        return head_outputs, video_pam

    def decode_candidates(self, head_outputs: HeadOutputs) -> dict[Modality, Tensor]:
        """Return each candidate's centre, length and confidence, [batch, candidates, 3]."""
        candidates = {}
        for modality, outputs in head_outputs.items():
            offset_logits, log_scales, objectness = outputs.unbind(-1)
            cells = torch.arange(offset_logits.shape[-1], device=outputs.device)
            centres_s = (cells + offset_logits.sigmoid()) * self.config.stride_of(modality)
            anchors_s = outputs.new_tensor(self._anchors_s[modality])[:, None]
            lengths_s = anchors_s * log_scales.exp()
            decoded = torch.stack([centres_s, lengths_s, objectness.sigmoid()], dim=-1)
            candidates[modality] = decoded.flatten(1, 3)
        return candidates

    def losses(
        self, head_outputs: HeadOutputs, events: Tensor, negative_weight: float
    ) -> dict[str, LossTerm]:
        """Return each modality's four loss terms, summed over its heads.

        `events` is [events, 3]: the batch index, centre and length of each labelled event.
        """
        terms = {}
        for modality, outputs in head_outputs.items():
            is_positive, targets = self.assign_targets(modality, events, outputs)
            by_head = outputs.movedim(1, 0)
            positives = by_head[:, is_positive]  # [heads, positives, 3]
            targets = targets[is_positive]
            positive_count = int(is_positive.sum())

            centre_loss = (positives[..., 0].sigmoid() - targets[:, 0]).square()
            length_loss = (positives[..., 1] - targets[:, 1]).square()
            # Binary cross-entropy of the objectness, with targets of 1 and of 0.
            positive_loss = functional.softplus(-positives[..., 2])
            negative_loss = functional.softplus(by_head[..., 2]) * ~is_positive

            terms[f"{modality}.centre"] = LossTerm(centre_loss.sum(), positive_count)
            terms[f"{modality}.length"] = LossTerm(length_loss.sum(), positive_count)
            terms[f"{modality}.positive"] = LossTerm(positive_loss.sum(), positive_count)
            terms[f"{modality}.negative"] = LossTerm(
                negative_loss.sum(), is_positive.numel() - positive_count, weight=negative_weight
            )
        return terms

    def assign_targets(
        self, modality: Modality, events: Tensor, outputs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Assign each event to the cell of its centre, and to the anchor nearest its length.

        Returns a mask of those positives, [batch, anchors, cells], and their target offsets and
        log scales, [batch, anchors, cells, 2]. All heads have the same targets.
        """
        batch_size, _, anchor_count, cell_count, _ = outputs.shape
        is_positive = torch.zeros(batch_size, anchor_count, cell_count, dtype=torch.bool)
        targets = torch.zeros(batch_size, anchor_count, cell_count, 2)
        for batch_index, centre_s, length_s in events.tolist():
            log_scales = [math.log(length_s / anchor_s) for anchor_s in self._anchors_s[modality]]
            anchor = min(range(anchor_count), key=lambda index: abs(log_scales[index]))
            cell, offset = divmod(centre_s / self.config.stride_of(modality), 1)
            cell = min(max(int(cell), 0), cell_count - 1)
            position = (int(batch_index), anchor, cell)
            is_positive[position] = True
            targets[position] = torch.tensor([offset, log_scales[anchor]])
        return is_positive.to(outputs.device), targets.to(outputs.device)

    def _build_head(self, modality: Modality, kernel_size: int) -> nn.Module:
        """Build one convolution over `kernel_size` cells, followed by pointwise ones."""
        config = self.config
        if modality == "audio":
            hidden_widths = config.audio_head_widths
        else:
            hidden_widths = config.visual_head_widths
        output_width = _VALUES_PER_ANCHOR * len(self._anchors_s[modality])
        widths = (config.width_of(modality), *hidden_widths, output_width)

        layers: list[nn.Module] = [
            nn.Conv1d(widths[0], widths[1], kernel_size, padding=kernel_size // 2)
        ]
        for in_channels, out_channels in pairwise(widths[1:]):
            layers.append(nn.Dropout(config.dropout))
            layers.append(nn.ReLU())
            layers.append(nn.Conv1d(in_channels, out_channels, kernel_size=1))
        return nn.Sequential(*layers)


def to_clipped_spans(candidates: Tensor, duration_s: float) -> Tensor:
    """Turn rows of centre, length and confidence into proposals that lie within the video.

    A proposal is a row of start, end and confidence, here and in the functions below.
    """
    centres_s, lengths_s, confidences = candidates.unbind(-1)
    starts_s = (centres_s - lengths_s / 2).clamp(0, duration_s)
    ends_s = (centres_s + lengths_s / 2).clamp(max=duration_s)
    return torch.stack([starts_s, ends_s, confidences], dim=-1)


def most_confident(proposals: Tensor, count: int) -> Tensor:
    """Return up to `count` proposals, in order of falling confidence."""
    confidences = proposals[:, 2]
    return proposals[confidences.topk(min(count, len(proposals))).indices]


def drop_short(proposals: Tensor) -> Tensor:
    """Return the proposals that are longer than 0.2 s."""
    lengths_s = proposals[:, 1] - proposals[:, 0]
    return proposals[lengths_s > _MIN_LENGTH_S]


def non_maximum_suppression(proposals: Tensor, iou_threshold: float) -> Tensor:
    """Drop each proposal whose temporal IoU with a better, kept one reaches the threshold.

    The proposals must be in order of falling confidence.
    """
    rows: Sequence[Sequence[float]] = proposals.tolist()
    kept_indices: list[int] = []
    for index, row in enumerate(rows):
        if all(_temporal_iou(row, rows[kept]) < iou_threshold for kept in kept_indices):
            kept_indices.append(index)
    return proposals[kept_indices]


def _temporal_iou(first: Sequence[float], second: Sequence[float]) -> float:
    intersection = max(0.0, min(first[1], second[1]) - max(first[0], second[0]))
    union = max(first[1], second[1]) - min(first[0], second[0])
    return intersection / (union + 1e-8)
