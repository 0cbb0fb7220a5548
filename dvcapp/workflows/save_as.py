"""Copying a project under a new name, from the project itself or from one of its backups."""

from pathlib import Path

from dvcapp.core.errors import UserError
from dvcapp.store.backups import Backup, copy_project
from dvcapp.store.project import PROJECT_SUFFIX
from dvcapp.system.files import atomic_write
from dvcapp.workflows.model_history import models_folder


def save_as(project: Path, target: Path, backup_file: Path | None = None) -> None:
    """Copy a project and its fine-tuned models to `target`, which must not exist.

    If `backup_file` is given, it is copied in place of the project file.
    """
    if target.exists():
        raise UserError(target, "it exists, and may hold someone's work", "Choose a new name.")
    for model in models_folder(project).glob("*.safetensors"):
        model_copy = models_folder(target) / model.name
        if not model_copy.exists():
            with atomic_write(model_copy) as temporary_path:
                temporary_path.write_bytes(model.read_bytes())
    copy_project(backup_file or project, target)


def restore_backup(backup: Backup, folder: Path | None = None) -> Path:
    """Make a new project from a backup and return its path. The original is left as it is.

    The new project goes into `folder`, or by default beside the original.
    """
    if folder is None:
        folder = backup.project.parent
    stem = f"{backup.project.stem}-restored-{backup.time.astimezone():%Y-%m-%d}"
    target = folder / f"{stem}{PROJECT_SUFFIX}"
    number = 1
    while target.exists():
        number += 1
        target = folder / f"{stem}-{number}{PROJECT_SUFFIX}"
    save_as(backup.project, target, backup_file=backup.path)
    return target
