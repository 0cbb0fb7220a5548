"""The checks of `dvcapp doctor --gpu`, which drafts the sample video on a GPU and on the CPU."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import fmean

from dvcapp.core.annotation.records import Draft
from dvcapp.core.devices import CPU, DeviceError, DeviceInfo, DeviceList
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import AnalyzeJob, Failed, Job, Reply, RuntimeConfig, TrialJob
from dvcapp.core.text import format_gigabytes, pluralize
from dvcapp.core.time import SECOND_US, Span, to_seconds
from dvcapp.core.traces.trials import Trial
from dvcapp.media.probe import probe
from dvcapp.runner.local import LocalRunner
from dvcapp.system import paths
from dvcapp.workflows.devices import list_devices, list_devices_with
from dvcapp.workflows.doctor import CHECK_FAILED, CHECK_NOTE, CHECK_OK, SystemCheck
from dvcapp.workflows.models import ModelSelection

_WARM_UP_SPAN = Span(0, SECOND_US)
_SAME_EVENT_IOU = 0.9
# The devices round differently, so their words may differ. They agree if they give the tokens of
# the same captions nearly the same probabilities. docs/gpu.md has the measurements.
_MAX_PROBABILITY_DIFFERENCE = 0.08


@dataclass(frozen=True)
class _Measurement:
    """What drafting the sample gave on one device."""

    device: DeviceInfo  # as it was afterwards
    seconds: float
    drafts: list[Draft]
    forced: list[Draft]  # the CPU's captions, as this device scores them


def run_gpu_checks(
    model_name: str, runtime: RuntimeConfig, show: Callable[[Reply], None]
) -> Iterator[SystemCheck]:
    """Yield each device's speed and memory, and then whether their drafts agree.

    The GPU is the one that `runtime` names, or else the default one. A model that is missing is
    downloaded. `show` receives the replies of the model processes, for their progress.
    """
    model = ModelSelection.from_names([model_name], runtime)
    gpu = _find_gpu(list_devices(), runtime.device)
    if gpu is None:
        yield SystemCheck(CHECK_NOTE, "GPU", "none was found, so only the CPU is tried")
    elif gpu.problem is not None:
        yield SystemCheck(CHECK_FAILED, "GPU", str(gpu.problem))

    on_cpu = _measure(model, CPU, reference=[], show=show)
    yield SystemCheck(CHECK_OK, "CPU", _describe(model, on_cpu))
    if gpu is None or not gpu.works:
        return
    try:
        on_gpu = _measure(model, gpu.name, reference=on_cpu.drafts, show=show)
    except UserError as error:
        yield SystemCheck(CHECK_FAILED, "GPU", str(error))
        return
    speed = f"{on_cpu.seconds / on_gpu.seconds:.1f}× the CPU's speed"
    yield SystemCheck(CHECK_OK, "GPU", f"{gpu.label}: {_describe(model, on_gpu)}; {speed}")
    yield compare_drafts(on_cpu.drafts, on_gpu.drafts, on_gpu.forced)


def compare_drafts(
    on_cpu: Sequence[Draft], on_gpu: Sequence[Draft], forced: Sequence[Draft]
) -> SystemCheck:
    """Say whether two devices agree. `forced` holds the CPU's captions as the GPU scores them."""
    pairs = [(a, b) for a in on_cpu for b in on_gpu if a.span.iou(b.span) >= _SAME_EVENT_IOU]
    same_count = sum(first.text == second.text for first, second in pairs)
    difference = fmean(
        abs(first - second)
        for original, again in zip(on_cpu, forced, strict=True)
        for first, second in zip(
            original.trace.probabilities, again.trace.probabilities, strict=True
        )
    )
    facts = (
        f"{len(pairs)} of {pluralize(len(on_cpu), 'event')} have the same times and {same_count} "
        f"the same words; token probabilities differ by {difference:.3f} on average"
    )
    # The comparison is false for NaN too.
    if difference <= _MAX_PROBABILITY_DIFFERENCE and len(pairs) >= len(on_cpu) / 2:
        return SystemCheck(CHECK_OK, "Drafts", f"the GPU and the CPU agree: {facts}")
    remedy = "Update the GPU's driver and torch, and use --device cpu until they agree."
    return SystemCheck(CHECK_FAILED, "Drafts", f"the GPU and the CPU disagree: {facts}. {remedy}")


def _find_gpu(listed: DeviceList, name: str | None) -> DeviceInfo | None:
    """Return the named GPU, or the default one, or one that fails, or None if there is no GPU."""
    gpus = [device for device in listed.devices if device.is_gpu]
    if name is None or name.lower() == "auto":
        return listed.default if listed.default.is_gpu else next(iter(gpus), None)
    for gpu in gpus:
        if gpu.name.removesuffix(":0") == name.lower().removesuffix(":0"):
            return gpu
    choices = ", ".join(gpu.name for gpu in gpus)
    remedy = f"Choose among {choices}." if gpus else "Leave out --device."
    raise DeviceError(f"Device {name}", "this machine has no such GPU", remedy)


def _measure(
    model: ModelSelection, device: str, reference: Sequence[Draft], show: Callable[[Reply], None]
) -> _Measurement:
    """Draft the sample in a new process, and time that without the loading of the model."""
    job = AnalyzeJob(paths.sample_video(), model.captioner, replace(model.runtime, device=device))
    with _empty_cache_folder(), LocalRunner() as runner:
        _drafts_of(replace(job, spans=(_WARM_UP_SPAN,)), runner, show)
        started = time.perf_counter()
        drafts = _drafts_of(job, runner, show)
        seconds = time.perf_counter() - started
        [info] = [each for each in list_devices_with(runner).devices if each.name == device]
        forced = []
        for draft in reference:
            trial = Trial((draft.span,), text=draft.text, tokens=draft.trace.tokens)
            forced += _drafts_of(TrialJob(job.source, job.model, job.runtime, trial), runner, show)
    return _Measurement(info, seconds, drafts, forced)


def _drafts_of(job: Job, runner: LocalRunner, show: Callable[[Reply], None]) -> list[Draft]:
    drafts = []
    for reply in runner.replies(job):
        if isinstance(reply, Failed):
            raise reply.error
        if isinstance(reply, Draft):
            drafts.append(reply)
        show(reply)
    return drafts


@contextmanager
def _empty_cache_folder() -> Iterator[None]:
    """Give new processes an empty cache, since cached features would spare them most work."""
    previous = os.environ.get("DVCAPP_CACHE")
    folder = os.environ["DVCAPP_CACHE"] = tempfile.mkdtemp(prefix="dvcapp-")
    try:
        yield
    finally:
        if previous is None:
            del os.environ["DVCAPP_CACHE"]
        else:
            os.environ["DVCAPP_CACHE"] = previous
    # After an error the folder stays, because the message may name the log in it.
    shutil.rmtree(folder, ignore_errors=True)


def _describe(model: ModelSelection, measurement: _Measurement) -> str:
    duration_s = to_seconds(probe(paths.sample_video()).duration_us)
    text = f"{model.name} drafts the sample's {duration_s:.0f} s in {measurement.seconds:.1f} s"
    device = measurement.device
    if device.peak_bytes is not None and device.total_bytes is not None:
        used, total = format_gigabytes(device.peak_bytes), format_gigabytes(device.total_bytes)
        text += f", with {used} of {total} of memory"
    return text
