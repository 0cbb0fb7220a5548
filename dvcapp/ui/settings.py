"""What the window remembers between starts."""

import json
import os
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QSettings

from dvcapp.system import paths

Value = TypeVar("Value")
_RECENT = 8


class UserSettings:
    """Values are stored as JSON. One that is damaged, or of the wrong kind, gives the default."""

    def __init__(self) -> None:
        path = paths.data_folder() / "settings.ini"
        self._file = QSettings(str(path), QSettings.Format.IniFormat)

    def get(self, key: str, default: Value) -> Value:
        try:
            value = json.loads(str(self._file.value(key, "")))
        except ValueError:
            return default
        return value if type(value) is type(default) else default

    def set(self, key: str, value: object) -> None:
        text = json.dumps(value)
        if self._file.value(key) != text:
            self._file.setValue(key, text)
            self._file.sync()

    def remove(self, key: str) -> None:
        if self._file.contains(key):
            self._file.remove(key)
            self._file.sync()

    def get_strings(self, key: str, default: tuple[str, ...] = ()) -> list[str]:
        return [text for text in self.get(key, list(default)) if isinstance(text, str)]

    @property
    def recent_projects(self) -> list[Path]:
        """The projects opened last that are still there, newest first."""
        return [Path(name) for name in self.get_strings("recent") if os.path.isfile(name)]  # noqa: PTH113

    def add_recent_project(self, project: Path) -> None:
        names = dict.fromkeys([str(project), *self.get_strings("recent")])
        self.set("recent", list(names)[:_RECENT])
