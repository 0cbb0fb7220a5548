"""How a model is referred to, and the facts that a paper would state about it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Self

from dvcapp.core.annotation.records import Run
from dvcapp.core.models.config import RECURRENT_ARCHITECTURES

UNTRAINED_SUFFIX = " (untrained)"  # ends the name of a checkpoint that has no record of training
WHISPER_WIDTH = 384
RAW_FRAMES = "frames"  # the features of a model that has a vision encoder of its own
# The variant of a model that has no PAM, and whose α is measured in its own attention layers.
MEASURED = "measured"
MEASURED_LABEL = "measured, no PAM"

_DEFAULT_ARCHITECTURE = "adapted"  # what checkpoints call SmolVLM2 with an adapter
_ARCHITECTURE_LABELS = {
    _DEFAULT_ARCHITECTURE: "SmolVLM2",
    "bmt": "BMT",
    "vtransformer": "VTransformer",
    "mart": "MART",
    "transformer-xl": "Transformer-XL",
    "transformer-xlrg": "Transformer-XLRG",
}
_VARIANT_LABELS = {"none": "no PAM", "aoa": "AoA", "pam": "PAM", MEASURED: f"α {MEASURED_LABEL}"}
_SHORT_HASH_CHARS = 12


def layer_name(index: int, modality: str) -> str:
    """Return the name of one of the default model's adapter blocks, such as "decoder.24.visual"."""
    return f"decoder.{index}.{modality}"


def measured_layer_name(index: int, *, is_linear: bool) -> str:
    """Return the name of a decoder's own attention layer, such as "decoder.3.attention"."""
    return f"decoder.{index}.{'linear_attention' if is_linear else 'attention'}"


def are_measured_layers(names: Sequence[str]) -> bool:
    """Return whether these layers are a decoder's own, so that their α is only measured."""
    return bool(names) and all(name.endswith("attention") for name in names)


@dataclass(frozen=True)
class ModelRef:
    """Names the captioner that a job needs. As text, it is what `--model` takes."""

    backend: str  # a name in `plugins.CAPTIONERS`
    location: str = ""  # which of the backend's models it is, such as the path of a checkpoint
    sha256: str = ""  # as in `ModelInfo`; it tells the model process when to load it again

    def __str__(self) -> str:
        return f"{self.backend}:{self.location}" if self.location else self.backend


@dataclass(frozen=True)
class ModelInfo:
    """What is known about a model without loading it. Each field is stored by name in runs."""

    name: str
    # The hash of the checkpoint or, without one, of the backend's name, the location and the
    # identity. It is empty for imported drafts, for which only the name is known.
    sha256: str = ""
    architecture: str = ""  # from the checkpoint's header or, without one, the backend's title
    variant: str = "none"  # the kind of post-attention module, or of its loss
    margins: tuple[float, ...] = ()  # of the QM or KM loss, by layer
    features: Mapping[str, str] = field(default_factory=dict)  # kind and width, by modality
    seed: int | None = None
    beams: int = 0
    layers: tuple[str, ...] = ()  # the names of the layers whose PAM can be switched off
    identity: str | None = None  # the backend's own text for a model that has no checkpoint
    supports_tracing: bool = True  # recorded here, since reading a project loads no backend
    is_recurrent_plugin: bool = False  # whether it is a plug-in's network that has a memory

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

    def to_provenance(self) -> dict[str, object]:
        """Return what is stored under "card" in a run's provenance."""
        card = asdict(self)
        if self.identity is None:  # a checkpoint is recorded as the first release recorded it
            del card["identity"]
            del card["supports_tracing"]
        if not self.is_recurrent_plugin:
            del card["is_recurrent_plugin"]
        return card

    @property
    def key(self) -> str:
        """What identifies the model: its hash, or its name if its drafts were imported."""
        return self.sha256 or self.name

    @property
    def has_memory(self) -> bool:
        """Whether a caption depends on the segments before it, as it does in MART."""
        return self.architecture in RECURRENT_ARCHITECTURES or self.is_recurrent_plugin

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
        if self.identity is not None:
            kind = self.variant_label if self.variant == MEASURED else self.architecture
            parts = (kind, self.identity)
            return f"{self.name}: {'; '.join(part for part in parts if part)}"
        features = " + ".join(self.features.values())
        if self.architecture == _DEFAULT_ARCHITECTURE and "audio" not in self.features:
            features += ", no audio input"
        seed = "seed unknown" if self.seed is None else f"seed {self.seed}"
        short_hash = self.sha256[:_SHORT_HASH_CHARS]
        return f"{self.name}: {self.config_label}; {features}; {seed}; SHA-256 {short_hash}"
