"""Choosing where the networks run."""

import torch

from dvcapp.core.errors import ModelError, error_summary


def choose_device(wanted: str | None) -> torch.device:
    """Return the wanted device, or else the best of CUDA, MPS and the CPU."""
    if wanted is None or wanted.lower() == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        device = torch.device(wanted.lower())
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(
            f"Device {wanted}",
            f"it cannot be used on this machine ({error_summary(error).partition('. ')[0]})",
            "Leave out --device, or give cpu.",
        ) from error
    return device


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    return device.type.upper()


def out_of_memory_error(device: torch.device) -> ModelError:
    remedy = "Close other programs that use it, choose the model fast, or use the CPU."
    return ModelError(f"Device {device}", "it has run out of memory", remedy)


def try_device() -> str:
    device = choose_device(None)
    torch.ones(8, 8, device=device).matmul(torch.ones(8, device=device)).sum().item()
    text = f"{describe_device(device)}, with torch {torch.__version__}"
    if device.type != "cpu":
        return text
    why = "it finds no GPU" if torch.version.cuda else "this build has no CUDA"
    return f"{text}; {why}. For a GPU, see docs/install.md"
