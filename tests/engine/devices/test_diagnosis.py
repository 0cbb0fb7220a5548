"""Each kind of machine whose GPU does not work is told why, and what to do about it."""

import sys
from dataclasses import replace

import pytest
import torch
from helpers import draft
from simulated_gpu import NO_KERNEL_IMAGE, OLD_DRIVER

from dvcapp.core.devices import DeviceError
from dvcapp.core.errors import ModelError
from dvcapp.engine import devices
from dvcapp.engine.device_errors import find_device_error
from dvcapp.system import nvidia
from dvcapp.workflows.gpu_check import compare_drafts

CUDA = torch.device("cuda")
NO_DRIVER = RuntimeError("Found no NVIDIA driver on your system. Please check that you have one")
NO_CUDA = AssertionError("Torch not compiled with CUDA enabled")
TOO_OLD = RuntimeError(OLD_DRIVER.text)
NO_KERNELS = RuntimeError(NO_KERNEL_IMAGE.text)
MISMATCH = RuntimeError(
    "Unexpected error from cudaGetDeviceCount(). Did you run some cuda functions before? "
    "Error 803: system has unsupported display driver / cuda driver combination"
)
UPDATE = "Update NVIDIA's driver to version 580 or newer."


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Return a function that gives this machine an nvidia-smi and a torch that fails with CUDA."""

    def set_up(listing, build, error):
        def fail(*_):
            raise error

        if listing:
            if sys.platform == "win32":
                pytest.skip("the stand-in for nvidia-smi is a shell script")
            script = f"#!/bin/sh\necho '{listing}'\n"
            if listing.count(",") == 2:  # an old driver, which knows no compute capabilities
                script = script.replace("\n", '\ncase "$1" in *compute_cap*) exit 2;; esac\n', 1)
            (tmp_path / "nvidia-smi").write_text(script)
            (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch, "__version__", f"2.14.1+{build}")
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: error is NO_KERNELS)
        for name in ("init", "get_device_capability", "get_device_name"):
            monkeypatch.setattr(torch.cuda, name, fail)
        monkeypatch.setattr(
            devices, "run_small_operation", lambda device: device.type == "cpu" or fail()
        )

    nvidia.list_gpus.cache_clear()
    yield set_up
    nvidia.list_gpus.cache_clear()


@pytest.mark.parametrize(
    ("listing", "build", "error", "cause", "needs_driver", "needs_build"),
    [
        ("GTX 1080, 580.65, 8192, 6.1", "cu130", NO_KERNELS, "for GTX 1080", False, "cu126"),
        ("V100, 535.10, 16384, 7.0", "cu130", TOO_OLD, "driver 535 is too old", False, "cu126"),
        ("RTX 3090, 550.54, 24576, 8.6", "cu130", TOO_OLD, "driver 550 is", True, "cu126"),
        ("T4, 470.82, 15360", "cu130", TOO_OLD, "driver 470 is too old", True, "cu126"),
        ("RTX 5090, 570.86, 32607, 12.0", "cu130", TOO_OLD, "driver 570 is", True, None),
        ("RTX 5090, 580.65, 32607, 12.0", "cu126", NO_KERNELS, "is 12.0", False, "cu130"),
        ("RTX 4070, 581.15, 12282, 8.9", "cpu", NO_CUDA, "CPU-only build", False, "cu130"),
        ("GTX 1060, 560.94, [N/A], 6.1", "cpu", NO_CUDA, "cannot use GTX 1060", False, "cu126"),
        ("K80, 470.82, 11441, 3.7", "cu130", TOO_OLD, "driver 470 is too old", False, None),
        ("", "cu130", TOO_OLD, "driver is too old", True, "cu126"),
    ],
)
def test_the_cause_and_the_remedy_fit_the_machine(
    machine, listing, build, error, cause, needs_driver, needs_build
):
    machine(listing, build, error)
    device, [problem] = devices.choose_device_with_reasons(None)
    assert device.type == "cpu"
    assert cause in problem.cause
    assert (UPDATE in problem.remedy) == needs_driver
    assert ("pip install" in problem.remedy) == bool(needs_build)
    if needs_build:
        assert sys.executable in problem.remedy
        assert f"{needs_build} torch==2.14.1+{needs_build} torchvision==" in problem.remedy
    with pytest.raises(DeviceError, match=cause):
        devices.choose_device("cuda")
    with pytest.raises(DeviceError, match=f"models run on CPU: .*{cause}"):
        devices.try_device()


def test_a_driver_that_was_updated_without_a_restart_is_recognised(machine):
    machine("", "cu130", MISMATCH)
    assert devices.list_devices().devices[0].problem.remedy.startswith("Restart the machine")


@pytest.mark.parametrize(("build", "error"), [("cu130", NO_DRIVER), ("cpu", NO_CUDA)])
def test_a_machine_without_a_gpu_has_no_problem(machine, build, error):
    machine("", build, error)
    assert devices.choose_device_with_reasons(None) == (torch.device("cpu"), [])


def test_a_gpu_that_the_user_has_hidden_is_not_mentioned(machine, monkeypatch):
    machine("RTX 3090, 550.54, 24576, 8.6", "cu130", TOO_OLD)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert [device.name for device in devices.list_devices().devices] == ["cpu"]


def test_a_second_gpu_is_used_if_the_first_fails(machine, monkeypatch):
    machine("GTX 1080, 580.65, 8192, 6.1", "cu130", NO_KERNELS)
    fail = devices.run_small_operation
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(devices, "run_small_operation", lambda device: device.index or fail(device))
    device, [problem] = devices.choose_device_with_reasons(None)
    assert (str(device), problem.subject) == ("cuda:1", "Device cuda:0")


def test_a_devices_failure_is_found_behind_an_error_that_blames_the_files():
    blame = ModelError("folder", "the model cannot be loaded", "Download it again.")
    assert find_device_error(blame, CUDA) is None
    blame.__cause__ = RuntimeError("size mismatch for weight")
    assert find_device_error(blame, CUDA) is None
    blame.__cause__ = torch.OutOfMemoryError()
    assert str(find_device_error(blame, CUDA)).startswith("Device cuda: it has run out of memory")


def test_the_gpu_is_not_blamed_when_the_main_memory_runs_out():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**60, dtype=torch.uint8)
    assert find_device_error(raised.value, CUDA).subject == "Device cpu"


@pytest.mark.parametrize(
    ("probability", "shift_s", "state"),
    [(0.52, 0, "ok"), (0.1, 0, "FAILS"), (float("nan"), 0, "FAILS"), (0.5, 2, "FAILS")],
)
def test_devices_agree_by_their_events_and_probabilities_and_not_their_words(
    probability, shift_s, state
):
    on_cpu = draft(0, 4, "A dog runs.", score=0.5)
    forced = replace(on_cpu, trace=replace(on_cpu.trace, probabilities=(probability,) * 3))
    check = compare_drafts([on_cpu], [draft(shift_s, 4, "A dog is running.")], [forced])
    assert check.state == state
    assert "and 0 the same words" in check.text
