"""The hyperparameters of the papers' models and of their training. The defaults are MART's.

Field names are stored in checkpoints, and users give them to `--set`, so they must not change.
"""

from dataclasses import asdict, dataclass, field
from typing import Literal

from dvcapp.core.features import FEATURE_KINDS

PostAttentionKind = Literal["none", "aoa", "pam", "dm", "qm", "km"]
Modality = Literal["audio", "visual"]

PLUGIN_PREFIX = "plugin:"  # begins the recipe and the architecture of a plug-in's network
XL_ARCHITECTURES = "transformer-xl", "transformer-xlrg"
# These read an event's video and text as one sequence of slots, and remember earlier events.
RECURRENT_ARCHITECTURES = "mart", *XL_ARCHITECTURES

# The margins b that the PAM paper uses.
_KM_MARGIN = 0.55
_QM_MARGIN = 0.25
_MART_QM_MARGIN = 0.2


@dataclass(frozen=True)
class PaperModelConfig:
    """A network's architecture, input features and decoding. docs/papers.md explains each field."""

    architecture: str = "mart"  # the name of a preset, or "plugin:NAME"
    # Each is "none", one of `FEATURE_KINDS`, or the name of the user's own features.
    audio: str = "none"
    visual: str = "app-mot"
    audio_width: int = 128
    visual_width: int = 3072
    post_attention: PostAttentionKind = "none"
    layers: int = 2
    heads: int = 12
    width: int = 768  # in BMT, only inside attention: each modality keeps its features' width
    inner: int = 768  # the hidden width of VTransformer's feed-forward layers
    word_width: int = 300  # of the word embeddings
    frozen_words: bool = False  # whether the word embeddings are left untrained
    dropout: float = 0.1
    video_slots: int = 100  # the length of the video part of the input sequence
    text_slots: int = 22  # the length of the text part, including the start token
    memory_cells: int = 1
    encoder_attention: Literal["bimodal", "self"] = "bimodal"
    encoder_post_attention: bool = False
    beams: int = 1
    # The seconds from one row of features to the next. App+Mot and COOT do not use them.
    audio_stride: float = 0.96
    visual_stride: float = 2.56
    # The remaining fields configure BMT's proposal generator. Times are in seconds.
    audio_kernels: tuple[int, ...] = (5, 13, 23, 35, 51, 69, 91, 121, 161, 211)
    visual_kernels: tuple[int, ...] = (1, 5, 9, 13, 19, 25, 35, 45, 61, 79)
    audio_anchors: tuple[float, ...] = ()
    visual_anchors: tuple[float, ...] = ()
    audio_head_widths: tuple[int, ...] = (512, 512)
    visual_head_widths: tuple[int, ...] = (512, 512)
    window: float = 768.0
    top: int = 100  # the most proposals to keep
    nms: float = 0.4  # the tIoU threshold of non-maximum suppression
    threshold: float = 0.0  # the lowest confidence of a proposal

    @property
    def hashed_text(self) -> str:
        """The text that stands for these values in a training run's identity.

        Runs resume only while it stays the same, so a field that is added later must be left
        out of it while it has its default value.
        """
        values = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"Design({values})"

    @property
    def is_plugin(self) -> bool:
        """Whether the network comes from another package."""
        return self.architecture.startswith(PLUGIN_PREFIX)

    @property
    def features(self) -> dict[Modality, str]:
        """The kind of features for each modality that the model reads."""
        kinds: dict[Modality, str] = {"audio": self.audio, "visual": self.visual}
        return {modality: kind for modality, kind in kinds.items() if kind != "none"}

    @property
    def custom_modalities(self) -> list[Modality]:
        """The modalities for which the model reads the user's own features."""
        return [modality for modality, kind in self.features.items() if kind not in FEATURE_KINDS]

    def width_of(self, modality: Modality) -> int:
        """Return the width of a modality's feature vectors."""
        return self.audio_width if modality == "audio" else self.visual_width

    def stride_of(self, modality: Modality) -> float:
        """Return the time between two of a modality's feature vectors, in seconds."""
        return self.audio_stride if modality == "audio" else self.visual_stride


@dataclass(frozen=True)
class PaperTrainingConfig:
    """The hyperparameters for training one of the papers' models."""

    epochs: int = 50
    patience: int = 10  # epochs without improvement before training stops early
    batch: int = 16  # the global batch size, over all processes
    learning_rate: float = 1e-4
    optimiser: Literal["adam", "bert-adam"] = "bert-adam"
    weight_decay: float = 0.01
    warm_up: float = 0.1  # a share of the steps; then the rate decays to 0. 0 keeps it constant
    clip: float = 1.0  # the largest gradient norm; 0 for no clipping
    average: float = 0.9999  # the decay of the weights' moving average, which is saved; 0 for none
    smoothing: float = 0.1  # label smoothing
    summed: bool = True  # whether the loss is multiplied by the number of tokens in the batch
    margins: tuple[float, ...] = ()  # b, for all layers or for each; by default the paper's
    gamma: float = 1.0
    min_count: int = 6  # how often a word must occur to enter the vocabulary
    max_events: int = 6  # used of each training video; 0 for all
    audio_anchor_count: int = 48
    visual_anchor_count: int = 128
    negative_weight: float = 100.0
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    seed: int = 0
    # Whether the modulation loss and the caption loss are added as means or as sums.
    modulation_reduction: Literal["mean", "sum"] = "mean"

    def to_provenance(self) -> dict[str, object]:
        """Return what a checkpoint stores under "recipe".

        This enters a training run's identity, so a field that is added later must be left out
        while it has its default value.
        """
        recipe = asdict(self)
        if self.modulation_reduction == "mean":
            del recipe["modulation_reduction"]
        return recipe


@dataclass(frozen=True)
class EpochMetrics:
    """One epoch's point on the training curves. All but its loss need validation data."""

    number: int
    loss: float
    validation_loss: float | None = None
    score: float | None = None  # not multiplied by 100
    modulation_loss: float | None = None  # the part of `validation_loss`, with its weight γ
    alpha: dict[str, float] = field(default_factory=dict)  # by layer, in the validation captions

    @property
    def sort_key(self) -> tuple[float, float, int]:
        """A key that sorts the best epoch last: by score, then validation loss, then number."""
        score = 0 if self.score is None else self.score
        validation_loss = 0 if self.validation_loss is None else self.validation_loss
        return score, -validation_loss, self.number


def layer_margins(
    model_config: PaperModelConfig, training_config: PaperTrainingConfig
) -> tuple[float, ...]:
    """Return the margin b of the QM or KM loss for each layer."""
    margins = training_config.margins
    if not margins:
        margins = (_paper_margin(model_config),)
    if len(margins) == 1:
        return margins * model_config.layers
    return margins


def _paper_margin(config: PaperModelConfig) -> float:
    if config.post_attention == "km":
        return _KM_MARGIN
    if config.architecture == "mart":
        return _MART_QM_MARGIN
    return _QM_MARGIN
