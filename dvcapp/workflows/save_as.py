"""A project under another name: saved elsewhere, or restored from a backup."""

from itertools import count
from pathlib import Path

from dvcapp.core.errors import UserError
from dvcapp.store.backups import Backup, copy_project
from dvcapp.store.project import PROJECT_SUFFIX
from dvcapp.system.files import atomic_write
from dvcapp.workflows.model_history import models_folder


def save_as(project: Path, target: Path, content: Path | None = None) -> None:
    """Copy a project, or `content` in its place, with the models that it has learnt."""
    if target.exists():
        raise UserError(target, "it exists, and may hold someone's work", "Choose a new name.")
    for model in models_folder(project).glob("*.safetensors"):
        if not (copy := models_folder(target) / model.name).exists():
            with atomic_write(copy) as scratch:
                scratch.write_bytes(model.read_bytes())
    copy_project(content or project, target)


def restore_backup(backup: Backup, folder: Path | None = None) -> Path:
    """Make a backup a new project, by default beside its own, which stays as it is."""
    name = f"{backup.project.stem}-restored-{backup.time.astimezone():%Y-%m-%d}"
    names = (f"{name}{f'-{n}' * (n > 1)}{PROJECT_SUFFIX}" for n in count(1))
    paths = ((folder or backup.project.parent) / each for each in names)
    target = next(path for path in paths if not path.exists())
    save_as(backup.project, target, backup.path)
    return target
