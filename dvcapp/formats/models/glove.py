"""Read GloVe's text files, which have a word and then its vector on each line."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.errors import UserError, error_summary

_MAX_LINE_LENGTH = 1_000_000  # characters
_REMEDY = "Name an unzipped GloVe text file, such as glove.840B.300d.txt."


def read_glove(path: Path, words: Collection[str], width: int) -> dict[str, NDArray[np.float32]]:
    """Return the vectors of those `words` that the file has, each with `width` values.

    The file is streamed, so the other vectors never take up memory.
    """
    vectors: dict[str, NDArray[np.float32]] = {}
    wanted = set(words)
    line_number = 0
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            while line := file.readline(_MAX_LINE_LENGTH):
                line_number += 1
                if len(line) == _MAX_LINE_LENGTH:
                    raise ValueError(f"it has {_MAX_LINE_LENGTH:,} characters or more")
                parts = line.split(maxsplit=1)
                if not parts or parts[0] not in wanted or parts[0] in vectors:
                    continue
                word, *numbers = line.split()
                if len(numbers) > width and vectors:
                    continue  # a few entries contain spaces, such as "at name@domain.com"
                vectors[word] = _parse_vector(numbers)
                if len(numbers) != width:
                    raise UserError(
                        path,
                        f"line {line_number} has {len(numbers)} numbers, and word_width is {width}",
                        "Use another file, or set word_width to match.",
                    )
    except OSError as error:
        raise UserError(path, f"it cannot be read ({error_summary(error)})", _REMEDY) from error
    except ValueError as error:
        cause = f"line {line_number} is damaged ({error_summary(error)})"
        raise UserError(path, cause, _REMEDY) from error
    if not vectors:
        raise UserError(path, "it has none of the captions' words", _REMEDY)
    return vectors


def _parse_vector(numbers: list[str]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        vector = np.array(numbers, np.float32)
    if not np.isfinite(vector).all():
        raise ValueError("a value is not finite")
    return vector
