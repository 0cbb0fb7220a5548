"""The part of `dvcapp train` that fine-tunes a model on corrections."""

from pathlib import Path

from typer import Exit

from dvcapp.cli.printing import print_lines, print_status, print_table, print_warning
from dvcapp.cli.terminal import job_replies
from dvcapp.core.jobs import FinetuneHfJob, FinetuneJob
from dvcapp.core.models.finetune_report import FinetuneReport
from dvcapp.store.project import Project
from dvcapp.workflows import model_history
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.training import datasets
from dvcapp.workflows.training.finetune import finetune_job_from_project


def finetune_on_project(
    path: Path,
    annotator: str | None,
    model: ModelSelection,
    output: Path | None,
    seed: int,
    *,
    prefer_active_model: bool,
) -> None:
    """Fine-tune a model on a project's reviewed events.

    With `prefer_active_model`, training starts from the project's own fine-tuned model, if it has
    one, instead of `model`. Without `output`, the result becomes the project's active model.
    """
    with Project(path) as project:
        if prefer_active_model:
            model = model_history.active_model(project, model)
        annotator = datasets.choose_annotator(project, annotator, print_warning)
        job = finetune_job_from_project(project, annotator, model, output, seed)
        run_finetune_job(job)
        if output is None:
            model_history.activate_model(project, job.output)
            print_status(
                "The project now drafts with the fine-tuned model. "
                "Run `dvcapp analyze` to replace the drafts that nobody has reviewed."
            )


def run_finetune_job(job: FinetuneJob | FinetuneHfJob) -> None:
    """Run the job and print its report. Exit with status 1 unless the new model is better."""
    [report] = [reply for reply in job_replies(job) if isinstance(reply, FinetuneReport)]
    for block in report.to_blocks():
        if isinstance(block, str):
            print_lines([block])
        else:
            print_lines([""])
            print_table(block)
    if not report.improved:
        raise Exit(1)
    print_status(f"Wrote {job.output}.")


def roll_back(path: Path, default_model: ModelSelection) -> None:
    """Make a project draft with the model that it used before its last fine-tuning."""
    with Project(path) as project:
        model_history.roll_back_model(project)
        model = model_history.active_model(project, default_model)
    print_status(f"The project now drafts with {model.name}.")
