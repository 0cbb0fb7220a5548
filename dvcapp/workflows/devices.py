"""Ask a model process which devices this machine has, so that a front end needs no torch."""

import time

from dvcapp.core.devices import DeviceError, DeviceList
from dvcapp.core.jobs import Failed, ListDevicesJob
from dvcapp.runner.local import LocalRunner

# A broken driver can hang whatever asks it, but so can a busy machine while it imports torch.
_TIMEOUT_S = 300
_POLL_INTERVAL_S = 0.1


def list_devices() -> DeviceList:
    """Return every device, with its memory and whether it works. Raises `UserError` on failure.

    This starts a process and imports torch there, which takes seconds, so the window must call it
    from a thread. The process ends afterwards, and so keeps no memory on the GPUs that it tried.
    """
    with LocalRunner() as runner:
        return list_devices_with(runner)


def list_devices_with(runner: LocalRunner) -> DeviceList:
    """Ask an idle runner's process. The `peak_bytes` of each device are then those of its jobs."""
    runner.submit(ListDevicesJob())
    deadline = time.monotonic() + _TIMEOUT_S
    devices = None
    while time.monotonic() < deadline:
        reply = runner.poll(_POLL_INTERVAL_S)
        if isinstance(reply, Failed):
            raise reply.error
        if isinstance(reply, DeviceList):
            devices = reply
        elif reply is not None and devices is not None:  # the job's outcome
            return devices
    runner.close()
    remedy = "Try again when the machine is less busy. If the GPU's driver hangs, reboot."
    raise DeviceError("The list of devices", "the model process does not answer", remedy)
