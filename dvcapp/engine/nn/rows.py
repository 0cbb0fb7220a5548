"""Join several batches into one tensor of rows, so that a layer reads its weights once for all."""

from collections.abc import Sequence

import torch
from torch import Tensor


class RowLayout:
    """Says where each of several batches, [batch, positions, ...], lies in one joined tensor.

    That tensor is [1, rows, ...], with rows of zeros at its end if it would have fewer than
    `min_rows`. A single batch that needs none of those stays as it is.
    """

    def __init__(self, batches: Sequence[Tensor], min_rows: int = 0) -> None:
        self._shapes = [batch.shape[:2] for batch in batches]
        self._row_counts = [shape.numel() for shape in self._shapes]
        self._padding = max(0, min_rows - sum(self._row_counts))
        self._is_single = len(batches) == 1 and self._padding == 0

    def join(self, batches: Sequence[Tensor]) -> Tensor:
        if self._is_single:
            return batches[0]
        rows = [batch.flatten(0, 1) for batch in batches]
        if self._padding:
            rows.append(rows[0].new_zeros(self._padding, *rows[0].shape[1:]))
        return torch.cat(rows)[None]

    def split(self, joined: Tensor) -> list[Tensor]:
        if self._is_single:
            return [joined]
        *parts, _ = joined[0].split_with_sizes([*self._row_counts, self._padding])
        return [
            part.view(*shape, *joined.shape[2:])
            for part, shape in zip(parts, self._shapes, strict=True)
        ]
