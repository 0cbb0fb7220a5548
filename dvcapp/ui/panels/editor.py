"""The selected event's caption, flag, suggestions and times."""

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


class EventEditor(QWidget):
    caption_edited = Signal(str)
    note_edited = Signal(str)
    editing_finished = Signal()
    dismissed = Signal()  # the focus should go back to the list
    retimed = Signal(object)  # Span

    def __init__(self, commands: ActionCollection, settings: UserSettings) -> None:
        super().__init__()
        self._commands = commands
        self._event: Event | None = None
        self.caption = CaptionField(settings)
        self.draft_label = QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.draft_label.setProperty("role", "muted")
        self.draft_label.setMinimumWidth(100)
        self.note = factory.with_accessible_name(
            QLineEdit(placeholderText="What are you unsure of?"), "Note"
        )
        factory.reserve_keys(self.note, *factory.ENTER_KEYS)
        self._flag = QWidget()
        self._flag.setLayout(
            hbox(
                factory.plain_label(theme.FLAG_SYMBOL),
                self.note,
                action_button(commands["unflag"], "solid"),
            )
        )
        self.suggestions = _Suggestions(commands)
        self.start, self.end = _time_field("Start"), _time_field("End")
        self._lay_out()
        self._connect()

    def show_event(self, document: Document) -> None:
        """Drafts keep arriving, so what is being typed must not be disturbed."""
        event = document.selected
        same = event is not None and self._event is not None and event.id == self._event.id
        unchanged = event == self._event
        self._event = event
        self.blockSignals(True)
        text, flag = (event.text, event.flag) if event else ("", None)
        if (
            not (same and document.typed_caption is not None)
            and normalize_whitespace(self.caption.toPlainText()) != text
        ):
            self.caption.show_text(text)
        if document.typed_note is None and normalize_whitespace(self.note.text()) != (flag or ""):
            self.note.setText(flag or "")
        for field, seconds in zip(
            (self.start, self.end), event.span.seconds if event else (0, 0), strict=True
        ):
            if not (unchanged and field.hasFocus() and field.value() == seconds):
                field.setValue(seconds)
        self.blockSignals(False)
        if flag is None and self.note.hasFocus():
            self.dismissed.emit()
        for widget in (self.caption, self.start, self.end):
            widget.setEnabled(event is not None)
        self.caption.setPlaceholderText("Describe what happens. Enter saves." if event else "")
        self._flag.setVisible(flag is not None)
        self.suggestions.show_suggestions([draft.text for draft in document.suggestions])
        self._show_remark()

    def restore_typing(self, caption: str | None, note: str | None) -> QWidget:
        """Fill in the fields as if by typing, and return the one to go on in."""
        if note is not None:
            self.note.setText(note)
            self.note_edited.emit(note)
        if caption is not None:
            self.caption.show_text(caption)
        return self.note if caption is None else self.caption

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter and Esc arrive here from the note and the times."""
        if event.key() in (*factory.ENTER_KEYS, Qt.Key.Key_Escape):
            self.dismissed.emit()
        else:
            super().keyPressEvent(event)

    def _lay_out(self) -> None:
        commands = self._commands
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 5, 5, 0)
        layout.setSpacing(5)
        for widget in (self.caption, self.draft_label, self._flag, self.suggestions):
            layout.addWidget(widget)
        tools = (action_button(commands[name]) for name in ("split", "merge", "add"))
        start, end = (action_button(commands[name]) for name in ("start_here", "end_here"))
        layout.addLayout(hbox(start, self.start, self.end, end, 0, *tools))
        decisions = ("accept", "reject", "flag", "suggest")
        layout.addLayout(hbox(*(action_button(commands[name], "solid") for name in decisions)))

    def _connect(self) -> None:
        self.caption.textChanged.connect(
            lambda: self.caption_edited.emit(self.caption.toPlainText())
        )
        self.caption.textChanged.connect(self._show_remark)
        self.caption.focus_lost.connect(self.editing_finished)
        self.caption.dismissed.connect(self.editing_finished)
        self.caption.dismissed.connect(self.dismissed)
        self.note.textEdited.connect(self.note_edited)
        self.note.editingFinished.connect(self.editing_finished)
        self.start.valueChanged.connect(lambda seconds: self._retime(start_us=to_us(seconds)))
        self.end.valueChanged.connect(lambda seconds: self._retime(end_us=to_us(seconds)))

    def _show_remark(self) -> None:
        event, text = self._event, self.caption.toPlainText()
        draft = event.draft if event and event.status is EventStatus.DRAFT else None
        self.caption.highlight_uncertain(
            low_probability_words(draft) if draft and draft.text == text else ()
        )
        self.draft_label.setText(_remark(event, normalize_whitespace(text)))
        self.draft_label.setVisible(bool(self.draft_label.text()))

    def _retime(self, **boundary: int) -> None:
        if self._event is not None:
            self.retimed.emit(replace(self._event.span, **boundary))


class _Suggestions(TwoLineListView):
    def __init__(self, commands: ActionCollection) -> None:
        super().__init__("Suggested captions")
        self._commands = commands
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_suggestions(self, texts: Sequence[str]) -> None:
        self.show_rows(texts[: len(SUGGESTION_ACTION_IDS)])
        self.setFixedHeight(len(self.texts) * self.row_height)
        self.setVisible(bool(texts))

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        key = next(iter(self._commands.keys(SUGGESTION_ACTION_IDS[row])), "")
        draw_line(painter, area, 0, key, theme.current.blue)
        area = area.adjusted(column_width(self.fontMetrics(), key), 0, 0, 0)
        draw_wrapped(painter, area, self.texts[row], theme.current.text)


def _time_field(name: str) -> QDoubleSpinBox:
    field = QDoubleSpinBox(decimals=3, maximum=_MAX_SECONDS, singleStep=0.1, suffix=" s")
    field.setAccessibleName(name)
    field.setToolTip(name)
    field.setKeyboardTracking(False)
    field.setButtonSymbols(field.ButtonSymbols.NoButtons)
    field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    field.setFixedWidth(column_width(field.fontMetrics(), "00000.000 s") + 6)
    factory.reserve_keys(field, *factory.ENTER_KEYS, *factory.VERTICAL_KEYS)
    return field


def _remark(event: Event | None, text: str) -> str:
    """Return, as rich text, how the caption differs from its draft, or else the draft's faults."""
    if event is None or event.draft is None:
        return ""
    if text == event.draft.text:
        found = draft_warnings(event.draft) if event.status is EventStatus.DRAFT else []
        return f"Doubtful: {', '.join(found)}" if found else ""
    marks = {
        "same": "{}",
        "removed": f"<s style='color: {theme.current.red.name()}'>{{}}</s>",
        "added": f"<u style='color: {theme.current.green.name()}'>{{}}</u>",
    }
    return "Draft:" + "".join(
        " " * words[0].isspace() + marks[kind].format(html.escape(words.strip()))
        for kind, words in word_diff(event.draft.text, text)
    )
