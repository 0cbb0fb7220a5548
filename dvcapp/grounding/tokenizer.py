"""Turn sentences into the padded token ids that SigLIP 2 was trained on."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from dvcapp.core.annotation.records import normalize_whitespace

MAX_TOKENS = 64


class SiglipTokenizer:
    """The model's SentencePiece tokenizer. It loads in 0.1 s, and its tokenizer.json in 1.7 s."""

    def __init__(self, folder: Path) -> None:
        """Raises `OSError` or `RuntimeError` if the folder's tokenizer.model cannot be read."""
        self._processor = SentencePieceProcessor()
        self._processor.LoadFromSerializedProto((folder / "tokenizer.model").read_bytes())

    def __call__(self, text: str) -> NDArray[np.int64]:
        """Return [parts, `MAX_TOKENS`]. Only a text that is too long for the model has several."""
        # Without the full stop, a project's caption style makes no difference to the scores.
        plain = normalize_whitespace(text).lower().removesuffix(".")
        tokens = self._processor.EncodeAsIds(plain.encode(errors="replace"))
        part_count = max(1, math.ceil(len(tokens) / (MAX_TOKENS - 1)))
        rows = np.full((part_count, MAX_TOKENS), self._processor.pad_id(), np.int64)
        for row, part in zip(rows, np.array_split(tokens, part_count), strict=True):
            row[: len(part)] = part
            row[len(part)] = self._processor.eos_id()
        return rows
