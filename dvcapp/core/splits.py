"""The names of a dataset's splits. Each is kept as written, and compared by what it means."""

from collections.abc import Iterable

_MEANINGS = {"training": "train", "validate": "val", "validation": "val", "testing": "test"}


def canonical_split(split: str) -> str:
    name = split.strip().lower()
    return _MEANINGS.get(name, name)


def contains_split(split: str, splits: Iterable[str]) -> bool:
    return canonical_split(split) in map(canonical_split, splits)


def distinct_splits(splits: Iterable[str]) -> tuple[str, ...]:
    """Return one spelling of each split; the same, in whatever order they come."""
    found = {canonical_split(split): split.strip() for split in sorted(splits, reverse=True)}
    return tuple(found[name] for name in sorted(found) if name)
