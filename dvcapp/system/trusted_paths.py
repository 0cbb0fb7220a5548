"""The folders of models and features that the user has named on this machine.

Projects and checkpoints record such folders, but those files may come from anyone. A recorded
folder is therefore used only if the user has also named it here.
"""

from contextlib import suppress
from pathlib import Path

from dvcapp.core.annotation.records import stable_id
from dvcapp.system import paths


def trust_folder(path: Path) -> Path:
    """Return the folder whose existence marks `path` as trusted. Files about the path go there."""
    return paths.data_folder() / "chosen" / stable_id(str(path.absolute()))


def trust_path(path: Path) -> None:
    """Remember that the user has named this path."""
    with suppress(OSError):  # the user then has to name it again next time
        trust_folder(path).mkdir(parents=True, exist_ok=True)


def is_trusted(path: Path) -> bool:
    return trust_folder(path).is_dir()
