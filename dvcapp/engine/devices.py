"""Choose and describe the device on which the networks run."""

import torch

from dvcapp.core.errors import ModelError, error_summary


def choose_device(name: str | None) -> torch.device:
    """Return the named device, or for None or "auto" the first that exists of CUDA, MPS and CPU.

    A named device that does not work raises `ModelError`. It is never swapped for another.
    """
    if name is None or name.lower() == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        if torch.backends.mps.is_available():
            return torch.device("mps")
        return torch.device("cpu")
    try:
        device = torch.device(name.lower())
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        first_sentence = error_summary(error).partition(". ")[0]
        raise ModelError(
            f"Device {name}",
            f"it cannot be used on this machine ({first_sentence})",
            "Leave out --device, or give --device cpu.",
        ) from error
    return device


def describe_device(device: torch.device) -> str:
    """Return the device's name for the user, such as "CPU" or "CUDA (NVIDIA A100)"."""
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    return device.type.upper()


def out_of_memory_error(device: torch.device) -> ModelError:
    remedy = 'Close other programs that use it, choose the model "fast", or use the CPU.'
    return ModelError(f"Device {device}", "it has run out of memory", remedy)


def try_device() -> str:
    """Multiply two small tensors on the default device, and describe it for `dvcapp doctor`."""
    device = choose_device(None)
    product = torch.ones(8, 8, device=device) @ torch.ones(8, device=device)
    product.sum().item()  # waits for the device, so that a broken driver fails here
    description = f"{describe_device(device)}, with torch {torch.__version__}"
    if device.type != "cpu":
        return description
    reason = "it finds no GPU" if torch.version.cuda else "this build has no CUDA"
    return f"{description}; {reason}. For a GPU, see docs/install.md"
