"""Batches that shrink when the device runs out of memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import torch

from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.devices import out_of_memory_error

Item = TypeVar("Item")
Result = TypeVar("Result")


class AdaptiveBatcher:
    """Remembers the size that fitted."""

    def __init__(self, things: str, device: torch.device, on_cpu: int, on_gpu: int) -> None:
        self._things = things
        self._device = device
        self.batch_size = on_cpu if device.type == "cpu" else on_gpu

    def run(
        self,
        work: Callable[[Sequence[Item]], Iterable[Result]],
        items: Iterable[Item],
        reporter: ProgressReporter,
        *,
        first_batch_size: int | None = None,
    ) -> Iterator[Result]:
        """Yield a result for each item. Batches double from `first_batch_size`, for a quick first result."""
        source, wanted = iter(items), first_batch_size or self.batch_size
        waiting: list[Item] = []
        while True:
            size = min(wanted, self.batch_size)
            waiting += islice(source, max(0, size - len(waiting)))
            if not (batch := waiting[:size]):
                return
            try:
                results = list(work(batch))
            except torch.OutOfMemoryError:
                self._shrink(len(batch), reporter)
                continue
            del waiting[:size]
            wanted = 2 * size
            yield from results

    def _shrink(self, failed: int, reporter: ProgressReporter) -> None:
        if failed == 1:
            raise out_of_memory_error(self._device)
        self.batch_size = failed // 2
        reporter.notice(
            f"Out of memory: going on with {self._things} in batches of {self.batch_size}."
        )
