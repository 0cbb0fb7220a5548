"""Collective operations for training under `torchrun`. In a single process they do nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

_T = TypeVar("_T")
# The timeout is long because one process may wait while another still extracts features.
_TIMEOUT = timedelta(hours=12)


@dataclass(frozen=True)
class DistributedContext:
    """This process's device and rank among the processes that train together."""

    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_main_process(self) -> bool:
        """Whether this is rank 0, the only process that writes files."""
        return self.rank == 0

    def shard(self, items: Sequence[_T]) -> Sequence[_T]:
        """Return this process's share of the items, which are dealt out in turn."""
        return items[self.rank :: self.world_size]

    def all_gather(self, results: Sequence[_T]) -> list[_T]:
        """Collect each process's results for its `shard`, in the order of the original items."""
        if self.world_size == 1:
            return list(results)
        shards: list[Any] = [None] * self.world_size
        distributed.all_gather_object(shards, results)
        item_count = sum(len(shard) for shard in shards)
        return [
            shards[index % self.world_size][index // self.world_size] for index in range(item_count)
        ]

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Replace a tensor, in place, with its sum over all processes, and return it."""
        if self.world_size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def broadcast(self, tensors: Sequence[Tensor], value: _T) -> _T:
        """Overwrite `tensors` with those of rank 0, and return rank 0's `value`."""
        if self.world_size == 1:
            return value
        for tensor in tensors:
            distributed.broadcast(tensor, src=0)
        values = [value]
        distributed.broadcast_object_list(values, src=0)
        return values[0]


@contextmanager
def process_group(device: torch.device) -> Iterator[DistributedContext]:
    """Join the process group that `torchrun` describes in the environment, if there is one.

    On CUDA, each process then uses the GPU of its local rank in place of `device`.
    """
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield DistributedContext(device)
        return
    backend = "gloo"
    if device.type == "cuda":
        backend = "nccl"
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    distributed.init_process_group(backend, timeout=_TIMEOUT)
    try:
        yield DistributedContext(
            device, rank=distributed.get_rank(), world_size=distributed.get_world_size()
        )
    finally:
        distributed.destroy_process_group()
