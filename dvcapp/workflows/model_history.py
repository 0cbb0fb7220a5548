"""The models that were fine-tuned on a project, which are kept in a folder beside it.

`ProjectSettings.models` lists their file names in the order in which they were activated. The
last entry is the active one, and an empty name stands for the user's own choice of model.
"""

from itertools import count
from pathlib import Path

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.errors import ModelError, UserError
from dvcapp.store.project import Project
from dvcapp.workflows import editing
from dvcapp.workflows.models import ModelSelection


def models_folder(project: Path) -> Path:
    """Return the folder of a project's fine-tuned models, which need not exist yet."""
    return project.with_name(f"{project.stem}.models")


def next_model_path(project: Project) -> Path:
    """Return a path for a new fine-tuned model, with a name that is on neither disk nor list."""
    folder = models_folder(project.path)
    listed_names = project.settings.models
    candidates = (folder / f"learnt-{number}.safetensors" for number in count(1))
    return next(path for path in candidates if not path.exists() and path.name not in listed_names)


def active_model(project: Project, default: ModelSelection) -> ModelSelection:
    """Return the project's active fine-tuned model, or `default` if it has none.

    The proposer and the runtime are always those of `default`.
    """
    name = _active_name(project.settings)
    if not name:
        return default
    path = models_folder(project.path) / Path(name).name  # a stored name must not leave the folder
    if not path.is_file():
        remedy = "Keep that folder beside the project, or roll back to the previous model."
        raise ModelError(path, "this project's fine-tuned model is missing", remedy)
    return ModelSelection.from_checkpoint(path, default.runtime, default.proposer)


def activate_model(project: Project, path: Path | None) -> None:
    """Make the project draft with a model in its folder or, given None, with the user's choice."""
    settings = project.settings
    name = path.name if path else ""
    if name != _active_name(settings):
        editing.update_settings(project, models=(*settings.models, name))


def roll_back_model(project: Project) -> None:
    """Undo the last `activate_model`. The file is kept, so that its drafts can still be traced."""
    settings = project.settings
    if not settings.models:
        remedy = "Fine-tune a model on your corrections first."
        raise UserError(project.path, "it has no earlier model", remedy)
    editing.update_settings(project, models=settings.models[:-1])


def _active_name(settings: ProjectSettings) -> str:
    return settings.models[-1] if settings.models else ""
