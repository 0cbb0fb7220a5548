"""The editor of the selected event's caption, fields, flag note and times, with suggestions."""

import html
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QLabel, QLineEdit, QVBoxLayout, QWidget

from dvcapp.core.annotation.records import Event, EventStatus, normalize_whitespace
from dvcapp.core.quality.uncertainty import draft_warnings, low_probability_words
from dvcapp.core.support import CaptionSupport
from dvcapp.core.text import describe_length, word_diff
from dvcapp.core.time import format_timestamp, to_us
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.actions.spec import SUGGESTION_ACTION_IDS
from dvcapp.ui.panels.caption import CaptionField
from dvcapp.ui.project.document import Document
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.tracks.field_editor import FieldEditor
from dvcapp.ui.tracks.tabs import TrackTabs
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.factory import action_button, hbox
from dvcapp.ui.widgets.list_view import TwoLineListView, column_width, draw_line, draw_wrapped
from dvcapp.ui.widgets.time_field import TimeField

_CAPTION_PLACEHOLDER = "Describe what happens, then press Enter to save."
_TYPING_HINT = "Enter saves, Esc cancels"
_MAX_DIFF_CHARS = 240  # a longer comparison with the draft is cut short


class EventEditor(QWidget):
    """Shows the selected event in editable fields. It changes nothing itself, but emits signals.

    Whatever varies in height is below the caption, so that the caption and the buttons hold still.
    """

    caption_edited = Signal(str)
    note_edited = Signal(str)
    editing_finished = Signal()  # a field has lost the focus
    caption_confirmed = Signal()  # Enter was pressed in the caption
    confirmed = Signal()  # Enter was pressed in another field
    cancelled = Signal()  # Esc was pressed in any field
    dismissed = Signal()  # the field that has the focus is about to go
    retimed = Signal(object)  # the event's new Span

    def __init__(self, actions: ActionCollection, settings: UserSettings) -> None:
        super().__init__()
        self._event: Event | None = None
        self._selected_count = 0
        self._support: CaptionSupport | None = None
        self._support_html = ""
        self._actions = actions
        self.track_tabs = TrackTabs()
        self.caption = CaptionField(settings)
        self.fields = FieldEditor(settings)
        self.length_label = factory.plain_label(role="muted")
        self.hint_label = factory.ElidedLabel(role="muted")
        self.draft_label = QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.draft_label.setProperty("role", "muted")
        self.draft_label.setMinimumWidth(100)
        self.note = QLineEdit(placeholderText="What are you unsure of?")
        self.note.setAccessibleName("Note")
        factory.reserve_keys(
            self.note, *factory.ENTER_KEYS, *factory.VERTICAL_KEYS, *factory.PAGE_KEYS
        )
        self._flag_symbol = QLabel(textFormat=Qt.TextFormat.RichText)
        self._flag_row = QWidget()
        self.suggestions = _SuggestionList(actions)
        self.start = TimeField("Start time")
        self.end = TimeField("End time")
        self.duration_label = factory.plain_label(role="muted")
        self._build_layout(actions)
        self._connect_signals()

    def show_event(self, document: Document) -> None:
        """Show the document's selected event.

        This is called whenever a draft arrives, so it must not disturb what is being typed.
        """
        event = document.selected
        previous = self._event
        self._event = event
        self._selected_count = len(document.selected_events)
        self.track_tabs.show_tracks(document)
        self.blockSignals(True)
        hint = self._actions.shortcut_hint
        self.fields.show_event(document, hint("accept"), hint("decline_fields"))
        self._show_caption(document, previous)
        self._show_note(document)
        self._show_times(previous)
        self.blockSignals(False)
        is_flagged = event is not None and event.flag is not None
        if not is_flagged and self.note.hasFocus():
            self.dismissed.emit()
        for field in (self.caption, self.start, self.end):
            field.setEnabled(event is not None)
        self.caption.setPlaceholderText("" if event is None else _CAPTION_PLACEHOLDER)
        has_caption = document.track.captioned or (event is not None and bool(event.text))
        if not has_caption and self.caption.hasFocus():
            self.dismissed.emit()
        self.caption.setVisible(has_caption)
        self.length_label.setVisible(has_caption)
        self._flag_symbol.setText(_coloured_html("b", theme.current.flag.name(), theme.FLAG_SYMBOL))
        self._flag_row.setVisible(is_flagged)
        self.suggestions.show_suggestions([draft.text for draft in document.suggestions])
        self._show_caption_feedback()

    def show_support(self, support: CaptionSupport | None, description_html: str) -> None:
        """Show how well the picture supports the caption, for as long as it is not changed."""
        if (support, description_html) != (self._support, self._support_html):
            self._support = support
            self._support_html = description_html
            self._show_caption_feedback()

    def restore_typing(self, caption: str | None, note: str | None) -> QWidget:
        """Fill in recovered text as if it had been typed, and return the field to go on in."""
        if note is not None:
            self.note.setText(note)
            self.note_edited.emit(note)
        if caption is None:
            return self.note
        self.caption.show_text(caption)
        return self.caption

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Act on Enter and Esc, which the note and time fields pass on to the editor."""
        if event.key() in factory.ENTER_KEYS:
            self.confirmed.emit()
        elif event.key() == Qt.Key.Key_Escape:
            self.start.revert()
            self.end.revert()
            self.cancelled.emit()
        else:
            super().keyPressEvent(event)

    def _build_layout(self, actions: ActionCollection) -> None:
        unflag_button = action_button(actions["unflag"], role="solid")
        self._flag_row.setLayout(hbox(self._flag_symbol, self.note, unflag_button))
        decision_buttons = [
            action_button(actions[action_id], role="solid")
            for action_id in ("accept", "reject", "flag", "suggest")
        ]
        time_row = hbox(
            action_button(actions["start_here"]),
            self.start,
            self.end,
            action_button(actions["end_here"]),
            factory.STRETCH,
            action_button(actions["split"]),
            action_button(actions["merge"]),
            action_button(actions["add"]),
        )
        self.hint_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        facts_row = hbox(self.duration_label, self.length_label, self.hint_label)
        facts_row.setStretchFactor(self.hint_label, 1)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 5, 5)
        layout.setSpacing(5)
        layout.addWidget(self.track_tabs)
        layout.addLayout(hbox(*decision_buttons))
        layout.addLayout(time_row)
        layout.addWidget(self.caption)
        layout.addLayout(facts_row)
        for widget in (self.fields, self._flag_row, self.draft_label, self.suggestions):
            layout.addWidget(widget)
        layout.addStretch(1)
        self._set_tab_order()

    def _set_tab_order(self) -> None:
        # From a text field, Tab must lead to another. On a button, letters would be shortcuts.
        texts = [self.caption, *self.fields.text_inputs, self.note, self.start, self.end]
        for earlier, later in pairwise([*texts, *self.fields.buttons]):
            self.setTabOrder(earlier, later)

    def _connect_signals(self) -> None:
        caption = self.caption
        caption.textChanged.connect(lambda: self.caption_edited.emit(caption.toPlainText()))
        caption.textChanged.connect(self._show_caption_feedback)
        caption.focus_gained.connect(self._show_hint)
        caption.focus_lost.connect(self._show_hint)
        caption.focus_lost.connect(self.editing_finished)
        caption.confirmed.connect(self.caption_confirmed)
        caption.cancelled.connect(self.cancelled)
        self.fields.editing_finished.connect(self.editing_finished)
        self.fields.confirmed.connect(self.confirmed)
        self.fields.cancelled.connect(self.cancelled)
        self.fields.rebuilt.connect(self._set_tab_order)
        self.note.textEdited.connect(self.note_edited)
        self.note.editingFinished.connect(self.editing_finished)
        self.start.valueChanged.connect(self._on_start_changed)
        self.end.valueChanged.connect(self._on_end_changed)

    def _show_caption(self, document: Document, previous: Event | None) -> None:
        event = self._event
        text = "" if event is None else event.text
        if event is None or previous is None or event.id != previous.id:
            self.caption.show_text(text)
        elif document.typed.caption is None and not self.caption.is_composing:
            self.caption.update_text(text)

    def _show_note(self, document: Document) -> None:
        if document.typed.note is not None:
            return
        note = ""
        if self._event is not None and self._event.flag is not None:
            note = self._event.flag
        if normalize_whitespace(self.note.text()) != note:
            self.note.setText(note)

    def _show_times(self, previous: Event | None) -> None:
        event = self._event
        start_s, end_s = (0.0, 0.0) if event is None else event.span.seconds
        for field, seconds in ((self.start, start_s), (self.end, end_s)):
            # Setting even the same value would wipe out a number that is half typed.
            may_be_typing = event == previous and field.hasFocus() and field.value() == seconds
            if not may_be_typing:
                field.setValue(seconds)
        duration = ""
        if event is not None:
            duration = f"Lasts {format_timestamp(max(0, event.span.rounded.length_us))},"
        self.duration_label.setText(duration)

    def _show_caption_feedback(self) -> None:
        """Count the words, shade an untouched draft's uncertain ones, and describe the draft."""
        event = self._event
        text = self.caption.toPlainText()
        self.length_label.setText("" if event is None else describe_length(text))
        uncertain_words: Sequence[slice] = ()
        if event and event.draft and event.status is EventStatus.DRAFT and event.draft.text == text:
            uncertain_words = low_probability_words(event.draft)
        feedback = _draft_feedback_html(event, normalize_whitespace(text))
        if self._support is not None and self._support.text == text:
            uncertain_words = [word.position for word in self._support.unseen_words]
            feedback = "<br>".join(filter(None, [self._support_html, feedback]))
        self.caption.highlight_uncertain(uncertain_words)
        self.draft_label.setText(feedback)
        self.draft_label.setVisible(bool(feedback))
        self._show_hint()

    def _show_hint(self) -> None:
        hint = ""
        if self.caption.hasFocus():
            hint = _TYPING_HINT
        elif self._selected_count > 1:
            hint = f"{self._selected_count:,} events are selected"
        self.hint_label.setText(hint)

    def _on_start_changed(self, seconds: float) -> None:
        if self._event is not None:
            self.retimed.emit(replace(self._event.span, start_us=to_us(seconds)))

    def _on_end_changed(self, seconds: float) -> None:
        if self._event is not None:
            self.retimed.emit(replace(self._event.span, end_us=to_us(seconds)))


