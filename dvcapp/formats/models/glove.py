"""GloVe's text files: on each line a word, and then its numbers."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.errors import UserError, error_summary

_LONGEST_LINE = 1_000_000
_REMEDY = "Name an unzipped GloVe text file, such as glove.840B.300d.txt."


def read_glove(path: Path, words: Collection[str], width: int) -> dict[str, NDArray[np.float32]]:
    """Return the vectors of those `words` that the file has. The rest is not kept in memory."""
    vectors: dict[str, NDArray[np.float32]] = {}
    wanted, number = set(words), 0
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                if len(line) == _LONGEST_LINE:
                    raise ValueError(f"it has {_LONGEST_LINE:,} characters or more")
                word, *rest = line.split(maxsplit=1) or [""]
                if word not in wanted or word in vectors:
                    continue
                numbers = "".join(rest).split()
                if len(numbers) > width and vectors:  # a few words hold spaces, like "at name@x"
                    continue
                with np.errstate(over="ignore"):
                    vector = vectors[word] = np.array(numbers, np.float32)
                if not np.isfinite(vector).all():
                    raise ValueError("a value is not finite")
                if len(numbers) != width:
                    cause = f"line {number} has {len(numbers)} numbers, and word_width is {width}"
                    raise UserError(path, cause, "Use another file, or set word_width to match.")
    except OSError as error:
        raise UserError(path, f"it cannot be read ({error_summary(error)})", _REMEDY) from error
    except ValueError as error:
        raise UserError(
            path, f"line {number} is damaged ({error_summary(error)})", _REMEDY
        ) from error
    if not vectors:
        raise UserError(path, "it has none of the captions' words", _REMEDY)
    return vectors
