"""The configurations that the papers use, and validated overrides of their fields by name."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from dvcapp.core.features import AUDIO_FEATURE_KINDS, FEATURE_KINDS
from dvcapp.core.models.config import (
    PLUGIN_PREFIX,
    RECURRENT_ARCHITECTURES,
    XL_ARCHITECTURES,
    Modality,
    PaperModelConfig,
    PaperTrainingConfig,
    layer_margins,
)

ConfigT = TypeVar("ConfigT", PaperModelConfig, PaperTrainingConfig)

_BMT_MODEL = PaperModelConfig(
    architecture="bmt",
    audio="vggish",
    visual="i3d",
    audio_width=128,
    visual_width=1024,
    heads=4,
    width=1024,
    frozen_words=True,
    text_slots=31,
)
_BMT_TRAINING = PaperTrainingConfig(
    epochs=100,
    patience=30,
    batch=32,
    learning_rate=5e-5,
    optimiser="adam",
    weight_decay=0,
    warm_up=0,
    clip=0,
    average=0,
    smoothing=0.7,
    summed=False,
    min_count=1,
    max_events=0,
)
PRESETS: dict[str, tuple[PaperModelConfig, PaperTrainingConfig]] = {
    "bmt": (_BMT_MODEL, _BMT_TRAINING),
    "bmt-proposer": (
        replace(_BMT_MODEL, architecture="bmt-proposer"),
        replace(_BMT_TRAINING, epochs=70, batch=16),
    ),
    "vtransformer": (PaperModelConfig(architecture="vtransformer"), PaperTrainingConfig()),
    "mart": (PaperModelConfig(architecture="mart"), PaperTrainingConfig()),
    "transformer-xl": (PaperModelConfig(architecture="transformer-xl"), PaperTrainingConfig()),
    "transformer-xlrg": (
        PaperModelConfig(architecture="transformer-xlrg"),
        PaperTrainingConfig(epochs=100),
    ),
}
RECIPES_WITH_GLOVE = ("bmt", *RECURRENT_ARCHITECTURES)

MAX_WIDTH = 16_384
_MAX_LAYERS_OR_BEAMS = 64
_MIN_SLOTS = 3  # two special tokens, and one word or row of features
_MAX_QUOTED_CHARS = 40
_MIN_STRIDE_S = 0.001
_FEATURE_NAME = re.compile(r"\w[\w.+-]{0,39}")  # it becomes a part of file names
_BUILT_IN_FEATURES: dict[Modality, tuple[str, ...]] = {
    "audio": AUDIO_FEATURE_KINDS,
    "visual": tuple(kind for kind in FEATURE_KINDS if kind not in AUDIO_FEATURE_KINDS),
}

_INTEGERS_THAT_MAY_BE_ZERO = {"max_events", "seed"}
_FRACTIONS = {"dropout", "smoothing", "average", "warm_up"}  # from 0 to under 1


def _for_both_modalities(*suffixes: str) -> set[str]:
    return {f"{modality}_{suffix}" for modality in ("audio", "visual") for suffix in suffixes}


# Users cannot override these, because the preset, the data or the training decides them.
_DERIVED_FIELDS = {
    "architecture",
    "threshold",
    "frozen_words",
    *_for_both_modalities("width"),
}
_PROPOSER_FIELDS = {
    "window",
    "top",
    "nms",
    "negative_weight",
    *_for_both_modalities("kernels", "anchors", "head_widths", "anchor_count"),
}
_CAPTIONER_FIELDS = {
    "word_width",
    "text_slots",
    "beams",
    "smoothing",
    "summed",
    "min_count",
    "modulation_reduction",
}
_BMT_FIELDS = {"encoder_attention", "encoder_post_attention"}
_UNUSED_FIELDS = {
    "bmt": _PROPOSER_FIELDS | {"inner", "video_slots", "memory_cells"},
    "bmt-proposer": _CAPTIONER_FIELDS | {"inner", "video_slots", "memory_cells", "max_events"},
    "vtransformer": _PROPOSER_FIELDS | _BMT_FIELDS | {"word_width", "memory_cells"},
    "mart": _PROPOSER_FIELDS | _BMT_FIELDS | {"inner"},
    **dict.fromkeys(XL_ARCHITECTURES, _PROPOSER_FIELDS | _BMT_FIELDS | {"inner", "memory_cells"}),
}


def configure_preset(
    preset: str, overrides: Mapping[str, object]
) -> tuple[PaperModelConfig, PaperTrainingConfig]:
    """Return a preset's two configurations with a user's overrides applied.

    `preset` may also be "plugin:NAME". Raises `ValueError` with a message for the user if a name
    or a value is not valid.
    """
    model, training = _defaults_of(preset)
    _check_override_names(preset, overrides)
    if overrides.get("visual") == "coot":
        # COOT has one row per event, and MART adds a special token on each side of it.
        model = replace(model, video_slots=_MIN_SLOTS if preset in RECURRENT_ARCHITECTURES else 1)
    model = apply_overrides(model, _overrides_for(model, overrides))
    training = apply_overrides(training, _overrides_for(training, overrides))
    validate_config(model)
    _check_stride_overrides(model, overrides)
    if len(layer_margins(model, training)) != model.layers:
        raise ValueError(f"margins needs one value, or one for each of {model.layers} layers")
    return model, training


def apply_overrides(config: ConfigT, overrides: Mapping[str, object]) -> ConfigT:
    """Return a configuration with new values, which may be JSON values or text.

    Raises `ValueError` if a name is unknown, or if a value does not suit its field.
    """
    field_types = get_type_hints(type(config))
    unknown = sorted(overrides.keys() - field_types.keys())
    if unknown:
        raise ValueError(f"the setting {unknown[0]} is unknown")
    values = {
        name: _parse_value(name, value, field_types[name]) for name, value in overrides.items()
    }
    return replace(config, **values)


def validate_config(config: PaperModelConfig) -> None:
    """Raise `ValueError` if no network can be built from this configuration."""
    architecture = config.architecture
    if architecture not in PRESETS and not config.is_plugin:
        raise ValueError(f"the architecture {architecture[:_MAX_QUOTED_CHARS]} is unknown")
    if not config.features:
        raise ValueError("audio and visual cannot both be none")
    can_read_sound = architecture.startswith("bmt") or config.is_plugin
    if not can_read_sound and config.audio != "none":
        raise ValueError(f"{architecture} reads no sound, so audio must be none")
    _validate_features(config)
    if config.width % config.heads != 0:
        raise ValueError("width must be a multiple of heads")
    if max(config.layers, config.beams) > _MAX_LAYERS_OR_BEAMS:
        raise ValueError(f"layers and beams must be at most {_MAX_LAYERS_OR_BEAMS}")
    if any(isinstance(value, int) and value > MAX_WIDTH for value in vars(config).values()):
        raise ValueError(f"widths and slots must be at most {MAX_WIDTH:,}")
    if config.text_slots < _MIN_SLOTS:
        raise ValueError(f"text_slots must be at least {_MIN_SLOTS}")
    if architecture in RECURRENT_ARCHITECTURES and config.video_slots < _MIN_SLOTS:
        raise ValueError(f"{architecture} needs at least {_MIN_SLOTS} video_slots")
    if architecture in XL_ARCHITECTURES and config.post_attention != "none":
        raise ValueError(f"{architecture} has no cross-attention, so post_attention must be none")
    if architecture == "bmt-proposer" and config.visual in ("coot", "app-mot"):
        raise ValueError(
            f"a proposer needs features with a fixed stride, which {config.visual} lacks"
        )
    for kernels in (config.audio_kernels, config.visual_kernels):
        if not kernels or any(size % 2 == 0 for size in kernels):
            raise ValueError("kernels must be odd numbers, and there must be at least one")
    strides = config.audio_stride, config.visual_stride
    if 0 in (config.window, *strides, *config.audio_anchors, *config.visual_anchors):
        raise ValueError("window, strides and anchors must be above 0")


def _defaults_of(preset: str) -> tuple[PaperModelConfig, PaperTrainingConfig]:
    if preset.startswith(PLUGIN_PREFIX):
        return PaperModelConfig(architecture=preset), PaperTrainingConfig()
    return PRESETS[preset]


def _validate_features(config: PaperModelConfig) -> None:
    for modality, kind in config.features.items():
        is_of_other_modality = kind in FEATURE_KINDS and kind not in _BUILT_IN_FEATURES[modality]
        if is_of_other_modality or not _FEATURE_NAME.fullmatch(kind):
            choices = ", ".join(("none", *_BUILT_IN_FEATURES[modality]))
            expected = f"one of {choices}, or a one-word name for your own features"
            raise _invalid_value(modality, kind, expected)
    if config.audio == config.visual:
        raise ValueError("the audio and the visual features need different names")
    if any(config.stride_of(modality) < _MIN_STRIDE_S for modality in config.custom_modalities):
        raise ValueError(f"a stride must be at least {_MIN_STRIDE_S} seconds")


def _check_stride_overrides(config: PaperModelConfig, overrides: Mapping[str, object]) -> None:
    """Require a stride for the user's own features, and refuse one for any others."""
    for modality, built_in in _BUILT_IN_FEATURES.items():
        setting = f"{modality}_stride"
        is_custom = modality in config.custom_modalities
        if is_custom and setting not in overrides:
            raise ValueError(
                f"the built-in {modality} features are {', '.join(built_in)}; if "
                f"{config.features[modality]} is the name of your own, give the seconds between "
                f"their rows, as in --set {setting}=0.5"
            )
        if setting in overrides and not is_custom:
            raise ValueError(f"{setting} is only for your own features, so name them as {modality}")


