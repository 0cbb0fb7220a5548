"""Batches that shrink when the device runs out of memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import torch

from dvcapp.core.progress import Reporter
from dvcapp.engine.devices import out_of_memory

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher:
    """Remembers the size that fitted."""

    def __init__(self, things: str, device: torch.device, on_cpu: int, on_gpu: int) -> None:
        self._things = things
        self._device = device
        self.size = on_cpu if device.type == "cpu" else on_gpu

    def run(
        self,
        work: Callable[[Sequence[Item]], Iterable[Result]],
        items: Iterable[Item],
        reporter: Reporter,
        *,
        first: int | None = None,
    ) -> Iterator[Result]:
        """Yield a result for each item. Batches double from `first`, for a quick first result."""
        source, wanted = iter(items), first or self.size
        waiting: list[Item] = []
        while True:
            size = min(wanted, self.size)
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

    def _shrink(self, failed: int, reporter: Reporter) -> None:
        if failed == 1:
            raise out_of_memory(self._device)
        self.size = failed // 2
        reporter.notice(f"Out of memory: going on with {self._things} in batches of {self.size}.")
