"""The papers' recipes, and changing them by name with every value checked."""

import math
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from dvcapp.core.models.config import PaperModelConfig, PaperTrainingConfig, layer_margins

ConfigT = TypeVar("ConfigT", PaperModelConfig, PaperTrainingConfig)

_BMT = PaperModelConfig(
    "bmt", "vggish", "i3d", 128, 1024, heads=4, width=1024, frozen_words=True, text_slots=31
)
_BMT_RECIPE = PaperTrainingConfig(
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
    "bmt": (_BMT, _BMT_RECIPE),
    "bmt-proposer": (
        replace(_BMT, architecture="bmt-proposer"),
        replace(_BMT_RECIPE, epochs=70, batch=16),
    ),
    "vtransformer": (PaperModelConfig("vtransformer"), PaperTrainingConfig()),
    "mart": (PaperModelConfig("mart"), PaperTrainingConfig()),
}

_MEASURED = {"architecture", "threshold", "frozen_words"} | {
    f"{modality}_{what}" for modality in ("audio", "visual") for what in ("width", "stride")
}
_WIDEST = 16_384
_MAY_BE_ZERO = {"max_events", "seed"}
_SHARES = {"dropout", "smoothing", "average", "warm_up"}
_PROPOSING = {"window", "top", "nms", "negative_weight"} | {
    f"{modality}_{what}"
    for modality in ("audio", "visual")
    for what in ("kernels", "anchors", "head_widths", "anchor_count")
}
_CAPTIONING = {"word_width", "text_slots", "beams", "smoothing", "summed", "min_count"}
_BMT_ONLY = {"encoder_attention", "encoder_post_attention"}
_UNUSED = {
    "bmt": _PROPOSING | {"inner", "video_slots", "memory_cells"},
    "bmt-proposer": _CAPTIONING | {"inner", "video_slots", "memory_cells", "max_events"},
    "vtransformer": _PROPOSING | _BMT_ONLY | {"word_width", "memory_cells"},
    "mart": _PROPOSING | _BMT_ONLY | {"inner"},
}


def configure_preset(
    preset: str, changes: Mapping[str, object]
) -> tuple[PaperModelConfig, PaperTrainingConfig]:
    """Return a preset with a user's changes. Raises `ValueError`, saying what is wrong."""
    design, recipe = PRESETS[preset]
    known = (vars(design).keys() | vars(recipe).keys()) - _MEASURED - _UNUSED[preset]
    for name in changes.keys() - known:
        hint = "".join(f"; did you mean {near}?" for near in get_close_matches(name, known, 1))
        raise ValueError(f"{preset} has no setting called {name}{hint}")
    if changes.get("visual") == "coot":  # one row for each event
        design = replace(design, video_slots=3 if preset == "mart" else 1)
    design = apply_overrides(design, {k: v for k, v in changes.items() if k in vars(design)})
    recipe = apply_overrides(recipe, {k: v for k, v in changes.items() if k in vars(recipe)})
    validate_config(design)
    if len(layer_margins(design, recipe)) != design.layers:
        raise ValueError(f"margins needs one value, or one for each of {design.layers} layers")
    return design, recipe


def apply_overrides(record: ConfigT, changes: Mapping[str, object]) -> ConfigT:
    """Apply values that come from JSON, or as text. Raises `ValueError`."""
    kinds = get_type_hints(type(record))
    if unknown := changes.keys() - kinds.keys():
        raise ValueError(f"the setting {min(unknown)} is unknown")
    return replace(record, **{k: _parsed(k, value, kinds[k]) for k, value in changes.items()})


def validate_config(design: PaperModelConfig) -> None:
    """Raise `ValueError` if no network can be built to this design."""
    name, is_bmt = design.architecture, design.architecture.startswith("bmt")
    faults = {
        "audio and visual cannot both be none": not design.features,
        f"{name} reads no sound, so audio must be none": not is_bmt and design.audio != "none",
        "width must be a multiple of heads": design.width % design.heads,
        "layers and beams must be at most 64": max(design.layers, design.beams) > 64,
        f"widths and slots must be at most {_WIDEST:,}": any(
            isinstance(value, int) and value > _WIDEST for value in vars(design).values()
        ),
        "text_slots must be at least 3": design.text_slots < 3,
        "mart needs at least 3 video_slots": name == "mart" and design.video_slots < 3,
        f"a proposer needs rows of one fixed length, which {design.visual} lacks": (
            name == "bmt-proposer" and design.visual in ("coot", "app-mot")
        ),
        "kernels must be odd numbers, and there must be some": not all(
            kernels and all(k % 2 for k in kernels)
            for kernels in (design.audio_kernels, design.visual_kernels)
        ),
        "window, strides and anchors must be above 0": 0
        in (
            design.window,
            design.audio_stride,
            design.visual_stride,
            *design.audio_anchors,
            *design.visual_anchors,
        ),
    }
    for fault in (fault for fault, present in faults.items() if present):
        raise ValueError(fault)


def _parsed(name: str, value: object, kind: Any) -> Any:
    text = str(value).strip().lower()
    if get_origin(kind) is tuple:
        parts = value if isinstance(value, list | tuple) else filter(None, text.split(","))
        return tuple(_parsed(name, part, get_args(kind)[0]) for part in parts)
    if get_origin(kind) is Literal or kind is bool:
        choices = get_args(kind) or ("true", "false")
        if text not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {text[:40]}")
        return text == "true" if kind is bool else text
    least = int(kind is int and name not in _MAY_BE_ZERO)
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if not least <= number < (1 if name in _SHARES else math.inf):
        wanted = f"a {'whole ' * (kind is int)}number from {least}"
        raise ValueError(
            f"{name} must be {wanted}{' to under 1' * (name in _SHARES)}, not {text[:40]}"
        )
    return number
