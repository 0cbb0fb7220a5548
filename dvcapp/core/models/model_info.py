"""What a checkpoint is, in the terms that a paper would state."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from dvcapp.core.annotation.records import Run
from dvcapp.core.models import presets
from dvcapp.core.models.config import PaperModelConfig, PaperTrainingConfig, layer_margins

UNTRAINED_SUFFIX = " (untrained)"  # ends the name of a checkpoint that has no record of training
STANDALONE_ARCHITECTURES: set[str] = (
    set()
)  # architectures with a loader of their own; see docs/extending.md
_TITLES = {"adapted": "SmolVLM2", "bmt": "BMT", "vtransformer": "VTransformer", "mart": "MART"}
_VARIANTS = {"none": "no PAM", "aoa": "AoA", "pam": "PAM"}
_SIGNS_OF_TRAINING = {"history", "cross_entropy_by_epoch", "converted_from"}
_DINOV2_WIDTH = 768  # its class token beside the mean of its patches
WHISPER_WIDTH = 384


def layer_name(number: int, sense: str) -> str:
    """Name a block of the default model."""
    return f"decoder.{number}.{sense}"


@dataclass(frozen=True)
class ModelInfo:
    name: str
    sha256: str = ""  # empty for imported drafts, of which nothing below is known
    architecture: str = ""
    variant: str = "none"
    margins: tuple[float, ...] = ()  # of QM or KM, by layer
    features: Mapping[str, str] = field(default_factory=dict)  # kind and width, by modality
    seed: int | None = None
    beams: int = 0
    layers: tuple[str, ...] = ()  # whose PAM can be switched off

    @classmethod
    def from_header(cls, header: Mapping[str, Any], stem: str, sha256: str) -> Self:
        """Raises `ValueError`, `KeyError` or `TypeError` if the header is damaged."""
        settings, training = header["settings"], dict(header["training"])
        recipe = dict(training.get("recipe", {}))
        name = stem if training.keys() & _SIGNS_OF_TRAINING else stem + UNTRAINED_SUFFIX
        if header["architecture"] in STANDALONE_ARCHITECTURES:
            return cls(name, sha256, header["architecture"])
        if header["architecture"] == "adapted":
            variant, features = recipe.get("loss", "pam"), {"visual": f"dinov2 ({_DINOV2_WIDTH})"}
            features |= {"audio": f"whisper ({WHISPER_WIDTH})"} if settings.get("hears") else {}
            layers = [layer_name(n, sense) for n in settings["layers"] for sense in features]
            if not layers:  # a base model alone, in which nothing is untrained
                name, variant = stem, "none"
            margins = (recipe.get("margin", 0),) * len(layers)
        else:
            design = presets.apply_overrides(PaperModelConfig(), dict(settings))
            variant, layers = design.post_attention, _modulated(design)
            features = {m: f"{k} ({design.width_of(m)})" for m, k in design.features.items()}
            margins = layer_margins(
                design, PaperTrainingConfig(margins=tuple(recipe.get("margins", ())))
            )
        margins = margins if recipe and variant in ("qm", "km") else ()
        facts = header["architecture"], variant, margins, features, recipe.get("seed")
        return cls(name, sha256, *facts, int(settings["beams"]), tuple(layers))

    @classmethod
    def from_run(cls, run: Run) -> Self:
        stored = run.provenance.get("card")
        if not isinstance(stored, dict):
            return cls(run.model, str(run.provenance.get("checkpoint_sha256", "")))
        known = {f.name: stored[f.name] for f in fields(cls) if f.name in stored}
        known |= {key: tuple(known[key]) for key in ("margins", "layers")}
        return cls(**known)

    @property
    def key(self) -> str:
        return self.sha256 or self.name

    @property
    def has_memory(self) -> bool:
        return self.architecture == "mart"

    @property
    def variant_label(self) -> str:
        """Such as "MART, KM"."""
        variant = _VARIANTS.get(self.variant, self.variant.upper())
        title = _TITLES.get(self.architecture, self.architecture)
        return f"{title}, {variant}" if title else "imported"

    @property
    def config_label(self) -> str:
        margins = ", ".join(f"{b:g}" for b in dict.fromkeys(self.margins))
        return f"{self.variant_label}, b = {margins}" if margins else self.variant_label

    def __str__(self) -> str:
        if not self.architecture:
            return f"{self.name}: drafts with no checkpoint"
        seed = "seed unknown" if self.seed is None else f"seed {self.seed}"
        features = " + ".join(self.features.values())
        if self.architecture == "adapted" and "audio" not in self.features:
            features += ", audio untrained and closed"
        return f"{self.name}: {self.config_label}; {features}; {seed}; SHA-256 {self.sha256[:12]}"


def _modulated(design: PaperModelConfig) -> list[str]:
    numbers = range(design.layers if design.post_attention != "none" else 0)
    if design.architecture == "mart":
        return [f"layer.{n}.memory" for n in numbers]
    encoder = design.encoder_post_attention and len(design.features) > 1
    stacks = ["encoder"] * encoder + ["decoder"]
    return [f"{stack}.{n}.{m}" for stack in stacks for n in numbers for m in design.features]
