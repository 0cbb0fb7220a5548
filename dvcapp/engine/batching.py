"""Run work in batches that shrink when the device runs out of memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import torch

from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.device_errors import is_out_of_memory, out_of_memory_error
from dvcapp.engine.devices import release_cached_memory

_Input = TypeVar("_Input")
_Output = TypeVar("_Output")


class AdaptiveBatcher:
    """Splits items into batches, halving the batch size after each out-of-memory error.

    The smaller size is kept for later calls. `item_name` is a plural noun for the user's notice.
    """

    def __init__(
        self, item_name: str, device: torch.device, cpu_batch_size: int, gpu_batch_size: int
    ) -> None:
        self._item_name = item_name
        self._device = device
        self.batch_size = cpu_batch_size if device.type == "cpu" else gpu_batch_size

    def run(
        self,
        process_batch: Callable[[Sequence[_Input]], Iterable[_Output]],
        items: Iterable[_Input],
        reporter: ProgressReporter,
        *,
        first_batch_size: int | None = None,
    ) -> Iterator[_Output]:
        """Yield the results of each batch, in order.

        With `first_batch_size`, batches start that small and double, so that the first result
        comes quickly. Raises `DeviceError` if even a single item does not fit in memory.
        """
        remaining = iter(items)
        pending: list[_Input] = []  # taken from `remaining`, and not yet processed
        target_size = first_batch_size or self.batch_size
        while True:
            size = min(target_size, self.batch_size)
            pending.extend(islice(remaining, max(0, size - len(pending))))
            batch = pending[:size]
            if not batch:
                return
            results = unless_out_of_memory(process_batch, batch)
            if results is None:
                self._shrink(len(batch), reporter)
                continue
            del pending[:size]
            target_size = 2 * size
            yield from results

    def _shrink(self, failed_size: int, reporter: ProgressReporter) -> None:
        release_cached_memory(self._device)
        if failed_size == 1:
            raise out_of_memory_error(self._device)
        self.batch_size = failed_size // 2
        reporter.notice(
            "The device ran out of memory, so dvcapp is going on with "
            f"{self._item_name} in batches of {self.batch_size}."
        )


def unless_out_of_memory(
    process_batch: Callable[[Sequence[_Input]], Iterable[_Output]], batch: Sequence[_Input]
) -> list[_Output] | None:
    """Return a batch's results, or None if memory ran out. Its tensors are freed by then."""
    try:
        return list(process_batch(batch))
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    return None
