"""The `gpu` fixture gives the machine a simulated GPU, which can be made to fail as real ones do.

The device is called "sim", and it is what dvcapp chooses when no device is named.

    replies = gpu.run(job)                       # a `Worker`'s replies, and then its outcome
    result = gpu.call(function, *arguments)      # any function at the top of a test module
    dvcapp("analyze", clip, "-p", project)       # model processes have the device too

    gpu.fail(Fault(NO_KERNEL_IMAGE))             # from now on, in all three
    gpu.fail(Fault(MPS_OUT_OF_MEMORY, operator="convolution", when=BatchAbove(2)))
"""

import multiprocessing
import os
import runpy
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module

import pytest

from dvcapp.core.annotation.records import Draft
from dvcapp.core.jobs import Notice, RunStarted
from dvcapp.runner import local


@dataclass(frozen=True)
class TorchError:
    """An error as torch raises it on real hardware."""

    class_name: str
    text: str


NO_KERNEL_IMAGE = TorchError(
    "AcceleratorError", "CUDA error: no kernel image is available for execution on the device"
)
OLD_DRIVER = TorchError(
    "RuntimeError",
    "The NVIDIA driver on your system is too old (found version 12020). Please update your GPU "
    "driver by downloading and installing a new version",
)
CUDA_OUT_OF_MEMORY = TorchError(
    "OutOfMemoryError", "CUDA out of memory. Tried to allocate 20.00 MiB."
)
CUBLAS_OUT_OF_MEMORY = TorchError(
    "RuntimeError", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"
)
MPS_OUT_OF_MEMORY = TorchError(
    "RuntimeError",
    "MPS backend out of memory (MPS allocated: 5.56 GB, other allocations: 1.10 GB, max allowed: "
    "6.80 GB). Tried to allocate 768.00 MB on private pool.",
)
MPS_BUFFER_TOO_LARGE = TorchError("RuntimeError", "Invalid buffer size: 19.38 GiB")


@dataclass(frozen=True)
class Fault:
    """An error that the device raises. By default, every operator raises it."""

    error: TorchError
    operator: str = ""  # a part of the operator's name, such as "addmm" or "backward"
    when: Callable | None = None  # a test of the operator's tensors, which must be picklable
    after: int = 0  # this many of the matching calls succeed first
    times: int | None = None  # how often it is raised; by default, for ever


@dataclass(frozen=True)
class BatchAbove:
    """A `Fault.when` for operators whose first tensor has more than `size` rows."""

    size: int

    def __call__(self, tensors):
        return bool(tensors) and tensors[0].dim() > 1 and len(tensors[0]) > self.size


@dataclass(frozen=True)
class ElementsAbove:
    """A `Fault.when` for operators that are given a tensor of more than `count` elements."""

    count: int

    def __call__(self, tensors):
        return any(tensor.numel() > self.count for tensor in tensors)


class SimulatedGpu:
    """Runs code in processes that have the simulated device."""

    def __init__(self, executor, monkeypatch):
        self._executor = executor
        self._monkeypatch = monkeypatch
        self.fail()

    def fail(self, *faults):
        """Replace the faults. Their counts start afresh in each call and each model process."""
        self._faults = faults
        self._monkeypatch.setattr(local, "_child_main", partial(_model_process, faults))

    def call(self, function, *arguments):
        """Return what a function returns. All calls share one process, and so import torch once."""
        place = function.__code__.co_filename, function.__name__
        future = self._executor.submit(_call, place, arguments, self._faults, dict(os.environ))
        return future.result()

    def run(self, *jobs):
        """Run jobs in a new `Worker`, and return their replies with each job's outcome."""
        return self.call(run_jobs, jobs)


def devices_in(replies):
    return [reply.device for reply in replies if isinstance(reply, RunStarted)]


def drafts_in(replies):
    return [reply for reply in replies if isinstance(reply, Draft)]


def notices_in(replies):
    """Return the texts of the notices, one on each line."""
    return "\n".join(reply.text for reply in replies if isinstance(reply, Notice))


@pytest.fixture(scope="session")
def gpu_process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.fixture
def gpu(gpu_process, monkeypatch):
    return SimulatedGpu(gpu_process, monkeypatch)


# Everything below runs in the processes that have the device.


def _set_faults(faults):
    import_module("simulated_gpu.device").set_faults(faults)


def _model_process(faults, *arguments):
    _set_faults(faults)
    local._child_main(*arguments)


@cache
def _globals_of(file):
    """Load a test module by its file, because pytest's names for them cannot be imported."""
    return globals() if file == __file__ else runpy.run_path(file)


def _call(place, arguments, faults, environment):
    os.environ.clear()
    os.environ.update(environment)
    _set_faults(())
    file, name = place
    function = _globals_of(file)[name]
    _set_faults(faults)
    return function(*arguments)


def run_jobs(jobs):
    from dvcapp.engine.worker import Worker

    worker = Worker()
    replies = []
    for job in jobs:
        replies.append(worker.run(job, replies.append, lambda: False))
    return replies