class _SuggestionList(TwoLineListView):
    """The model's alternative captions, each after the shortcut that applies it."""

    def __init__(self, actions: ActionCollection) -> None:
        super().__init__("Suggested captions")
        self._actions = actions
        self.taken_keys: set[str] = set()  # by the current track's fields
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_suggestions(self, texts: Sequence[str]) -> None:
        self.show_rows(texts[: len(SUGGESTION_ACTION_IDS)])
        self.setFixedHeight(len(self.texts) * self.row_height)
        self.setVisible(bool(texts))

    def paint_row(self, painter: QPainter, rect: QRect, row: int) -> None:
        shortcuts = self._actions.keys(SUGGESTION_ACTION_IDS[row])
        shortcut = next((key for key in shortcuts if key not in self.taken_keys), "")
        draw_line(painter, rect, 0, shortcut, theme.current.blue)
        text_rect = rect.adjusted(column_width(self.fontMetrics(), shortcut), 0, 0, 0)
        draw_wrapped(painter, text_rect, self.texts[row], theme.current.text)


def _draft_feedback_html(event: Event | None, text: str) -> str:
    """Return how `text` differs from the event's draft or, if it does not, the draft's warnings."""
    if event is None or event.draft is None:
        return ""
    if text != event.draft.text:
        return f"Draft:{_diff_html(event.draft.text, text)}"
    if event.status is not EventStatus.DRAFT:
        return ""
    if event.span != event.draft.span:
        return f"These words were drafted for {event.draft.span}. Check that they still fit."
    warnings = draft_warnings(event.draft)
    if warnings:
        return f"This draft may be wrong: {', '.join(warnings)}."
    return ""


def _diff_html(before: str, after: str) -> str:
    """Return both texts in one, with removed words struck out and added words underlined."""
    pieces = []
    room = _MAX_DIFF_CHARS
    for kind, words in word_diff(before, after):
        if words[0].isspace():
            pieces.append(" ")
        shown = words[:room].strip()
        if kind == "removed":
            pieces.append(_coloured_html("s", theme.current.red.name(), shown))
        elif kind == "added":
            pieces.append(_coloured_html("u", theme.current.green.name(), shown))
        else:
            pieces.append(html.escape(shown))
        room -= len(words)
        if room < 0:
            pieces.append("…")
            break
    return "".join(pieces)


def _coloured_html(tag: str, colour: str, text: str) -> str:
    return f"<{tag} style='color: {colour}'>{html.escape(text)}</{tag}>"
