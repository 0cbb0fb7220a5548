"""The Edit menu: undo, reviewing events, changing their boundaries, and search and replace."""

from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.time import Span
from dvcapp.ui.actions.context import ActionContext, has_event, has_video
from dvcapp.ui.actions.spec import MenuId, MenuSpec

MENU = MenuSpec(MenuId.EDIT, "&Edit")


def _can_undo(context: ActionContext) -> bool:
    return context.document.next_undo is not None


def _can_redo(context: ActionContext) -> bool:
    return context.document.next_redo is not None


def _undo_label(context: ActionContext) -> str | None:
    change = context.document.next_undo
    return change.label if change else None


def _redo_label(context: ActionContext) -> str | None:
    change = context.document.next_redo
    return change.label if change else None


@MENU.action(
    "undo", "Undo", keys=["Ctrl+Z"], enabled_when=_can_undo, auto_repeat=True, detail=_undo_label
)
def undo(context: ActionContext) -> None:
    context.services.undo_controller.undo()


@MENU.action(
    "redo",
    "Redo",
    keys=["Ctrl+Y", "Ctrl+Shift+Z"],
    enabled_when=_can_redo,
    auto_repeat=True,
    detail=_redo_label,
)
def redo(context: ActionContext) -> None:
    context.services.undo_controller.redo()


MENU.separator()


@MENU.action("accept", "Accept", keys=["A"], enabled_when=has_event)
def accept(context: ActionContext) -> None:
    context.services.review.accept()


@MENU.action(
    "reject", "Reject", keys=["Del"], mac_keys=["Backspace", "Del"], enabled_when=has_event
)
def reject(context: ActionContext) -> None:
    context.services.review.reject()


@MENU.action("accept_rest", "Accept the rest", keys=["Shift+A"], enabled_when=has_event)
def accept_rest(context: ActionContext) -> None:
    context.services.review.accept_rest()


@MENU.action(
    "reject_rest",
    "Reject the rest",
    keys=["Shift+Del"],
    mac_keys=["Shift+Backspace", "Shift+Del"],
    enabled_when=has_event,
)
def reject_rest(context: ActionContext) -> None:
    context.services.review.reject_rest()


@MENU.action("select_all", "Select all events", keys=["Ctrl+A"], enabled_when=has_event)
def select_all_events(context: ActionContext) -> None:
    context.document.select_all()


MENU.separator()


def _can_edit(context: ActionContext) -> bool:
    return context.services.tracks.can_set_fields


@MENU.action("edit", "Edit the caption", keys=["Return", "Enter"], enabled_when=_can_edit)
def edit_caption(context: ActionContext) -> None:
    """Go to the caption. On a whole-video track without an event, add that first."""
    if context.document.selected is None:
        context.services.review.add()
    else:
        context.workbench.edit_caption()


@MENU.action("quote", "Quote from the transcript", keys=["'", "F2"], enabled_when=has_event)
def quote_speech(context: ActionContext) -> None:
    """Insert what is said at the playhead into the caption, or else all that the event holds."""
    event = context.document.selected
    transcript = context.services.transcription.transcript
    if event is None or transcript is None:
        context.announce("There is no transcript: the video is silent, or the speech lane is off")
        return
    playhead_us = context.services.player.time_us
    speech = ""
    if event.span.start_us < playhead_us < event.span.end_us:
        speech = transcript.text_during(Span(playhead_us, playhead_us + 1))
    if not speech:
        speech = transcript.text_during(event.span)
    if not speech:
        context.announce(_why_no_speech(context, event.span, transcript.transcribed_us))
        return

    field = context.workbench.editor.caption
    context.workbench.focus_widget(field)
    field.keep_selected_caption()
    position = field.textCursor().selectionStart()
    quotation = f'"{speech}"'
    if position > 0 and field.document().characterAt(position - 1) != " ":
        quotation = f" {quotation}"
    field.insertPlainText(quotation)


def _why_no_speech(context: ActionContext, span: Span, transcribed_us: int) -> str:
    if transcribed_us >= min(span.end_us, context.document.duration_us):
        return "No speech was heard during this event"
    if context.services.transcription.is_stopped:
        return "The transcription was stopped before the end of this event"
    return "This event is still being transcribed. Try again in a moment"


@MENU.action("flag", "Flag with a note", keys=["F"], enabled_when=has_event, button_text="Flag")
def flag(context: ActionContext) -> None:
    context.services.review.flag()


@MENU.action(
    "unflag", "Clear the flag", keys=["Shift+F"], enabled_when=has_event, button_text="Clear"
)
def unflag(context: ActionContext) -> None:
    context.services.review.unflag()


MENU.separator()


@MENU.action(
    "add", "New event at the playhead", keys=["N"], enabled_when=has_video, button_text="New"
)
def add_event(context: ActionContext) -> None:
    context.services.review.add()


@MENU.action(
    "split", "Split at the playhead", keys=["S"], enabled_when=has_event, button_text="Split"
)
def split_event(context: ActionContext) -> None:
    context.services.review.split()


@MENU.action(
    "merge", "Merge with the next event", keys=["M"], enabled_when=has_event, button_text="Merge"
)
def merge_events(context: ActionContext) -> None:
    context.services.review.merge()


@MENU.action("start_here", "Set the start to this frame", keys=["I"], enabled_when=has_event)
def set_start(context: ActionContext) -> None:
    context.services.review.start_here()


@MENU.action("end_here", "Set the end to this frame", keys=["O"], enabled_when=has_event)
def set_end(context: ActionContext) -> None:
    context.services.review.end_here()


MENU.toggle("link_boundaries", "Move shared boundaries together", keys=["Shift+B"], checked=True)
MENU.separator()


@MENU.action(
    "replace",
    "Search and replace…",
    keys=["Ctrl+H"],
    mac_keys=["Ctrl+Alt+F"],
    enabled_when=has_video,
)
def search_and_replace(context: ActionContext) -> None:
    """Replace text in the captions and text fields of every video, as one undoable edit."""
    from dvcapp.ui.dialogs.replace import ReplaceDialog

    document = context.document
    if document.project is None or not document.save_all():  # it searches what is saved
        return
    events_by_video = document.project.load_events_by_video(document.annotator)
    events = [
        (video, event)
        for video in sorted(document.videos.values(), key=lambda video: video.name)
        for event in without_rejected(events_by_video.get(video.id, []))
    ]
    field = context.workbench.editor.caption
    field.keep_selected_caption()  # a whole caption is selected for rewriting, not for a search
    selected_text = field.textCursor().selectedText()
    dialog = ReplaceDialog(context.window, events, selected_text, document.project.settings.schema)
    if dialog.exec():
        label = f"Replace “{dialog.find_field.text()}” with “{dialog.replacement_field.text()}”"
        document.edit_videos(label, dialog.revisions)
    dialog.deleteLater()


MENU.toggle("spelling", "Check spelling", checked=True)
