"""The processes that train together under `torchrun`, or the one that trains alone."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

Item = TypeVar("Item")
_PATIENCE = timedelta(hours=12)  # one may still be extracting features


@dataclass(frozen=True)
class DistributedContext:
    device: torch.device
    rank: int = 0
    world_size: int = 1

    def shard(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.rank :: self.world_size]

    def all_gather(self, mine: Sequence[Item]) -> list[Item]:
        """Return everyone's results for their `shard`, in the order of the items."""
        shares: list[Any] = [mine] * self.world_size
        if self.world_size > 1:
            distributed.all_gather_object(shares, mine)
        return [
            shares[n % self.world_size][n // self.world_size] for n in range(sum(map(len, shares)))
        ]

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Replace a tensor with the sum of everyone's."""
        if self.world_size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def broadcast(self, tensors: Sequence[Tensor], value: Item) -> Item:
        """Overwrite tensors with those of the first process, and return its `value`."""
        values = [value]
        if self.world_size > 1:
            for tensor in tensors:
                distributed.broadcast(tensor, 0)
            distributed.broadcast_object_list(values, 0)
        return values[0]


@contextmanager
def process_group(device: torch.device) -> Iterator[DistributedContext]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield DistributedContext(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield DistributedContext(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
