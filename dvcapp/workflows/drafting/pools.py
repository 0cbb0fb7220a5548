"""Starting the workers that `--workers` and `--ray` ask for."""

import os
import sys
from contextlib import AbstractContextManager

from dvcapp.core.devices import DeviceList
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.jobs import Failed, ListDevicesJob
from dvcapp.runner.local import LocalRunner
from dvcapp.runner.pool import LocalWorker, WorkerPool, worker_environments
from dvcapp.workflows.drafting.node_paths import NodeLocalizer
from dvcapp.workflows.models import ModelSelection


def open_pool(
    model: ModelSelection, count: int | None, ray_address: str | None
) -> AbstractContextManager[WorkerPool]:
    """Return `count` workers on this machine, or on the Ray cluster at an address."""
    if ray_address is not None:
        return _open_ray_pool(model, count, ray_address)
    environments = worker_environments(count or 1, _gpus_to_share(model.runtime.device))
    return WorkerPool([LocalWorker(environment) for environment in environments])


def _gpus_to_share(device: str | None) -> list[int]:
    """Return the indices of the CUDA devices that work, unless the user has named one device."""
    if (device or "auto").lower() not in ("auto", "cuda"):
        return []
    names = []
    with LocalRunner() as runner:
        for reply in runner.replies(ListDevicesJob()):
            if isinstance(reply, Failed):
                raise reply.error
            if isinstance(reply, DeviceList):
                names = [each.name for each in reply.devices if each.works]
    # The only GPU of a machine is plain "cuda", and needs no dealing out.
    return [int(name.removeprefix("cuda:")) for name in names if name.startswith("cuda:")]


def _open_ray_pool(
    model: ModelSelection, count: int | None, address: str
) -> AbstractContextManager[WorkerPool]:
    # Ray reads its variables when it is imported, and passes them to the processes that it starts.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        # Despite its name, this keeps Ray on the loopback address on Linux too.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        from dvcapp.runner.ray_pool import ray_pool
    except ImportError as error:
        remedy = 'Run `pip install ".[ray]"` in dvcapp\'s folder.'
        if getattr(sys, "frozen", False):
            remedy = "The bundle has no Ray, so install dvcapp from source (docs/clusters.md)."
        cause = f"Ray cannot be loaded ({error_summary(error)})"
        raise UserError("--ray", cause, f"{remedy} On one machine, --workers is enough.") from error
    return ray_pool(address, count, model.runtime.device, NodeLocalizer(model))
