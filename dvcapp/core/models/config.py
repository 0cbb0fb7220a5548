"""What the papers' models are built from and trained with. The defaults are MART's."""

from dataclasses import dataclass
from typing import Literal

Architecture = Literal["bmt", "bmt-proposer", "vtransformer", "mart"]
PostAttentionKind = Literal["none", "aoa", "pam", "dm", "qm", "km"]
Modality = Literal["audio", "visual"]


@dataclass(frozen=True)
class PaperModelConfig:
    """A network, its inputs and its decoding. docs/papers.md explains each field."""

    architecture: Architecture = "mart"
    audio: Literal["none", "vggish", "whisper"] = "none"
    visual: Literal["none", "i3d", "dinov2", "app-mot", "coot"] = "app-mot"
    audio_width: int = 128
    visual_width: int = 3072
    post_attention: PostAttentionKind = "none"
    layers: int = 2
    heads: int = 12
    width: int = 768  # in BMT, only inside attention: each stream keeps its features' width
    inner: int = 768  # of VTransformer's feed-forward layers
    word_width: int = 300
    frozen_words: bool = False
    dropout: float = 0.1
    video_slots: int = 100
    text_slots: int = 22  # with the start token
    memory_cells: int = 1
    encoder_attention: Literal["bimodal", "self"] = "bimodal"
    encoder_post_attention: bool = False
    beams: int = 1
    # The proposal generator. Times are seconds.
    audio_stride: float = 0.96
    visual_stride: float = 2.56
    audio_kernels: tuple[int, ...] = (5, 13, 23, 35, 51, 69, 91, 121, 161, 211)
    visual_kernels: tuple[int, ...] = (1, 5, 9, 13, 19, 25, 35, 45, 61, 79)
    audio_anchors: tuple[float, ...] = ()
    visual_anchors: tuple[float, ...] = ()
    audio_head_widths: tuple[int, ...] = (512, 512)
    visual_head_widths: tuple[int, ...] = (512, 512)
    window: float = 768.0
    top: int = 100
    nms: float = 0.4
    threshold: float = 0.0

    @property
    def hashed_text(self) -> str:
        """The text that stands for these values in a training run's identity.

        Runs resume only while it stays the same, so a field that is added later must be left
        out of it while it has its default value.
        """
        values = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"Design({values})"

    @property
    def features(self) -> dict[Modality, str]:
        kinds: dict[Modality, str] = {"audio": self.audio, "visual": self.visual}
        return {modality: kind for modality, kind in kinds.items() if kind != "none"}

    def width_of(self, modality: Modality) -> int:
        return self.audio_width if modality == "audio" else self.visual_width

    def stride_of(self, modality: Modality) -> float:
        return self.audio_stride if modality == "audio" else self.visual_stride


@dataclass(frozen=True)
class PaperTrainingConfig:
    """How a network is fitted."""

    epochs: int = 50
    patience: int = 10
    batch: int = 16  # over all processes together
    learning_rate: float = 1e-4
    optimiser: Literal["adam", "bert-adam"] = "bert-adam"
    weight_decay: float = 0.01
    warm_up: float = 0.1  # share of the steps; then the rate falls to 0. With 0 it is constant
    clip: float = 1.0  # of the gradient's norm; 0 for none
    average: float = 0.9999  # decay of the moving average that is saved; 0 for none
    smoothing: float = 0.1
    summed: bool = True  # the loss is multiplied by the batch's number of tokens
    margins: tuple[float, ...] = ()  # b, for all layers or for each; by default the paper's
    gamma: float = 1.0
    min_count: int = 6
    max_events: int = 6  # of each training video; 0 for all
    audio_anchor_count: int = 48
    visual_anchor_count: int = 128
    negative_weight: float = 100.0
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    seed: int = 0


@dataclass(frozen=True)
class EpochMetrics:
    """One point of the training curves. Without validation data, only the first two are known."""

    number: int
    loss: float
    validation_loss: float | None = None
    score: float | None = None  # unscaled

    @property
    def sort_key(self) -> tuple[float, float, int]:
        """Sorts the best epoch last."""
        return self.score or 0, -(self.validation_loss or 0), self.number


def layer_margins(design: PaperModelConfig, recipe: PaperTrainingConfig) -> tuple[float, ...]:
    """Return b for each layer."""
    usual = (
        0.55 if design.post_attention == "km" else 0.2 if design.architecture == "mart" else 0.25
    )
    given = recipe.margins or (usual,)
    return given * design.layers if len(given) == 1 else given
