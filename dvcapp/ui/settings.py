"""The user's settings, which the window remembers between starts."""

import json
import os
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QSettings

from dvcapp.system import paths

ValueT = TypeVar("ValueT")
_MAX_RECENT_PROJECTS = 8


class UserSettings:
    """A key-value store in settings.ini. Values are JSON, and each change is written at once."""

    def __init__(self) -> None:
        path = paths.data_folder() / "settings.ini"
        self._file = QSettings(str(path), QSettings.Format.IniFormat)

    def get(self, key: str, default: ValueT) -> ValueT:
        """Return the stored value, or `default` if it is missing, damaged or of another type."""
        try:
            value = json.loads(str(self._file.value(key, "")))
        except ValueError:
            return default
        return value if type(value) is type(default) else default

    def get_strings(self, key: str, default: tuple[str, ...] = ()) -> list[str]:
        """Return a stored list, without any of its items that are not strings."""
        return [item for item in self.get(key, list(default)) if isinstance(item, str)]

    def set(self, key: str, value: object) -> None:
        text = json.dumps(value)
        if self._file.value(key) != text:
            self._file.setValue(key, text)
            self._file.sync()

    def remove(self, key: str) -> None:
        if self._file.contains(key):
            self._file.remove(key)
            self._file.sync()

    @property
    def recent_projects(self) -> list[Path]:
        """The most recently opened projects that still exist, newest first."""
        names = self.get_strings("recent")
        # Unlike `Path.is_file`, this does not raise for a path that cannot be examined.
        return [Path(name) for name in names if os.path.isfile(name)]  # noqa: PTH113

    def add_recent_project(self, project: Path) -> None:
        names = list(dict.fromkeys([str(project), *self.get_strings("recent")]))
        self.set("recent", names[:_MAX_RECENT_PROJECTS])
