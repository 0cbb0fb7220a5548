"""The names of a dataset's splits. Each is kept as written, and compared by what it means."""

from collections.abc import Iterable

_MEANINGS = {"training": "train", "validate": "val", "validation": "val", "testing": "test"}


def meaning(split: str) -> str:
    name = split.strip().lower()
    return _MEANINGS.get(name, name)


def among(split: str, splits: Iterable[str]) -> bool:
    return meaning(split) in map(meaning, splits)


def distinct(splits: Iterable[str]) -> tuple[str, ...]:
    """Return one spelling of each split; the same, in whatever order they come."""
    found = {meaning(split): split.strip() for split in sorted(splits, reverse=True)}
    return tuple(found[name] for name in sorted(found) if name)
