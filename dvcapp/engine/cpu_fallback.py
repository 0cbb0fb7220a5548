"""Go on with the CPU, after saying so, when the GPU that dvcapp chose by itself fails."""

import gc
import logging
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from dvcapp.core.devices import CPU, DeviceError
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Job
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.device_errors import find_device_error
from dvcapp.engine.devices import (
    choose_device_with_reasons,
    describe_device,
    is_automatic,
    release_cached_memory,
)


class CpuFallback:
    """Runs jobs on their device, and explains the device's failures.

    A device that the user has named is never swapped for another. `unload_models` must drop every
    model that is kept between jobs.
    """

    def __init__(self, unload_models: Callable[[], None]) -> None:
        self._unload_models = unload_models
        self._announced: set[str] = set()
        # The models that the GPU has failed, which would otherwise fail again for every video.
        self._models_on_cpu: set[object] = set()

    def run(
        self,
        job: Job,
        run_job: Callable[[Job], None],
        reporter: ProgressReporter,
        has_results: Callable[[], bool],
    ) -> None:
        """Call `run_job` and, if the GPU fails, call it again with the job moved to the CPU.

        A job that `has_results` is not repeated, because they would be doubled.
        """
        runtime = getattr(job, "runtime", None)
        if runtime is None:
            run_job(job)
            return
        model = getattr(job, "model", None)
        if is_automatic(runtime.device) and model in self._models_on_cpu:
            job = _on_cpu(job)
            runtime = replace(runtime, device=CPU)
        device, problems = choose_device_with_reasons(runtime.device)
        self._announce(problems, device, reporter)

        failure = _try_job(job, run_job, device)
        if failure is None:
            return
        self._unload_models()
        gc.collect()
        release_cached_memory(device)
        # Under torchrun, the other processes would wait for this one on their GPUs.
        is_distributed = os.environ.get("WORLD_SIZE", "1") != "1"
        has_cpu_failed = failure.subject == f"Device {CPU}"
        if (
            has_cpu_failed
            or device.type == CPU
            or not is_automatic(runtime.device)
            or is_distributed
        ):
            raise failure
        if model is not None:
            self._models_on_cpu.add(model)
        reporter.notice(_fallback_notice(failure, torch.device(CPU)))
        if has_results():
            cause = f"{describe_device(device)} failed partway through it"
            raise UserError(job.source, cause, "Its drafts so far are kept. Try it again.")
        self.run(_on_cpu(job), run_job, reporter, has_results)

    def _announce(
        self, problems: list[DeviceError], device: torch.device, reporter: ProgressReporter
    ) -> None:
        """Tell the user of each GPU's problem once, and not for every video or for its twins."""
        for problem in problems:
            if problem.cause not in self._announced:
                self._announced.add(problem.cause)
                reporter.notice(_fallback_notice(problem, device))


def _try_job(job: Job, run_job: Callable[[Job], None], device: torch.device) -> DeviceError | None:
    """Run a job, and return the device's failure if there is one. Other errors are raised."""
    try:
        run_job(job)
    except Exception as error:
        failure = find_device_error(error, device)
        if failure is None:
            raise
        logging.getLogger(__name__).info("%s failed", device, exc_info=True)
        # A new error, because the traceback of the old one keeps the job's tensors alive.
        return DeviceError(failure.subject, failure.cause, failure.remedy)
    return None


def _on_cpu(job: Any) -> Job:
    moved: Job = replace(job, runtime=replace(job.runtime, device=CPU))
    return moved


def _fallback_notice(problem: DeviceError, device: torch.device) -> str:
    other = "the CPU, which is slower" if device.type == CPU else f"{device}"
    return (
        f"{problem.subject}: {problem.cause}, so dvcapp is going on with {other}. {problem.remedy}"
    )
