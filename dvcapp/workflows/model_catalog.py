"""The captioners that a user can choose from, and what is known about each without loading it."""

from dataclasses import dataclass
from pathlib import Path

from dvcapp import plugins
from dvcapp.captioners.base import CaptionerBackend
from dvcapp.captioners.prompts import writes_one_english_sentence
from dvcapp.captioners.registry import get_backend
from dvcapp.core.devices import DeviceInfo
from dvcapp.core.errors import ModelError
from dvcapp.core.models.server import SERVER_BACKEND
from dvcapp.core.text import format_gigabytes
from dvcapp.system import downloads, hub_models, paths

COLUMN_TITLES = (
    "Model",
    "Size",
    "Downloaded",
    "Fits",
    "α",
    "Learns",
    "Prompts",
    "Licence",
    "Run by us",
)

_GB = 10**9
# Memory besides the weights, for frames and activations. These are estimates.
_BUILT_IN_WORKING_BYTES = 2 * _GB
_HF_WORKING_BYTES = 3 * _GB
_MIN_SLOW_BYTES = 2 * _GB  # a larger model takes too long on a CPU to keep up with a reviewer
_APACHE = "Apache-2.0"
_REPORTEDLY_APACHE = "Apache-2.0?"  # not checked against its makers' own pages
_NO_VALUE = "–"


@dataclass(frozen=True)
class _HubModel:
    repository: str
    gigabytes: float  # of its weights as they are stored, estimated from its parameters
    licence: str
    has_run: bool = False  # in dvcapp, with its trained weights
    is_float32: bool = False  # the others are stored in 16 bits


_HUB_MODELS = (
    _HubModel("Qwen/Qwen3-VL-2B-Instruct", 4, _REPORTEDLY_APACHE),
    _HubModel("Qwen/Qwen3-VL-4B-Instruct", 9, _REPORTEDLY_APACHE),
    _HubModel("Qwen/Qwen3-VL-8B-Instruct", 18, _REPORTEDLY_APACHE),
    _HubModel("Qwen/Qwen3.5-4B", 9, _APACHE),
    _HubModel("Qwen/Qwen3.5-9B", 19, _APACHE),
    _HubModel("OpenGVLab/InternVL3_5-4B-HF", 9, _REPORTEDLY_APACHE),
    _HubModel("OpenGVLab/InternVL3_5-8B-HF", 17, _REPORTEDLY_APACHE),
    _HubModel("google/gemma-4-E2B-it", 10, _APACHE),
    _HubModel("google/gemma-4-E4B-it", 16, _APACHE),
    _HubModel("llava-hf/llava-onevision-qwen2-7b-ov-hf", 16, _REPORTEDLY_APACHE),
    _HubModel(
        "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", 1, _APACHE, has_run=True, is_float32=True
    ),
)
_RECOMMENDED_FAMILY = "Qwen/Qwen3-VL-"


@dataclass(frozen=True)
class CatalogEntry:
    """One model, or one kind of model whose name the user has to complete."""

    name: str  # as `--model` takes it; it ends in a colon if a location has to follow
    backend: CaptionerBackend | None  # None for a plug-in that fails to load
    note: str  # full sentences about it
    size_bytes: int | None = None
    cpu_weights_bytes: int = 0  # in memory; a CPU may have to compute in 32 bits
    working_bytes: int = 0
    is_downloaded: bool | None = None
    licence: str = _NO_VALUE
    has_run: bool | None = None

    def needed_bytes(self, device: DeviceInfo) -> int | None:
        """Return an estimate of the memory that drafting takes on a device."""
        if self.size_bytes is None:
            return None
        return (self.size_bytes if device.is_gpu else self.cpu_weights_bytes) + self.working_bytes

    def fits(self, device: DeviceInfo | None) -> bool | None:
        """Return whether the device's memory is large enough, or None if that is unknown."""
        if device is None or device.total_bytes is None:
            return None
        needed_bytes = self.needed_bytes(device)
        return None if needed_bytes is None else needed_bytes <= device.total_bytes

    def cells(self, device: DeviceInfo | None) -> list[str]:
        """Return the texts under `COLUMN_TITLES`."""
        backend = self.backend
        if backend is None:
            return [f"{self.name} (failed to load)", *[_NO_VALUE] * (len(COLUMN_TITLES) - 1)]
        prompts = _yes_or_no(backend.supports_prompts)
        if writes_one_english_sentence(backend):
            prompts = "one sentence"
        return [
            f"{self.name}…" if self.name.endswith(":") else self.name,
            _NO_VALUE if self.size_bytes is None else format_gigabytes(self.size_bytes),
            _yes_or_no(self.is_downloaded),
            "yes, slowly" if self._is_slow_on(device) else _yes_or_no(self.fits(device)),
            self._alpha_text(backend),
            _yes_or_no(backend.supports_finetuning),
            prompts,
            self.licence,
            "never" if self.has_run is False else _yes_or_no(self.has_run),
        ]

    def describe(self, device: DeviceInfo | None) -> str:
        """Return what a user should know before choosing it."""
        sentences = [self.note]
        if self.is_downloaded is False and self.size_bytes is not None:
            size = format_gigabytes(self.size_bytes)
            sentences.append(f"The first draft downloads up to about {size} from huggingface.co.")
        needed_bytes = None if device is None else self.needed_bytes(device)
        if device is not None and device.total_bytes is not None and needed_bytes is not None:
            sentences.append(
                f"It needs roughly {format_gigabytes(needed_bytes)} of memory, and "
                f"{device.label} has {format_gigabytes(device.total_bytes)}."
            )
        if self.licence == _REPORTEDLY_APACHE:
            sentences.append("We have not checked its licence, so read that on its page.")
        return " ".join(sentences)

    def _is_slow_on(self, device: DeviceInfo | None) -> bool:
        if device is None or device.is_gpu or not self.fits(device):
            return False
        return self.name.startswith("hf:") and self.cpu_weights_bytes >= _MIN_SLOW_BYTES

    def _alpha_text(self, backend: CaptionerBackend) -> str:
        if not backend.supports_tracing:
            return "no"
        return "measured" if self.name.startswith("hf:") else "PAM"


