"""The models that a project has learnt, which lie in a folder beside it."""

from dataclasses import replace
from itertools import count
from pathlib import Path

from dvcapp.core.errors import ModelError, UserError
from dvcapp.store.project import Project
from dvcapp.workflows.models import Model


def models_folder(project: Path) -> Path:
    return project.with_name(f"{project.stem}.models")


def next_path(project: Project) -> Path:
    paths = (models_folder(project.path) / f"learnt-{n}.safetensors" for n in count(1))
    return next(
        path for path in paths if not path.exists() and path.name not in project.terms.models
    )


def own_model(project: Project, usual: Model) -> Model:
    """Return the model that the project has taken up, or else `usual`."""
    if not (name := next(reversed(project.terms.models), "")):
        return usual
    if not (path := models_folder(project.path) / Path(name).name).is_file():
        remedy = "Keep that folder beside the project, or go back to the model before."
        raise ModelError(path, "the model that this project learnt is missing", remedy)
    return Model.named([str(p) for p in (path, usual.proposer) if p], usual.machine)


def take_up(project: Project, path: Path | None) -> None:
    """Draft with a model in the project's folder from now on, or with the usual one."""
    terms, name = project.terms, path.name if path else ""
    if name != next(reversed(terms.models), ""):
        project.terms = replace(terms, models=(*terms.models, name))


def go_back(project: Project) -> None:
    """Undo the last `take_up`. The model's file stays, since its drafts can still be traced."""
    if not (terms := project.terms).models:
        raise UserError(project.path, "it has no earlier model", "Learn from corrections first.")
    project.terms = replace(terms, models=terms.models[:-1])
