"""The part of `dvcapp train` that learns from corrections."""

from pathlib import Path

from typer import Exit

from dvcapp.cli.printing import print_lines, print_status, print_table, print_warning
from dvcapp.cli.terminal import job_replies
from dvcapp.core.jobs import FinetuneJob
from dvcapp.core.models.finetune_report import FinetuneReport
from dvcapp.store.project import Project
from dvcapp.workflows import model_history
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.training import datasets
from dvcapp.workflows.training.finetune import finetune_job_from_project


def from_project(
    path: Path,
    annotator: str | None,
    model: ModelSelection,
    output: Path | None,
    seed: int,
    *,
    own: bool,
) -> None:
    """With `own`, the model that the project has taken up is tuned in place of `model`."""
    with Project(path) as project:
        model = model_history.active_model(project, model) if own else model
        name = datasets.choose_annotator(project, annotator, print_warning)
        run(job := finetune_job_from_project(project, name, model, output, seed))
        if output is None:
            model_history.activate_model(project, job.output)
            print_status(
                "The project now drafts with it. `dvcapp analyze` replaces untouched drafts."
            )


def run(job: FinetuneJob) -> None:
    """Print the comparison, and exit with 1 unless the new model is better."""
    [lesson] = [reply for reply in job_replies(job) if isinstance(reply, FinetuneReport)]
    for part in lesson.to_blocks():
        if isinstance(part, str):
            print_lines([part])
        else:
            print_lines([""])
            print_table(part)
    if not lesson.improved:
        raise Exit(1)
    print_status(f"Wrote {job.output}.")


def go_back(path: Path, usual: ModelSelection) -> None:
    with Project(path) as project:
        model_history.roll_back_model(project)
        print_status(
            f"The project now drafts with {model_history.active_model(project, usual).name}."
        )
