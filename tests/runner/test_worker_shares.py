"""How GPUs and cores are dealt out to workers. The devices here are only numbers."""

import pytest

from dvcapp.core.devices import DeviceError, DeviceInfo, DeviceList
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Finished, RuntimeConfig
from dvcapp.runner import pool
from dvcapp.runner.local import LocalRunner
from dvcapp.runner.ray_resources import NodeResources, WorkerResources, divide_cluster
from dvcapp.workflows.drafting import pools
from dvcapp.workflows.models import ModelSelection


@pytest.mark.parametrize(
    ("device", "visible", "expected"),
    [
        (None, None, ["0", "2", "0"]),
        ("cuda", "4, 5, GPU-a1", ["4", "GPU-a1", "4"]),
        ("cuda:2", None, [None] * 3),
        ("cpu", None, [None] * 3),
    ],
)
def test_local_workers_take_the_working_gpus_in_turn(device, visible, expected, monkeypatch):
    broken = DeviceError("Device cuda:1", "it is broken", "Mend it.")
    gpus = [DeviceInfo(f"cuda:{n}", "GPU", problem=broken if n == 1 else None) for n in range(3)]
    replies = [DeviceList((*gpus, DeviceInfo("cpu", "CPU"))), Finished()]
    monkeypatch.setattr(LocalRunner, "replies", lambda runner, job: replies)
    monkeypatch.setattr(pool, "_usable_core_count", lambda: 8)
    monkeypatch.setattr(pools, "LocalWorker", dict)
    monkeypatch.setattr(pools, "WorkerPool", list)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    model = ModelSelection.from_names(["fast"], RuntimeConfig(device))
    environments = pools.open_pool(model, 3, None)
    assert [each.get("CUDA_VISIBLE_DEVICES") for each in environments] == expected
    assert [each["OMP_NUM_THREADS"] for each in environments] == ["2"] * 3


GPU_CLUSTER = [NodeResources(4, 0), NodeResources(64, 8), NodeResources(24, 4)]
CPU_CLUSTER = [NodeResources(0, 0), NodeResources(8, 0), NodeResources(12, 0)]


@pytest.mark.parametrize(
    ("nodes", "count", "device", "expected"),
    [
        (GPU_CLUSTER, None, None, (12, 6, 1)),
        (GPU_CLUSTER, 2, "cuda", (2, 6, 1)),
        (GPU_CLUSTER, 36, None, (36, 2, 0.3333)),
        (GPU_CLUSTER, 4, "cpu", (4, 21, 0)),
        (CPU_CLUSTER, None, None, (2, 8, 0)),
        (CPU_CLUSTER, 5, None, (5, 4, 0)),
        (CPU_CLUSTER, 30, None, (30, 0.5, 0)),
    ],
)
def test_all_workers_fit_on_a_cluster(nodes, count, device, expected):
    assert divide_cluster(nodes, count, device) == WorkerResources(*expected)


@pytest.mark.parametrize(
    ("nodes", "device", "message"),
    [
        (GPU_CLUSTER, "cuda:1", "Ray chooses"),
        (CPU_CLUSTER, "cuda", "none of its nodes has a GPU"),
        (CPU_CLUSTER[:1], None, "no node with a CPU"),
    ],
)
def test_what_a_cluster_cannot_give_is_explained(nodes, device, message):
    with pytest.raises(UserError, match=message):
        divide_cluster(nodes, None, device)
