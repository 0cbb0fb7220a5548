"""A description of a checkpoint, with the facts that a paper would state about its model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from dvcapp.core.annotation.records import Run
from dvcapp.core.models import presets
from dvcapp.core.models.config import PaperModelConfig, PaperTrainingConfig, layer_margins

UNTRAINED_SUFFIX = " (untrained)"  # ends the name of a checkpoint that has no record of training
# Architectures that have a loader of their own. See docs/extending.md.
STANDALONE_ARCHITECTURES: set[str] = set()
WHISPER_WIDTH = 384

_DINOV2_WIDTH = 768  # its class token, concatenated with the mean of its patch tokens
_DEFAULT_ARCHITECTURE = "adapted"  # what checkpoints call SmolVLM2 with an adapter
_ARCHITECTURE_LABELS = {
    _DEFAULT_ARCHITECTURE: "SmolVLM2",
    "bmt": "BMT",
    "vtransformer": "VTransformer",
    "mart": "MART",
}
_VARIANT_LABELS = {"none": "no PAM", "aoa": "AoA", "pam": "PAM"}
_VARIANTS_WITH_MARGIN = "qm", "km"
_TRAINING_RECORD_KEYS = {"history", "cross_entropy_by_epoch", "converted_from"}
_SHORT_HASH_CHARS = 12


def layer_name(index: int, modality: str) -> str:
    """Return the name of one of the default model's adapter blocks, such as "decoder.24.visual"."""
    return f"decoder.{index}.{modality}"


@dataclass(frozen=True)
class ModelInfo:
    """What is known about a model without loading it. Each field is stored by name in runs."""

    name: str
    sha256: str = ""  # empty for imported drafts, for which only the name is known
    architecture: str = ""
    variant: str = "none"  # the kind of post-attention module, or of its loss
    margins: tuple[float, ...] = ()  # of the QM or KM loss, by layer
    features: Mapping[str, str] = field(default_factory=dict)  # kind and width, by modality
    seed: int | None = None
    beams: int = 0
    layers: tuple[str, ...] = ()  # the names of the layers whose PAM can be switched off

    @classmethod
    def from_header(cls, header: Mapping[str, Any], stem: str, sha256: str) -> Self:
        """Describe a checkpoint from its header, the stem of its file name and its hash.

        Raises `ValueError`, `KeyError` or `TypeError` if the header is damaged.
        """
        architecture = header["architecture"]
        settings = header["settings"]
        training = dict(header["training"])
        training_config = dict(training.get("recipe", {}))
        is_trained = not _TRAINING_RECORD_KEYS.isdisjoint(training)
        name = stem if is_trained else stem + UNTRAINED_SUFFIX
        if architecture in STANDALONE_ARCHITECTURES:
            return cls(name=name, sha256=sha256, architecture=architecture)

        if architecture == _DEFAULT_ARCHITECTURE:
            features = _adapter_features(settings)
            layers = [
                layer_name(index, modality) for index in settings["layers"] for modality in features
            ]
            variant = training_config.get("loss", "pam")
            margins = (training_config.get("margin", 0),) * len(layers)
            if not layers:  # the base model alone, of which no part is untrained
                name = stem
                variant = "none"
        else:
            config = presets.apply_overrides(PaperModelConfig(), dict(settings))
            features = _paper_model_features(config)
            layers = _paper_model_pam_layers(config)
            variant = config.post_attention
            given_margins = tuple(training_config.get("margins", ()))
            margins = layer_margins(config, PaperTrainingConfig(margins=given_margins))
        if not training_config or variant not in _VARIANTS_WITH_MARGIN:
            margins = ()
        return cls(
            name=name,
            sha256=sha256,
            architecture=architecture,
            variant=variant,
            margins=margins,
            features=features,
            seed=training_config.get("seed"),
            beams=int(settings["beams"]),
            layers=tuple(layers),
        )

    @classmethod
    def from_run(cls, run: Run) -> Self:
        """Describe the model that made a run, from the run's provenance."""
        stored = run.provenance.get("card")
        if not isinstance(stored, dict):
            return cls(name=run.model, sha256=str(run.provenance.get("checkpoint_sha256", "")))
        field_names = {each.name for each in fields(cls)}
        values = {name: value for name, value in stored.items() if name in field_names}
        for name in ("margins", "layers"):  # JSON stores tuples as lists
            values[name] = tuple(values[name])
        return cls(**values)

    @property
    def key(self) -> str:
        """What identifies the model: its checkpoint's hash, or its name if it has no checkpoint."""
        return self.sha256 or self.name

    @property
    def has_memory(self) -> bool:
        """Whether a caption depends on the segments before it, as it does in MART."""
        return self.architecture == "mart"

    @property
    def variant_label(self) -> str:
        """The architecture and the variant, such as "MART, KM"."""
        if not self.architecture:
            return "imported"
        architecture = _ARCHITECTURE_LABELS.get(self.architecture, self.architecture)
        variant = _VARIANT_LABELS.get(self.variant, self.variant.upper())
        return f"{architecture}, {variant}"

    @property
    def config_label(self) -> str:
        """The variant label with the distinct margins, such as "MART, KM, b = 0.55"."""
        if not self.margins:
            return self.variant_label
        margins = ", ".join(f"{margin:g}" for margin in dict.fromkeys(self.margins))
        return f"{self.variant_label}, b = {margins}"

    def __str__(self) -> str:
        if not self.architecture:
            return f"{self.name}: drafts with no checkpoint"
        features = " + ".join(self.features.values())
        if self.architecture == _DEFAULT_ARCHITECTURE and "audio" not in self.features:
            features += ", no audio input"
        seed = "seed unknown" if self.seed is None else f"seed {self.seed}"
        short_hash = self.sha256[:_SHORT_HASH_CHARS]
        return f"{self.name}: {self.config_label}; {features}; {seed}; SHA-256 {short_hash}"


def _adapter_features(settings: Mapping[str, Any]) -> dict[str, str]:
    features = {"visual": f"dinov2 ({_DINOV2_WIDTH})"}
    if settings.get("hears"):
        features["audio"] = f"whisper ({WHISPER_WIDTH})"
    return features


def _paper_model_features(config: PaperModelConfig) -> dict[str, str]:
    return {
        modality: f"{kind} ({config.width_of(modality)})"
        for modality, kind in config.features.items()
    }


def _paper_model_pam_layers(config: PaperModelConfig) -> list[str]:
    """Return the names of the layers that have a post-attention module."""
    if config.post_attention == "none":
        return []
    if config.architecture == "mart":
        return [f"layer.{index}.memory" for index in range(config.layers)]
    # The encoder has cross-attention only where there are two modalities.
    has_encoder_pam = config.encoder_post_attention and len(config.features) > 1
    stacks = ["encoder", "decoder"] if has_encoder_pam else ["decoder"]
    return [
        f"{stack}.{index}.{modality}"
        for stack in stacks
        for index in range(config.layers)
        for modality in config.features
    ]
