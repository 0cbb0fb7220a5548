"""`dvcapp doctor`."""

from typer import Exit

from dvcapp.cli.options import Pretrained
from dvcapp.cli.printing import emit_lines
from dvcapp.workflows.doctor import FAILS, diagnose


def doctor(pretrained: Pretrained = None) -> None:
    """Say what works on this machine, and how to mend the rest. It downloads nothing."""
    failed = False
    for finding in diagnose(pretrained):
        emit_lines([f"{finding.state:<5}  {finding.topic:<8}  {finding.text}"])
        failed |= finding.state == FAILS
    raise Exit(int(failed))
