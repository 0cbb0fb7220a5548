"""Find the layers that a user means.

A layer has one name, such as "decoder.24.visual", which is shown and stored everywhere. Wherever a
name is accepted, so is the layer's number, or any other selection of the name's parts.
"""

from collections.abc import Sequence

from dvcapp.core.models.model_info import are_measured_layers


def matching_layers(text: str, names: Sequence[str]) -> list[str]:
    """Return the names that fit a text such as "24", "Layer 24" or "24.visual"."""
    if text in names:
        return [text]
    wanted_parts = text.strip().lower().removeprefix("layer ").split(".")
    return [name for name in names if _has_parts_in_order(name, wanted_parts)]


def axis_labels(names: Sequence[str]) -> list[str]:
    """Label layers where names have no room, by the parts in which the names differ.

    That is usually the number. The labels go into a figure's CSV file, whose hash is in its recipe,
    so they must not change.
    """
    if len(names) < 2:
        return list(names)
    split_names = [name.split(".") for name in names]
    if are_measured_layers(names):  # each layer has one attention, of whichever kind
        return [".".join(parts[1:2] or parts) for parts in split_names]
    common = set(split_names[0]).intersection(*split_names[1:])
    return [".".join(part for part in parts if part not in common) for parts in split_names]


def _has_parts_in_order(name: str, wanted_parts: Sequence[str]) -> bool:
    remaining_parts = iter(name.lower().split("."))
    return all(part in remaining_parts for part in wanted_parts)
