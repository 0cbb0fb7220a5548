"""Gradient accumulation, with which training goes on when a batch does not fit in memory."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.batching import unless_out_of_memory
from dvcapp.engine.device_errors import out_of_memory_error
from dvcapp.engine.devices import release_cached_memory

_Example = TypeVar("_Example")
_Result = TypeVar("_Result")


class GradientAccumulator:
    """Splits training batches into micro-batches, halving them after each out-of-memory error.

    The optimiser still takes one step for each whole batch, so the recipe does not change. A batch
    is not split until memory has run out, and the smaller size is then kept.
    """

    def __init__(self, device: torch.device, reporter: ProgressReporter) -> None:
        self._device = device
        self._reporter = reporter
        self._micro_batch_size: int | None = None

    def split(self, batch: Sequence[_Example]) -> list[Sequence[_Example]]:
        """Return a batch's micro-batches, at their present size."""
        size = self._micro_batch_size or len(batch)
        return [batch[first : first + size] for first in range(0, len(batch), size)]

    def run(
        self,
        process: Callable[[Sequence[_Example]], _Result],
        batch: Sequence[_Example],
        zero_grad: Callable[[], object] | None = None,
    ) -> list[_Result]:
        """Call `zero_grad`, and then `process` on each micro-batch, and return its results.

        `process` backpropagates the micro-batch's share of the batch's loss. If memory runs out,
        the whole batch begins again, because a failed backward pass leaves some gradients behind.
        Raises `DeviceError` if even a single example does not fit.
        """
        while True:
            if zero_grad is not None:
                zero_grad()
            micro_batches = self.split(batch)
            results = unless_out_of_memory(lambda parts: map(process, parts), micro_batches)
            if results is not None:
                return results
            self._shrink(len(micro_batches[0]))

    def _shrink(self, failed_size: int) -> None:
        release_cached_memory(self._device)
        if failed_size == 1:
            raise out_of_memory_error(self._device)
        self._micro_batch_size = math.ceil(failed_size / 2)
        self._reporter.notice(
            "The device ran out of memory, so training is going on in micro-batches of "
            f"{self._micro_batch_size}. Their gradients add up to those of the whole batch."
        )
