"""Undo and redo in the window: saving the step, and then showing what it changed."""

from functools import partial

from dvcapp.store.history import UndoableEdit
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.edit_queue import lower_first
from dvcapp.ui.project.pending_edits import HistoryStep


class UndoController:
    """The history is kept in the project, so a step may concern any video or an earlier day."""

    def __init__(self, document: Document) -> None:
        self._document = document

    def undo(self) -> None:
        self._submit("undo")

    def redo(self) -> None:
        self._submit("redo")

    def _submit(self, step: HistoryStep) -> None:
        document = self._document
        if document.project is None or not document.save_typing():
            return
        document.submit_history_step(step, partial(self._show_result, step, self._selection()))

    def _selection(self) -> tuple[str | None, str | None]:
        video, event = self._document.video, self._document.selected
        return video.id if video else None, event.id if event else None

    def _show_result(
        self, step: HistoryStep, selection_before: object, edit: UndoableEdit | None
    ) -> None:
        if edit is None:
            return
        document = self._document
        # A step that had to wait must not pull back a user who has moved on meanwhile.
        has_moved_on = (
            selection_before != self._selection() or document.is_typing or bool(document.pending)
        )
        if not edit.video_ids or not document.videos.keys() >= set(edit.video_ids):
            document.refresh_after_typing()  # an import or a merge, or a video that is new here
        video_ids = [video_id for video_id in edit.video_ids if video_id in document.videos]
        message = f"{'Undone' if step == 'undo' else 'Redone'}: {lower_first(edit.label)}"
        if not video_ids:
            document.announced.emit(message)
            return

        if not document.show_history_step(step, edit, () if has_moved_on else edit.event_ids):
            self._read_again(edit, video_ids, has_moved_on=has_moved_on)

        where = document.videos[video_ids[0]].name
        selected = document.selected
        if not has_moved_on and selected is not None and selected.id in edit.event_ids:
            where += f" at {selected.span}"
            document.undo_target_selected.emit()
        if len(video_ids) > 1:
            where = f"{len(video_ids)} videos"
        document.announced.emit(f"{message}, in {where}")

    def _read_again(self, edit: UndoableEdit, video_ids: list[str], *, has_moved_on: bool) -> None:
        document = self._document
        shown_ids = [document.video.id] if document.video else []
        if has_moved_on:
            document.reload_videos({*video_ids, *shown_ids})
        elif shown_ids and shown_ids[0] in video_ids:
            document.reload_videos(video_ids, select=edit.event_ids)
        else:
            document.reload_videos(video_ids)
            document.show_video(document.videos[video_ids[0]], select=edit.event_ids)
        if document.video is None or video_ids != [document.video.id]:
            document.other_videos_undone.emit()
