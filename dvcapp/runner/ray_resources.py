"""How many workers a Ray cluster gets, and how many CPUs and GPUs each of them reserves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dvcapp.core.devices import CPU
from dvcapp.core.errors import UserError

_STEPS_PER_UNIT = 10_000  # Ray counts resources in ten-thousandths
_SUBJECT = "The Ray cluster"


@dataclass(frozen=True)
class NodeResources:
    """What one node has declared to Ray."""

    cpus: float
    gpus: float


@dataclass(frozen=True)
class WorkerResources:
    """The number of workers, and what each of them reserves."""

    count: int
    cpus: float
    gpus: float


def divide_cluster(
    nodes: Sequence[NodeResources], count: int | None, device: str | None
) -> WorkerResources:
    """Return the largest equal shares with which all the workers fit on the nodes.

    Without `count`, there is a worker for each GPU or, if none are used, for each node. `device`
    is the value of `--device`.
    """
    device = (device or "auto").lower()
    if device not in ("auto", "cuda", CPU):
        remedy = "Give cuda or cpu, or leave out --device."
        raise UserError(f"Device {device}", "on a cluster, Ray chooses each worker's GPU", remedy)
    usable = [node for node in nodes if node.cpus >= 1]
    if not usable:
        raise UserError(_SUBJECT, "it has no node with a CPU", "Add one with `ray start`.")
    with_gpus = [node for node in usable if node.gpus >= 1]
    if device == "cuda" and not with_gpus:
        remedy = "Check them with `ray status`, or give --device cpu."
        raise UserError(_SUBJECT, "none of its nodes has a GPU", remedy)

    if device == CPU or not with_gpus:
        count = count or len(usable)
        cpu_counts = [int(node.cpus) for node in usable]
        return WorkerResources(count, _largest_share(cpu_counts, count), gpus=0)
    gpu_count = sum(int(node.gpus) for node in with_gpus)
    count = count or gpu_count
    workers_per_gpu = math.ceil(count / gpu_count)
    cpus = min(node.cpus / (node.gpus * workers_per_gpu) for node in with_gpus)
    return WorkerResources(count, _round_down(cpus), _round_down(1 / workers_per_gpu))


def _largest_share(cpu_counts: Sequence[int], worker_count: int) -> float:
    for share in range(max(cpu_counts), 0, -1):
        if sum(cpus // share for cpus in cpu_counts) >= worker_count:
            return share
    return _round_down(1 / math.ceil(worker_count / sum(cpu_counts)))


def _round_down(amount: float) -> float:
    """Return what Ray can reserve of an amount: a whole number, or a fraction of one."""
    if amount >= 1:
        return math.floor(amount)
    return math.floor(amount * _STEPS_PER_UNIT) / _STEPS_PER_UNIT