def _check_override_names(preset: str, overrides: Mapping[str, object]) -> None:
    model, training = _defaults_of(preset)
    unused = _PROPOSER_FIELDS | _BMT_FIELDS if model.is_plugin else _UNUSED_FIELDS[preset]
    allowed = {*vars(model), *vars(training)} - _DERIVED_FIELDS - unused
    unknown = sorted(overrides.keys() - allowed)
    if not unknown:
        return
    message = f"{preset} has no setting called {unknown[0]}"
    similar = get_close_matches(unknown[0], allowed, n=1)
    if similar:
        message += f"; did you mean {similar[0]}?"
    raise ValueError(message)


def _overrides_for(config: ConfigT, overrides: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in overrides.items() if name in vars(config)}


def _parse_value(name: str, value: object, field_type: Any) -> Any:
    """Convert a value to a field's type. A tuple may be given as text with commas."""
    text = str(value).strip().lower()
    if get_origin(field_type) is tuple:
        if isinstance(value, list | tuple):
            items = list(value)
        else:
            items = [item for item in text.split(",") if item]
        item_type = get_args(field_type)[0]
        return tuple(_parse_value(name, item, item_type) for item in items)
    if field_type is str:  # names that users choose keep their case, as their files do
        return text if text in ("none", *FEATURE_KINDS) else str(value).strip()
    if field_type is bool:
        return _parse_choice(name, text, ("true", "false")) == "true"
    if get_origin(field_type) is Literal:
        return _parse_choice(name, text, get_args(field_type))
    return _parse_number(name, text, field_type)


def _parse_choice(name: str, text: str, choices: tuple[str, ...]) -> str:
    if text not in choices:
        raise _invalid_value(name, text, expected=f"one of {', '.join(choices)}")
    return text


def _parse_number(name: str, text: str, number_type: type[int] | type[float]) -> float:
    if number_type is int:
        minimum = 0 if name in _INTEGERS_THAT_MAY_BE_ZERO else 1
        expected = f"a whole number from {minimum}"
    else:
        minimum = 0
        expected = "a number from 0"
    upper_bound = math.inf
    if name in _FRACTIONS:
        upper_bound = 1
        expected += " to under 1"
    try:
        number = number_type(text)
    except ValueError:
        raise _invalid_value(name, text, expected) from None
    if not minimum <= number < upper_bound:  # written so that NaN fails too
        raise _invalid_value(name, text, expected)
    return number


def _invalid_value(name: str, text: str, expected: str) -> ValueError:
    return ValueError(f"{name} must be {expected}, not {text[:_MAX_QUOTED_CHARS]}")
