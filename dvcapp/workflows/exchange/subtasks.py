"""Bring a LeRobot dataset's own subtasks along when its folder is opened, as drafts to review."""

from collections.abc import Collection
from pathlib import Path

from dvcapp.formats.context import ParseResult
from dvcapp.formats.lerobot.layout import DatasetLayout, is_dataset
from dvcapp.formats.registry import read_path
from dvcapp.store.project import Project
from dvcapp.workflows.exchange.importing import ImportOptions, apply_import, plan_import


def is_supported_dataset(folder: Path) -> bool:
    return is_dataset(folder) and DatasetLayout.is_supported(folder)


def read_unless_known(folder: Path, known_files: Collection[Path]) -> list[ParseResult]:
    """Read a dataset, unless the project has its episodes already, from whichever camera."""
    root = folder.resolve()
    if any(file.is_relative_to(root) for file in known_files):
        return []
    return read_path(folder)


def add_dataset(project: Project, dataset: ParseResult, actor: str) -> None:
    """Add the episodes with their tasks and splits, and their subtasks as drafts."""
    plan = plan_import(project, [dataset], ImportOptions(drafts=True))
    apply_import(project, plan, actor)
