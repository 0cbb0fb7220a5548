"""The names of a dataset's splits, which are stored as written and compared in canonical form."""

from collections.abc import Iterable

STANDARD_SPLITS = "train", "val", "test"
_SYNONYMS = {"training": "train", "validate": "val", "validation": "val", "testing": "test"}


def canonical_split(split: str) -> str:
    """Return the form in which split names are compared, such as "val" for "Validation"."""
    name = split.strip().lower()
    return _SYNONYMS.get(name, name)


def contains_split(split: str, splits: Iterable[str]) -> bool:
    """Return whether `split` is among `splits`, in any spelling."""
    return canonical_split(split) in map(canonical_split, splits)


def distinct_splits(splits: Iterable[str]) -> tuple[str, ...]:
    """Return one spelling of each split. The result does not depend on the order of `splits`."""
    spellings = {canonical_split(split): split.strip() for split in sorted(splits, reverse=True)}
    return tuple(spellings[name] for name in sorted(spellings) if name)
