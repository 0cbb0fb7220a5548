"""The front ends learn of the devices through the model process."""

import pytest
import torch
from simulated_gpu import NO_KERNEL_IMAGE, Fault

from dvcapp.core.jobs import Finished, ListDevicesJob
from dvcapp.workflows.devices import list_devices


def add_across_devices():
    torch.ones(2, device="sim") + torch.ones(2)


def test_the_simulated_device_keeps_a_gpus_rules(gpu):
    with pytest.raises(RuntimeError, match="same device"):
        gpu.call(add_across_devices)


def test_a_gpu_that_works_is_the_default(gpu):
    listed, outcome = gpu.run(ListDevicesJob())
    assert outcome == Finished()
    assert [(each.name, each.works) for each in listed.devices] == [("sim:0", True), ("cpu", True)]
    assert listed.default.label == "SIM"


def test_a_gpu_that_fails_is_listed_with_its_problem(gpu):
    gpu.fail(Fault(NO_KERNEL_IMAGE))
    listed = list_devices()
    broken, cpu = listed.devices
    assert "no kernel image" in broken.problem.cause
    assert listed.default is cpu
    assert 0 < cpu.free_bytes <= cpu.total_bytes
    assert 10**8 < cpu.peak_bytes < cpu.total_bytes
