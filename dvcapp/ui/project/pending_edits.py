"""The edits, undos and redos that the window already shows, but that are not saved yet."""

from typing import Literal

from dvcapp.workflows.editing import Edit

HistoryStep = Literal["undo", "redo"]


class PendingEdits:
    """Mirrors the edits in the writer's queue, oldest first."""

    def __init__(self) -> None:
        self._entries: list[Edit | HistoryStep] = []

    def __bool__(self) -> bool:
        return bool(self._entries)

    def append(self, entry: Edit | HistoryStep) -> None:
        self._entries.append(entry)

    def pop_oldest(self) -> None:
        self._entries.pop(0)

    def clear(self) -> None:
        self._entries.clear()

    def replay(self) -> tuple[list[Edit], list[Edit]]:
        """Return the edits that will be in effect, and those that a redo could bring back.

        An undo that reaches back to a saved edit has no effect here. It shows once it is saved.
        """
        in_effect: list[Edit] = []
        undone: list[Edit] = []
        for entry in self._entries:
            if isinstance(entry, Edit):
                in_effect.append(entry)
                undone.clear()
            elif entry == "undo" and in_effect:
                undone.append(in_effect.pop())
            elif entry == "redo" and undone:
                in_effect.append(undone.pop())
        return in_effect, undone
