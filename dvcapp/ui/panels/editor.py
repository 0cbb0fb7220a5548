"""The editor of the selected event's caption, flag note and times, with its suggested captions."""

import html
from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QDoubleSpinBox, QLabel, QLineEdit, QVBoxLayout, QWidget

from dvcapp.core.annotation.records import Event, EventStatus, normalize_whitespace
from dvcapp.core.quality.uncertainty import draft_warnings, low_probability_words
from dvcapp.core.text import word_diff
from dvcapp.core.time import to_us
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.actions.spec import SUGGESTION_ACTION_IDS
from dvcapp.ui.panels.caption import CaptionField
from dvcapp.ui.project.document import Document
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.factory import action_button, hbox
from dvcapp.ui.widgets.list_view import TwoLineListView, column_width, draw_line, draw_wrapped

_MAX_SECONDS = 999_999
_CAPTION_PLACEHOLDER = "Describe what happens, then press Enter to save."


class EventEditor(QWidget):
    """Shows the selected event in editable fields. It changes nothing itself, but emits signals."""

    caption_edited = Signal(str)
    note_edited = Signal(str)
    editing_finished = Signal()
    dismissed = Signal()  # the focus should go back to the list of events
    retimed = Signal(object)  # the event's new Span

    def __init__(self, actions: ActionCollection, settings: UserSettings) -> None:
        super().__init__()
        self._event: Event | None = None
        self.caption = CaptionField(settings)
        self.draft_label = QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.draft_label.setProperty("role", "muted")
        self.draft_label.setMinimumWidth(100)
        self.note = QLineEdit(placeholderText="What are you unsure of?")
        self.note.setAccessibleName("Note")
        factory.reserve_keys(self.note, *factory.ENTER_KEYS)
        self._flag_row = QWidget()
        self.suggestions = _SuggestionList(actions)
        self.start = _time_field("Start time")
        self.end = _time_field("End time")
        self._build_layout(actions)
        self._connect_signals()

    def show_event(self, document: Document) -> None:
        """Show the document's selected event.

        This is called whenever a draft arrives, so it must not disturb what is being typed.
        """
        event = document.selected
        previous = self._event
        self._event = event
        self.blockSignals(True)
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
        self._flag_row.setVisible(is_flagged)
        self.suggestions.show_suggestions([draft.text for draft in document.suggestions])
        self._show_draft_feedback()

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
        """Leave the editor on Enter or Esc, which the note and time fields pass on to it."""
        if event.key() in (*factory.ENTER_KEYS, Qt.Key.Key_Escape):
            self.dismissed.emit()
        else:
            super().keyPressEvent(event)

    def _build_layout(self, actions: ActionCollection) -> None:
        flag_symbol = factory.plain_label(theme.FLAG_SYMBOL)
        unflag_button = action_button(actions["unflag"], role="solid")
        self._flag_row.setLayout(hbox(flag_symbol, self.note, unflag_button))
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
        decision_buttons = [
            action_button(actions[action_id], role="solid")
            for action_id in ("accept", "reject", "flag", "suggest")
        ]
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 5, 5, 0)
        layout.setSpacing(5)
        for widget in (self.caption, self.draft_label, self._flag_row, self.suggestions):
            layout.addWidget(widget)
        layout.addLayout(time_row)
        layout.addLayout(hbox(*decision_buttons))

    def _connect_signals(self) -> None:
        caption = self.caption
        caption.textChanged.connect(lambda: self.caption_edited.emit(caption.toPlainText()))
        caption.textChanged.connect(self._show_draft_feedback)
        caption.focus_lost.connect(self.editing_finished)
        caption.dismissed.connect(self.editing_finished)
        caption.dismissed.connect(self.dismissed)
        self.note.textEdited.connect(self.note_edited)
        self.note.editingFinished.connect(self.editing_finished)
        self.start.valueChanged.connect(self._on_start_changed)
        self.end.valueChanged.connect(self._on_end_changed)

    def _show_caption(self, document: Document, previous: Event | None) -> None:
        event = self._event
        is_same_event = event is not None and previous is not None and event.id == previous.id
        if is_same_event and document.typed_caption is not None:
            return
        text = "" if event is None else event.text
        if normalize_whitespace(self.caption.toPlainText()) != text:
            self.caption.show_text(text)

    def _show_note(self, document: Document) -> None:
        if document.typed_note is not None:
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

    def _show_draft_feedback(self) -> None:
        """Shade an untouched draft's uncertain words, and describe the draft below the field."""
        event = self._event
        text = self.caption.toPlainText()
        uncertain_words: Sequence[slice] = ()
        if event and event.draft and event.status is EventStatus.DRAFT and event.draft.text == text:
            uncertain_words = low_probability_words(event.draft)
        self.caption.highlight_uncertain(uncertain_words)
        feedback = _draft_feedback_html(event, normalize_whitespace(text))
        self.draft_label.setText(feedback)
        self.draft_label.setVisible(bool(feedback))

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
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_suggestions(self, texts: Sequence[str]) -> None:
        self.show_rows(texts[: len(SUGGESTION_ACTION_IDS)])
        self.setFixedHeight(len(self.texts) * self.row_height)
        self.setVisible(bool(texts))

    def paint_row(self, painter: QPainter, rect: QRect, row: int) -> None:
        shortcuts = self._actions.keys(SUGGESTION_ACTION_IDS[row])
        shortcut = shortcuts[0] if shortcuts else ""
        draw_line(painter, rect, 0, shortcut, theme.current.blue)
        text_rect = rect.adjusted(column_width(self.fontMetrics(), shortcut), 0, 0, 0)
        draw_wrapped(painter, text_rect, self.texts[row], theme.current.text)


def _time_field(name: str) -> QDoubleSpinBox:
    field = QDoubleSpinBox(decimals=3, maximum=_MAX_SECONDS, singleStep=0.1, suffix=" s")
    field.setAccessibleName(name)
    field.setToolTip(f"{name} of the event, in seconds")
    field.setKeyboardTracking(False)
    field.setButtonSymbols(field.ButtonSymbols.NoButtons)
    field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    field.setFixedWidth(column_width(field.fontMetrics(), "00000.000 s") + 6)
    factory.reserve_keys(field, *factory.ENTER_KEYS, *factory.VERTICAL_KEYS)
    return field


def _draft_feedback_html(event: Event | None, text: str) -> str:
    """Return how `text` differs from the event's draft or, if it does not, the draft's warnings."""
    if event is None or event.draft is None:
        return ""
    if text != event.draft.text:
        return f"Draft:{_diff_html(event.draft.text, text)}"
    warnings = draft_warnings(event.draft) if event.status is EventStatus.DRAFT else []
    if warnings:
        return f"This draft may be wrong: {', '.join(warnings)}."
    return ""


def _diff_html(before: str, after: str) -> str:
    """Return both texts in one, with removed words struck out and added words underlined."""
    pieces = []
    for kind, words in word_diff(before, after):
        if words[0].isspace():
            pieces.append(" ")
        escaped = html.escape(words.strip())
        if kind == "removed":
            pieces.append(f"<s style='color: {theme.current.red.name()}'>{escaped}</s>")
        elif kind == "added":
            pieces.append(f"<u style='color: {theme.current.green.name()}'>{escaped}</u>")
        else:
            pieces.append(escaped)
    return "".join(pieces)
