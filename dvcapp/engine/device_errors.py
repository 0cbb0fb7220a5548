"""Recognise the errors of a device among torch's, and explain them to the user.

Only CUDA's allocator has an exception class of its own. MPS, the CPU, cuBLAS and cuDNN raise a
plain `RuntimeError`, so they are told by their texts.
"""

import re
from contextlib import suppress
from dataclasses import replace
from importlib import metadata

import torch

from dvcapp.core.devices import DeviceError
from dvcapp.core.errors import error_summary
from dvcapp.system import nvidia

_OUT_OF_MEMORY = re.compile(
    r"out of memory"  # CUDA, HIP and MPS
    r"|Invalid buffer size"  # MPS, for one tensor that is larger than Metal allows
    r"|_STATUS_ALLOC_FAILED|ALLOCATION_FAILED"  # cuBLAS and cuDNN
)
_OUT_OF_MAIN_MEMORY = re.compile(r"DefaultCPUAllocator|bad_alloc")
_NO_KERNELS = re.compile(r"no kernel image|invalid device function|_STATUS_ARCH_MISMATCH")
_OLD_DRIVER = re.compile(r"driver on your system is too old|driver version is insufficient")
_MISMATCHED_DRIVER = re.compile(r"unsupported display driver|forward compatibility was attempted")
_NO_CUDA_BUILD = re.compile(r"not compiled with CUDA")
_OTHER_FAILURE = re.compile(
    r"CUDA (driver |unknown )?error|cuDNN error|HIP error|CUBLAS_STATUS_|CUDNN_STATUS_"
    r"|cudaGetDeviceCount|for the MPS device|MPS backend"
)
_ALL_FAILURES = (_NO_KERNELS, _OLD_DRIVER, _MISMATCHED_DRIVER, _OTHER_FAILURE)


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error means that a device, of any kind, has run out of memory."""
    if isinstance(error, torch.OutOfMemoryError) or _is_out_of_main_memory(error):
        return True
    return isinstance(error, RuntimeError) and bool(_OUT_OF_MEMORY.search(str(error)))


def is_device_failure(error: BaseException) -> bool:
    """Return whether an error is the device's fault, and not that of the model or its input."""
    if is_out_of_memory(error) or isinstance(error, torch.AcceleratorError):
        return True
    return isinstance(error, RuntimeError) and any(
        pattern.search(str(error)) for pattern in _ALL_FAILURES
    )


def find_device_error(error: BaseException, device: torch.device) -> DeviceError | None:
    """Return the device's failure that lies behind an error, or None if there is none.

    The chain of causes is followed, because a loader may have blamed the model's files for it.
    """
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, DeviceError):
            return cause
        if is_device_failure(cause):
            return explain_failure(cause, device)
        cause = cause.__cause__
    return None


def out_of_memory_error(device: torch.device) -> DeviceError:
    if device.type == "cpu":
        remedy = 'Close other programs, or choose a smaller model, such as "fast".'
    else:
        remedy = (
            'Close other programs that use it, choose a smaller model, such as "fast", '
            "or use the CPU with --device cpu."
        )
    return DeviceError(f"Device {device}", "it has run out of memory", remedy)


def explain_failure(error: BaseException, device: torch.device) -> DeviceError:
    """Return the cause and the remedy of an error that was raised by using a device."""
    if _is_out_of_main_memory(error):
        return out_of_memory_error(torch.device("cpu"))
    if is_out_of_memory(error):
        return out_of_memory_error(device)
    text = str(error)
    gpu = _nvidia_gpu(device)
    if _NO_KERNELS.search(text) and not torch.version.hip:
        cause = f"torch {torch.__version__} has no kernels for {gpu.name}"
        if gpu.capability is not None:
            cause += f", whose compute capability is {gpu.capability}"
        cause += ' ("no kernel image is available")'
        has_cuda_13 = (torch.version.cuda or "").startswith("13.")
        other_build = nvidia.CUDA_12_BUILD if has_cuda_13 else nvidia.CUDA_13_BUILD
        remedy = nvidia.installation_remedy(gpu, _torch_versions(), other_build)
    elif _OLD_DRIVER.search(text):
        driver = "NVIDIA's driver" if gpu.driver is None else f"NVIDIA's driver {gpu.driver}"
        cause = f"{driver} is too old for torch {torch.__version__}"
        remedy = _old_driver_remedy(gpu)
    elif _MISMATCHED_DRIVER.search(text):
        cause = "the parts of NVIDIA's driver do not match each other, or are too old for torch"
        remedy = (
            "Restart the machine if the driver has just been updated. Otherwise update it to "
            f"version {nvidia.CUDA_13_MIN_DRIVER} or newer."
        )
    elif _NO_CUDA_BUILD.search(text) and nvidia.list_gpus():
        cause = f"torch {torch.__version__} is a CPU-only build, so it cannot use {gpu.name}"
        remedy = nvidia.installation_remedy(gpu, _torch_versions(), nvidia.CUDA_13_BUILD)
    else:
        first_sentence = error_summary(error).partition(". ")[0]
        cause = f"it cannot be used on this machine ({first_sentence})"
        remedy = "Run `dvcapp doctor` to see which devices work, or give --device cpu."
    return DeviceError(f"Device {device}", cause, remedy)


def is_driver_problem(error: BaseException) -> bool:
    """Return whether an error shows that NVIDIA's driver is installed, and is of no use."""
    return bool(_OLD_DRIVER.search(str(error)) or _MISMATCHED_DRIVER.search(str(error)))


def _is_out_of_main_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError):
        return True
    return isinstance(error, RuntimeError) and bool(_OUT_OF_MAIN_MEMORY.search(str(error)))


def _old_driver_remedy(gpu: nvidia.NvidiaGpu) -> str:
    update = f"Update NVIDIA's driver to version {nvidia.CUDA_13_MIN_DRIVER} or newer."
    versions = _torch_versions()
    if versions["torch"].endswith(nvidia.CUDA_12_BUILD):
        return update
    remedy = nvidia.installation_remedy(gpu, versions, nvidia.CUDA_12_BUILD)
    if update in remedy or nvidia.CUDA_12_BUILD not in remedy:
        return remedy
    if gpu.capability is not None and gpu.capability < nvidia.CUDA_13_MIN_CAPABILITY:
        return remedy  # a newer driver would not help, since this build has no kernels for the GPU
    return f"{update} Or keep the driver, and change torch. {remedy}"


def _nvidia_gpu(device: torch.device) -> nvidia.NvidiaGpu:
    """Return what is known about a device, from the driver and, if it can tell, from torch."""
    listed = nvidia.list_gpus()
    index = device.index or 0
    gpu = listed[index] if index < len(listed) else nvidia.NvidiaGpu("this GPU")
    if device.type == "cuda":
        # Torch's answer is the better one, because the two may number the GPUs differently.
        with suppress(RuntimeError, AssertionError):
            major, minor = torch.cuda.get_device_capability(device)
            name = torch.cuda.get_device_name(device)
            gpu = replace(gpu, name=name, capability=float(f"{major}.{minor}"))
    return gpu


def _torch_versions() -> dict[str, str]:
    """Return the versions of torch and of torchvision, which must come from the same build."""
    versions = {"torch": str(torch.__version__)}
    with suppress(metadata.PackageNotFoundError):
        versions["torchvision"] = metadata.version("torchvision")
    return versions
