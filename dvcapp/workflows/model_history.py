"""The models that a project has learnt, which lie in a folder beside it."""

from dataclasses import replace
from itertools import count
from pathlib import Path

from dvcapp.core.errors import ModelError, UserError
from dvcapp.store.project import Project
from dvcapp.workflows.models import ModelSelection


def models_folder(project: Path) -> Path:
    return project.with_name(f"{project.stem}.models")


def next_model_path(project: Project) -> Path:
    paths = (models_folder(project.path) / f"learnt-{n}.safetensors" for n in count(1))
    return next(
        path for path in paths if not path.exists() and path.name not in project.settings.models
    )


def active_model(project: Project, usual: ModelSelection) -> ModelSelection:
    """Return the model that the project has taken up, or else `usual`."""
    if not (name := next(reversed(project.settings.models), "")):
        return usual
    if not (path := models_folder(project.path) / Path(name).name).is_file():
        remedy = "Keep that folder beside the project, or go back to the model before."
        raise ModelError(path, "the model that this project learnt is missing", remedy)
    return ModelSelection.from_names([str(p) for p in (path, usual.proposer) if p], usual.runtime)


def activate_model(project: Project, path: Path | None) -> None:
    """Draft with a model in the project's folder from now on, or with the usual one."""
    terms, name = project.settings, path.name if path else ""
    if name != next(reversed(terms.models), ""):
        project.settings = replace(terms, models=(*terms.models, name))


def roll_back_model(project: Project) -> None:
    """Undo the last `activate_model`. The model's file stays, since its drafts can still be traced."""
    if not (terms := project.settings).models:
        raise UserError(project.path, "it has no earlier model", "Learn from corrections first.")
    project.settings = replace(terms, models=terms.models[:-1])