def list_captioners(pretrained_dir: Path | None) -> list[CatalogEntry]:
    """Return the built-in models, the server, some open models and the plug-ins.

    This reads only the disk, and imports the plug-ins' descriptions.
    """
    return [
        *(_built_in_entry(name, pretrained_dir) for name in sorted(paths.BUILT_IN_MODELS)),
        _server_entry(),
        *(_hub_entry(model, pretrained_dir) for model in _HUB_MODELS),
        _named_entry("hf"),
        *(_named_entry(name) for name in plugins.CAPTIONERS.installed),
    ]


def recommend(device: DeviceInfo, pretrained_dir: Path | None) -> str | None:
    """Return advice to try a larger model, if the device is a GPU with room for one."""
    if not device.is_gpu or not device.works or device.total_bytes is None:
        return None
    family = [model for model in _HUB_MODELS if model.repository.startswith(_RECOMMENDED_FAMILY)]
    entries = [_hub_entry(model, pretrained_dir) for model in family]
    fitting = [entry for entry in entries if entry.fits(device)]
    if not fitting:
        return None
    largest = fitting[-1]
    caveat = "" if largest.has_run else " We have never run it ourselves."
    return (
        f"{device.label} has {format_gigabytes(device.total_bytes)}, which should be enough for "
        f"{largest.name}. It is far larger than the built-in models, and can write paragraphs and "
        f"other languages.{caveat}"
    )


def _built_in_entry(name: str, pretrained_dir: Path | None) -> CatalogEntry:
    specs = [spec for spec in paths.public_models().values() if name in spec.needed_for]
    size_bytes = sum(spec.weights_bytes for spec in specs)
    role = "The default model" if name == paths.DEFAULT_MODEL else "A smaller model"
    return CatalogEntry(
        name=name,
        backend=get_backend("smolvlm"),
        note=f"{role}: SmolVLM2 with trained PAM blocks, which needs no GPU. It writes one English "
        "sentence for each event. The licence is that of SmolVLM2; the blocks have a model card.",
        size_bytes=size_bytes,
        cpu_weights_bytes=size_bytes,
        working_bytes=_BUILT_IN_WORKING_BYTES,
        is_downloaded=all(_is_here(spec, pretrained_dir) for spec in specs),
        licence=_APACHE,
        has_run=True,
    )


def _is_here(spec: paths.PretrainedSpec, pretrained_dir: Path | None) -> bool:
    if pretrained_dir is None:
        return downloads.find_downloaded(spec) is not None
    try:
        downloads.find_in_pretrained_dir(spec, pretrained_dir)
    except ModelError:
        return False
    return True


def _server_entry() -> CatalogEntry:
    return CatalogEntry(
        name=f"{SERVER_BACKEND}:",
        backend=get_backend(SERVER_BACKEND),
        note="A model behind vLLM, llama.cpp, Ollama, LM Studio or a hosted service. After the "
        "colon, type the name that the server lists. Frames, the prompt and any transcript are "
        "sent to that server. It has no α, and cannot be fine-tuned. Of real servers, we have run "
        "only “transformers serve”.",
    )


def _hub_entry(model: _HubModel, pretrained_dir: Path | None) -> CatalogEntry:
    note = "It runs through transformers, and its α is measured without PAM."
    if not model.has_run:
        note += " We have never run its trained weights, and its size is an estimate."
    size_bytes = round(model.gigabytes * _GB)
    return CatalogEntry(
        name=f"hf:{model.repository}",
        backend=get_backend("hf"),
        note=note,
        size_bytes=size_bytes,
        cpu_weights_bytes=size_bytes if model.is_float32 else 2 * size_bytes,
        working_bytes=_HF_WORKING_BYTES,
        is_downloaded=hub_models.find(model.repository, pretrained_dir) is not None,
        licence=model.licence,
        has_run=model.has_run,
    )


def _named_entry(name: str) -> CatalogEntry:
    """Describe a backend by what it takes and by what it cannot do, or say why it is broken."""
    try:
        backend = get_backend(name)
    except ModelError as error:
        return CatalogEntry(name, None, f"⚠ {error}")
    sentences = [f"{backend.title}."]
    if backend.location_help is not None:
        name += ":"
        sentences.append(f"After the colon, type {backend.location_help}.")
    if not backend.supports_tracing:
        sentences.append("It has no α.")
    if not backend.supports_suggestions:
        sentences.append("It makes no suggestions.")
    if not backend.supports_prompt_context:
        sentences.append("It does not use the topic, glossary or speech.")
    if not backend.supports_finetuning:
        sentences.append("It cannot be fine-tuned.")
    return CatalogEntry(name, backend, " ".join(sentences))


def _yes_or_no(value: bool | None) -> str:
    if value is None:
        return _NO_VALUE
    return "yes" if value else "no"
