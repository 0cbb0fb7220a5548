"""What NVIDIA's driver says about its GPUs, and which build of torch can use them.

The driver's own program, nvidia-smi, is asked, because it also sees the GPUs that torch cannot.
packaging/install.py imports this module before anything is installed, so it may use only the
standard library.
"""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

# Compute capabilities and driver versions, from torch's release table and CUDA's release notes.
CUDA_13_MIN_DRIVER = 580
_CUDA_12_MIN_DRIVER = 525
CUDA_13_MIN_CAPABILITY = 7.5  # Turing: the GTX 16xx, the RTX 20xx and the T4
_CUDA_12_MIN_CAPABILITY = 5.0
_CUDA_12_MAX_CAPABILITY = 9.0
CUDA_12_BUILD = "cu126"
CUDA_13_BUILD = "cu130"

_TIMEOUT_S = 10
_BYTES_PER_MIB = 1024 * 1024


@dataclass(frozen=True)
class NvidiaGpu:
    """A GPU as its driver reports it. What the driver leaves out is None."""

    name: str
    driver: int | None = None  # the major version, such as 580
    total_bytes: int | None = None
    capability: float | None = None  # the compute capability, such as 6.1


@cache
def list_gpus() -> tuple[NvidiaGpu, ...]:
    """Return the GPUs that nvidia-smi lists. There are none if it is missing or fails."""
    fields = "name,driver_version,memory.total"
    # Old drivers refuse the whole query if it asks for the compute capability.
    lines = _query(f"{fields},compute_cap") or _query(fields)
    return tuple(_parse_gpu(line) for line in lines if line.count(",") >= 2)


def suitable_build(gpu: NvidiaGpu, default_build: str = CUDA_13_BUILD) -> str | None:
    """Return the build of torch for a GPU, or None if the GPU is too old for any.

    The driver may need an update even so. `default_build` is returned if nothing that is known of
    the GPU decides.
    """
    if gpu.capability is not None:
        if gpu.capability < _CUDA_12_MIN_CAPABILITY:
            return None
        if gpu.capability < CUDA_13_MIN_CAPABILITY:
            return CUDA_12_BUILD
        if _needs_cuda_13(gpu):
            return CUDA_13_BUILD
    if gpu.driver is not None and gpu.driver < CUDA_13_MIN_DRIVER:
        return CUDA_12_BUILD
    return default_build


def installation_remedy(gpu: NvidiaGpu, versions: dict[str, str], default_build: str) -> str:
    """Return the steps that give torch a driver and a build with which it can use a GPU.

    `versions` has the installed versions of torch and its companions, by package. `default_build`
    is recommended if nothing that is known of the GPU decides.
    """
    build = suitable_build(gpu, default_build)
    if build is None:
        return "No current build of torch supports so old a GPU. Give --device cpu."
    min_driver = CUDA_13_MIN_DRIVER if _needs_cuda_13(gpu) else _CUDA_12_MIN_DRIVER

    steps = []
    if gpu.driver is not None and gpu.driver < min_driver:
        steps.append(f"Update NVIDIA's driver to version {CUDA_13_MIN_DRIVER} or newer.")
    if not versions["torch"].endswith(f"+{build}"):
        steps.append(_reinstall_step(build, versions))
    return " ".join(steps) or "Update dvcapp, which brings a newer torch."


def _needs_cuda_13(gpu: NvidiaGpu) -> bool:
    return gpu.capability is not None and gpu.capability > _CUDA_12_MAX_CAPABILITY


def _reinstall_step(build: str, versions: dict[str, str]) -> str:
    if getattr(sys, "frozen", False):
        return f"Install dvcapp with pip, beside the {build} build of torch; see docs/install.md."
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    packages = " ".join(
        f"{package}=={version.partition('+')[0]}+{build}" for package, version in versions.items()
    )
    return (
        f"To install a build of torch that suits this machine, run `{python} -m pip install uv` "
        f"and then `{python} -m uv pip install --torch-backend {build} {packages}`."
    )


def _query(fields: str) -> list[str]:
    program = shutil.which("nvidia-smi")
    if program is None:
        return []
    command = [program, f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        result = subprocess.run(
            command, capture_output=True, errors="replace", timeout=_TIMEOUT_S, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return result.stdout.splitlines()


def _parse_gpu(line: str) -> NvidiaGpu:
    name, driver, memory, *rest = (field.strip() for field in line.split(","))
    driver_major = _number(driver.partition(".")[0])
    memory_mib = _number(memory)
    return NvidiaGpu(
        name=name,
        driver=None if driver_major is None else int(driver_major),
        total_bytes=None if memory_mib is None else int(memory_mib * _BYTES_PER_MIB),
        capability=_number(rest[0]) if rest else None,
    )


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:  # nvidia-smi writes "[N/A]" for what it does not know
        return None
