"""What MART and Transformer-XL share: the embedding of an event's slots, and the prediction head.

In both, an event is one sequence of slots: [CLS] [VID] … [VID] [SEP] for the video, then the text.
"""

from torch import Tensor, nn
from torch.nn import functional

from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.models.vocabulary import MART_SPECIAL_TOKENS
from dvcapp.engine.nn.attention import sinusoidal_positions
from dvcapp.engine.papers.base import MaskedFeatures

_CLS_ID = 1
_SEP_ID = 2
_VID_ID = 3
# Token types, as in BERT.
VIDEO_TYPE = 0
TEXT_TYPE = 1
INITIAL_WEIGHT_STD = 0.02


def build_norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-12)


def build_prediction_head(width: int, vocabulary_size: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(width, width), nn.GELU(), build_norm(width), nn.Linear(width, vocabulary_size)
    )


def initialise_weights(network: nn.Module) -> None:
    """Draw the matrices and embeddings as BERT does, and set the biases to zero."""
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            nn.init.normal_(module.weight, std=INITIAL_WEIGHT_STD)
        if isinstance(module, nn.Linear) and module.bias is not None:
            nn.init.zeros_(module.bias)


def video_slots(visual: MaskedFeatures, slot_count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the token ids, features and mask of the video's slots, padded to `slot_count`."""
    padding = (1, slot_count - visual.mask.shape[1] - 1)
    token_ids = functional.pad(visual.mask.long() * _VID_ID, padding)
    token_ids[:, 0] = _CLS_ID
    separator_positions = visual.mask.sum(dim=1, keepdim=True) + 1
    token_ids.scatter_(1, separator_positions, _SEP_ID)
    rows = functional.pad(visual.rows * visual.mask[..., None], (0, 0, *padding))
    return token_ids, rows, token_ids != MART_SPECIAL_TOKENS.pad


class SlotEmbedding(nn.Module):
    """Embeds a slot as the sum of its token, its video features, its type and its position."""

    def __init__(
        self, config: PaperModelConfig, vocabulary_size: int, padding_idx: int | None = None
    ) -> None:
        super().__init__()
        self.dropout = nn.Dropout(config.dropout)
        self.words = nn.Embedding(vocabulary_size, config.word_width, padding_idx)
        self.word = self._build_projection(config.word_width, config.width)
        self.video = self._build_projection(config.visual_width, config.width)
        self.types = nn.Embedding(2, config.width)
        self.norm = build_norm(config.width)

    def _build_projection(self, input_width: int, output_width: int) -> nn.Module:
        return nn.Sequential(
            build_norm(input_width),
            self.dropout,
            nn.Linear(input_width, output_width),
            nn.ReLU(),
            build_norm(output_width),
        )

    def forward(
        self, token_ids: Tensor, features: Tensor, *, token_type: int, first_position: int | None
    ) -> Tensor:
        """Return [batch, slots, width]. If `first_position` is None, no positions are added."""
        hidden = self.word(self.words(token_ids)) + self.video(features)
        hidden = hidden + self.types.weight[token_type]
        if first_position is not None:
            hidden = hidden + sinusoidal_positions(hidden, start=first_position)
        output: Tensor = self.dropout(self.norm(hidden))
        return output
