"""Choose, try and describe the devices on which the networks run."""

import os
import warnings
from contextlib import suppress

import torch

from dvcapp.core.devices import CPU, DeviceError, DeviceInfo, DeviceList
from dvcapp.core.text import format_gigabytes
from dvcapp.engine.device_errors import explain_failure, is_driver_problem
from dvcapp.system import memory, nvidia

_TRIAL_SIZE = 8
# A missing backend raises an `AssertionError` or an `ImportError`.
_TORCH_ERRORS = (RuntimeError, AssertionError, ImportError, torch.cuda.DeferredCudaCallError)


def is_automatic(name: str | None) -> bool:
    """Return whether a value of `--device` leaves the choice to dvcapp."""
    return name is None or name.lower() == "auto"


def choose_device(name: str | None) -> torch.device:
    """Return the named device, or for None or "auto" the first that works of CUDA, MPS and CPU.

    A named device that does not work raises `DeviceError`. It is never swapped for another.
    """
    device, _ = choose_device_with_reasons(name)
    return device


def choose_device_with_reasons(name: str | None) -> tuple[torch.device, list[DeviceError]]:
    """Choose as `choose_device` does, and also return why any GPUs were passed over."""
    if name is not None and not is_automatic(name):
        return _named_device(name), []
    gpus = visible_gpus()
    problems = [] if gpus else [gpu.problem for gpu in _unreachable_gpus() if gpu.problem]
    for device in gpus:
        problem = _find_problem(device)
        if problem is None:
            return device, problems
        problems.append(problem)
    return torch.device(CPU), problems


def visible_gpus() -> list[torch.device]:
    """Return the GPUs that torch offers, in order of preference. They may still not work."""
    if torch.cuda.is_available():
        count = torch.cuda.device_count()
        if count <= 1:
            return [torch.device("cuda")]
        # Under torchrun, each process begins with its own GPU, and so leaves the others alone.
        first = int(os.environ.get("LOCAL_RANK", "0"))
        return [torch.device("cuda", (first + offset) % count) for offset in range(count)]
    if torch.backends.mps.is_available():
        return [torch.device("mps")]
    return []


def list_devices() -> DeviceList:
    """Try every device, and return each with its memory or with the reason why it fails."""
    gpus = [_gpu_info(device) for device in visible_gpus()] or _unreachable_gpus()
    total_bytes, free_bytes = memory.total_and_available_bytes()
    cpu = DeviceInfo(CPU, "CPU", total_bytes, free_bytes, memory.peak_resident_bytes())
    return DeviceList((*gpus, cpu))


def describe_device(device: torch.device) -> str:
    """Return the device's name for the user, such as "CPU" or "CUDA (NVIDIA A100)"."""
    if device.type == "cuda":
        with suppress(*_TORCH_ERRORS):
            return f"CUDA ({torch.cuda.get_device_name(device)})"
    return device.type.upper()


def supports_bfloat16(device: torch.device) -> bool:
    """Return whether a device is a GPU that computes in bfloat16 natively."""
    if device.type != "cuda":
        return False
    with torch.cuda.device(device):  # torch answers for the current GPU, and they may differ
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def run_small_operation(device: torch.device) -> None:
    """Multiply two small tensors. Without kernels or a driver, a GPU fails here already."""
    matrix = torch.ones(_TRIAL_SIZE, _TRIAL_SIZE, device=device)
    (matrix @ matrix).sum().item()  # waits for the device, which reports its errors only then


def release_cached_memory(device: torch.device) -> None:
    """Give back the memory that torch's allocator holds on a GPU and no tensor uses."""
    with suppress(*_TORCH_ERRORS):  # a GPU that has failed fails here too
        if device.type == "cuda":
            torch.cuda.empty_cache()
        elif device.type == "mps":
            torch.mps.empty_cache()


def try_device() -> str:
    """Describe the default device for `dvcapp doctor`. Raises `DeviceError` if a GPU fails."""
    listed = list_devices()
    default = listed.default
    for device in listed.devices:
        if device.problem is not None:
            problem = device.problem
            cause = f"{device.name} is not used, so models run on {default.label}: {problem.cause}"
            raise DeviceError(problem.subject, cause, problem.remedy)
    if default.is_gpu:
        size = f", {format_gigabytes(default.total_bytes)}" if default.total_bytes else ""
        return f"{default.label}{size}, with torch {torch.__version__}"
    run_small_operation(torch.device(CPU))
    reason = "it finds no GPU" if torch.version.cuda else "this build has no CUDA"
    return f"CPU, with torch {torch.__version__}; {reason}. For a GPU, see docs/install.md"


def _named_device(name: str) -> torch.device:
    try:
        device = torch.device(name.lower())
    except RuntimeError as error:
        remedy = "Give cuda, cuda:N, mps or cpu, or leave out --device."
        raise DeviceError(f"Device {name}", "there is no such device", remedy) from error
    problem = _find_problem(device)
    if problem is not None:
        raise problem
    return device


def _find_problem(device: torch.device) -> DeviceError | None:
    try:
        run_small_operation(device)
    except _TORCH_ERRORS as error:
        return explain_failure(error, device)
    return None


def _gpu_info(device: torch.device) -> DeviceInfo:
    problem = _find_problem(device)
    total_bytes = free_bytes = peak_bytes = None
    with suppress(*_TORCH_ERRORS):
        if device.type == "cuda":
            total_bytes = torch.cuda.get_device_properties(device).total_memory
            peak_bytes = torch.cuda.max_memory_reserved(device)
            free_bytes, _ = torch.cuda.mem_get_info(device)
        elif device.type == "mps":
            total_bytes = torch.mps.recommended_max_memory()
            peak_bytes = torch.mps.driver_allocated_memory()  # its allocator keeps what is freed
            free_bytes = max(total_bytes - peak_bytes, 0)
    label = describe_device(device)
    return DeviceInfo(str(device), label, total_bytes, free_bytes, peak_bytes, problem)


def _unreachable_gpus() -> list[DeviceInfo]:
    """Return the NVIDIA GPUs of a machine on which torch offers none, each with the reason.

    Torch passes over an old driver with a mere warning, and a CPU-only build does not look at all.
    """
    if os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
        return []  # the user has hidden them
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.cuda.init()
    except _TORCH_ERRORS as error:
        gpus = nvidia.list_gpus()
        if not gpus and is_driver_problem(error):
            gpus = (nvidia.NvidiaGpu("NVIDIA GPU"),)
        return [
            DeviceInfo(
                name=f"cuda:{index}",
                label=f"CUDA ({gpu.name})",
                total_bytes=gpu.total_bytes,
                problem=explain_failure(error, torch.device("cuda", index)),
            )
            for index, gpu in enumerate(gpus)
        ]
    return []
