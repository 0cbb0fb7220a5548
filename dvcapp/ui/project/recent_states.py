"""The shown video as it was before its latest edits, so that undo need not read it again."""

from collections import deque
from typing import NamedTuple

from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.store.history import UndoableEdit
from dvcapp.ui.project.pending_edits import HistoryStep
from dvcapp.workflows.editing import Edit

_MAX_STEPS = 100  # two states share all their unchanged events, so each takes little memory


class _SavedEdit(NamedTuple):
    edit: Edit
    before: VideoAnnotations
    after: VideoAnnotations


class RecentStates:
    """Follows the edits that are saved while one video stays loaded."""

    def __init__(self) -> None:
        self._done: deque[_SavedEdit] = deque(maxlen=_MAX_STEPS)
        self._undone: deque[_SavedEdit] = deque()

    def clear(self) -> None:
        self._done.clear()
        self._undone.clear()

    def add(self, edit: Edit, before: VideoAnnotations, after: VideoAnnotations) -> None:
        self._done.append(_SavedEdit(edit, before, after))
        self._undone.clear()

    def take_step(self, step: HistoryStep, edit: UndoableEdit) -> VideoAnnotations | None:
        """Return the video after the project has undone or redone an edit, if that is known.

        It is not if the edit is an older one or another program's, or concerns other videos too.
        """
        source, target = (
            (self._done, self._undone) if step == "undo" else (self._undone, self._done)
        )
        if not source or not _is_same_edit(source[-1], edit):
            self.clear()
            return None
        saved = source.pop()
        target.append(saved)
        return saved.before if step == "undo" else saved.after


def _is_same_edit(saved: _SavedEdit, stored: UndoableEdit) -> bool:
    edit = saved.edit
    return (
        edit.video_ids == stored.video_ids == (saved.before.video.id,)
        and (edit.annotator, edit.label) == (stored.annotator, stored.label)
        and edit.event_ids == stored.event_ids
    )
