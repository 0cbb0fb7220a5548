"""The part of `dvcapp train` that learns from corrections."""

from pathlib import Path

from typer import Exit

from dvcapp.cli.printing import emit_lines, emit_table, say, warn
from dvcapp.cli.terminal import shown_replies
from dvcapp.core.jobs import LearnJob
from dvcapp.core.models.finetune_report import Lesson
from dvcapp.store.project import Project
from dvcapp.workflows import model_history
from dvcapp.workflows.models import Model
from dvcapp.workflows.training import datasets
from dvcapp.workflows.training.finetune import from_corrections


def from_project(
    path: Path, annotator: str | None, model: Model, output: Path | None, seed: int, *, own: bool
) -> None:
    """With `own`, the model that the project has taken up is tuned in place of `model`."""
    with Project(path) as project:
        model = model_history.own_model(project, model) if own else model
        name = datasets.reviewer(project, annotator, warn)
        run(job := from_corrections(project, name, model, output, seed))
        if output is None:
            model_history.take_up(project, job.output)
            say("The project now drafts with it. `dvcapp analyze` replaces untouched drafts.")


def run(job: LearnJob) -> None:
    """Print the comparison, and exit with 1 unless the new model is better."""
    [lesson] = [reply for reply in shown_replies(job) if isinstance(reply, Lesson)]
    for part in lesson.report():
        if isinstance(part, str):
            emit_lines([part])
        else:
            emit_lines([""])
            emit_table(part)
    if not lesson.better:
        raise Exit(1)
    say(f"Wrote {job.output}.")


def go_back(path: Path, usual: Model) -> None:
    with Project(path) as project:
        model_history.go_back(project)
        say(f"The project now drafts with {model_history.own_model(project, usual).name}.")
