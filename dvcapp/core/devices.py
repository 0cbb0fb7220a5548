"""What the model process reports about the devices that a model can run on."""

from dataclasses import dataclass

from dvcapp.core.errors import ModelError

CPU = "cpu"


class DeviceError(ModelError):
    """A device does not work, or has run out of memory. The model's files are not at fault."""


@dataclass(frozen=True)
class DeviceInfo:
    """One device of this machine. Sizes are in bytes, and None where they cannot be measured."""

    name: str  # as `--device` and `RuntimeConfig.device` take it: "cuda:0", "mps" or "cpu"
    label: str  # for the user, such as "CUDA (NVIDIA A100)"
    total_bytes: int | None = None
    free_bytes: int | None = None
    peak_bytes: int | None = None  # the most that the reporting process has used on it
    problem: DeviceError | None = None  # why it cannot be used, and how to mend that

    @property
    def works(self) -> bool:
        return self.problem is None

    @property
    def is_gpu(self) -> bool:
        return self.name != CPU


@dataclass(frozen=True)
class DeviceList:
    """Every GPU of this machine, whether it works or not, and then the CPU."""

    devices: tuple[DeviceInfo, ...]

    @property
    def default(self) -> DeviceInfo:
        """The device that models run on unless the user names another: the first that works."""
        return next(device for device in self.devices if device.works)
