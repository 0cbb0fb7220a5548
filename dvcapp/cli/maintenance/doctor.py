"""The `dvcapp doctor` command, which checks the installation."""

from collections.abc import Iterable
from typing import Annotated

from typer import BadParameter, Exit, Option

from dvcapp.cli.options import PretrainedOption, check_choice
from dvcapp.cli.printing import print_lines
from dvcapp.cli.terminal import ProgressDisplay
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.system.paths import BUILT_IN_MODELS, DEFAULT_MODEL
from dvcapp.workflows.doctor import CHECK_FAILED, SystemCheck, run_system_checks


def doctor(
    pretrained: PretrainedOption = None,
    gpu: Annotated[
        bool,
        Option(
            "--gpu",
            help="Also draft the sample video on the GPU and on the CPU, and print their speed, "
            "their memory and whether they agree.",
        ),
    ] = False,
    model: Annotated[
        str | None,
        Option(
            help=f"With --gpu, the built-in model to draft with. The default is {DEFAULT_MODEL}."
        ),
    ] = None,
    device: Annotated[
        str | None, Option(help="With --gpu, the GPU to try, such as cuda:1.")
    ] = None,
) -> None:
    """Check what works on this machine, and explain how to fix what does not.

    Nothing is downloaded, except the model for --gpu. The exit status is 1 if a check fails.
    """
    check_choice(BUILT_IN_MODELS, model, "--model")
    if not gpu and (model or device):
        raise BadParameter("--model and --device need --gpu")
    states = _print_checks(run_system_checks(pretrained))
    if gpu:
        # This imports PyAV, and the checks above must be able to report that it is broken.
        from dvcapp.workflows.gpu_check import run_gpu_checks

        runtime = RuntimeConfig(device=device, pretrained_dir=pretrained)
        with ProgressDisplay() as display:
            states |= _print_checks(run_gpu_checks(model or DEFAULT_MODEL, runtime, display.show))
    if CHECK_FAILED in states:
        raise Exit(1)


def _print_checks(checks: Iterable[SystemCheck]) -> set[str]:
    """Print each check as it arrives, and return the states that occurred."""
    states = set()
    for check in checks:
        print_lines([f"{check.state:<5}  {check.topic:<8}  {check.text}"])
        states.add(check.state)
    return states
