"""`dvcapp doctor`."""

from typer import Exit

from dvcapp.cli.options import PretrainedOption
from dvcapp.cli.printing import print_lines
from dvcapp.workflows.doctor import CHECK_FAILED, run_system_checks


def doctor(pretrained: PretrainedOption = None) -> None:
    """Say what works on this machine, and how to mend the rest. It downloads nothing."""
    failed = False
    for finding in run_system_checks(pretrained):
        print_lines([f"{finding.state:<5}  {finding.topic:<8}  {finding.text}"])
        failed |= finding.state == CHECK_FAILED
    raise Exit(int(failed))
