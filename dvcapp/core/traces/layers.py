"""Find the layers that a user means.

A layer has one name, such as "decoder.24.visual", which is shown and stored everywhere. Wherever a
name is accepted, so is the layer's number, or any other selection of the name's parts.
"""

from collections.abc import Sequence


def matching_layers(text: str, names: Sequence[str]) -> list[str]:
    """Return the names that fit a text such as "24", "Layer 24" or "24.visual"."""
    if text in names:
        return [text]
    wanted_parts = text.strip().lower().removeprefix("layer ").split(".")
    return [name for name in names if _has_parts_in_order(name, wanted_parts)]


def axis_labels(names: Sequence[str]) -> list[str]:
    """Label layers where names have no room: by number, unless two of them share a number."""
    numbers = [next(filter(str.isdigit, name.split(".")), name) for name in names]
    return numbers if len(set(numbers)) == len(names) else list(names)


def _has_parts_in_order(name: str, wanted_parts: Sequence[str]) -> bool:
    remaining_parts = iter(name.lower().split("."))
    return all(part in remaining_parts for part in wanted_parts)
