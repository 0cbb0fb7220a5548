"""The `dvcapp doctor` command, which checks the installation."""

from typer import Exit

from dvcapp.cli.options import PretrainedOption
from dvcapp.cli.printing import print_lines
from dvcapp.workflows.doctor import CHECK_FAILED, run_system_checks


def doctor(pretrained: PretrainedOption = None) -> None:
    """Check what works on this machine, and explain how to fix what does not.

    Nothing is downloaded. The exit status is 1 if a check fails.
    """
    any_failed = False
    for check in run_system_checks(pretrained):
        print_lines([f"{check.state:<5}  {check.topic:<8}  {check.text}"])
        if check.state == CHECK_FAILED:
            any_failed = True
    if any_failed:
        raise Exit(1)
