"""The selected event's caption, flag, suggestions and times."""

import html
from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QDoubleSpinBox, QLabel, QLineEdit, QVBoxLayout, QWidget

from dvcapp.core.annotation.records import Event, Status, tidy
from dvcapp.core.quality.uncertainty import doubtful_words, faults
from dvcapp.core.text import difference
from dvcapp.core.time import to_us
from dvcapp.ui.actions.collection import Commands
from dvcapp.ui.actions.spec import SUGGESTION_COMMANDS
from dvcapp.ui.panels.caption import CaptionField
from dvcapp.ui.project.document import Document
from dvcapp.ui.settings import Settings
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.factory import button, row
from dvcapp.ui.widgets.list_view import RowList, draw_line, draw_wrapped, width_of

_MAX_SECONDS = 999_999


class Editor(QWidget):
    typed = Signal(str)
    note_typed = Signal(str)
    typing_ended = Signal()
    left = Signal()  # the focus should go back to the list
    retimed = Signal(object)  # Span

    def __init__(self, commands: Commands, settings: Settings) -> None:
        super().__init__()
        self._commands = commands
        self._event: Event | None = None
        self.caption = CaptionField(settings)
        self.remark = QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.remark.setProperty("role", "muted")
        self.remark.setMinimumWidth(100)
        self.note = factory.named(QLineEdit(placeholderText="What are you unsure of?"), "Note")
        factory.keep_keys(self.note, *factory.ENTER)
        self._flag = QWidget()
        self._flag.setLayout(
            row(factory.plain_label(theme.FLAG), self.note, button(commands["unflag"], "solid"))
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
        if not (same and document.typed is not None) and tidy(self.caption.toPlainText()) != text:
            self.caption.show_text(text)
        if document.typed_note is None and tidy(self.note.text()) != (flag or ""):
            self.note.setText(flag or "")
        for field, seconds in zip(
            (self.start, self.end), event.span.seconds if event else (0, 0), strict=True
        ):
            if not (unchanged and field.hasFocus() and field.value() == seconds):
                field.setValue(seconds)
        self.blockSignals(False)
        if flag is None and self.note.hasFocus():
            self.left.emit()
        for widget in (self.caption, self.start, self.end):
            widget.setEnabled(event is not None)
        self.caption.setPlaceholderText("Describe what happens. Enter saves." if event else "")
        self._flag.setVisible(flag is not None)
        self.suggestions.show_suggestions([draft.text for draft in document.suggestions])
        self._show_remark()

    def resume(self, caption: str | None, note: str | None) -> QWidget:
        """Fill in the fields as if by typing, and return the one to go on in."""
        if note is not None:
            self.note.setText(note)
            self.note_typed.emit(note)
        if caption is not None:
            self.caption.show_text(caption)
        return self.note if caption is None else self.caption

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter and Esc arrive here from the note and the times."""
        if event.key() in (*factory.ENTER, Qt.Key.Key_Escape):
            self.left.emit()
        else:
            super().keyPressEvent(event)

    def _lay_out(self) -> None:
        commands = self._commands
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 5, 5, 0)
        layout.setSpacing(5)
        for widget in (self.caption, self.remark, self._flag, self.suggestions):
            layout.addWidget(widget)
        tools = (button(commands[name]) for name in ("split", "merge", "add"))
        start, end = (button(commands[name]) for name in ("start_here", "end_here"))
        layout.addLayout(row(start, self.start, self.end, end, 0, *tools))
        decisions = ("accept", "reject", "flag", "suggest")
        layout.addLayout(row(*(button(commands[name], "solid") for name in decisions)))

    def _connect(self) -> None:
        self.caption.textChanged.connect(lambda: self.typed.emit(self.caption.toPlainText()))
        self.caption.textChanged.connect(self._show_remark)
        self.caption.blurred.connect(self.typing_ended)
        self.caption.left.connect(self.typing_ended)
        self.caption.left.connect(self.left)
        self.note.textEdited.connect(self.note_typed)
        self.note.editingFinished.connect(self.typing_ended)
        self.start.valueChanged.connect(lambda seconds: self._retime(start_us=to_us(seconds)))
        self.end.valueChanged.connect(lambda seconds: self._retime(end_us=to_us(seconds)))

    def _show_remark(self) -> None:
        event, text = self._event, self.caption.toPlainText()
        draft = event.draft if event and event.status is Status.DRAFT else None
        self.caption.mark(doubtful_words(draft) if draft and draft.text == text else ())
        self.remark.setText(_remark(event, tidy(text)))
        self.remark.setVisible(bool(self.remark.text()))

    def _retime(self, **boundary: int) -> None:
        if self._event is not None:
            self.retimed.emit(replace(self._event.span, **boundary))


class _Suggestions(RowList):
    def __init__(self, commands: Commands) -> None:
        super().__init__("Suggested captions")
        self._commands = commands
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_suggestions(self, texts: Sequence[str]) -> None:
        self.show_rows(texts[: len(SUGGESTION_COMMANDS)])
        self.setFixedHeight(len(self.texts) * self.row_height)
        self.setVisible(bool(texts))

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        key = next(iter(self._commands.keys(SUGGESTION_COMMANDS[row])), "")
        draw_line(painter, area, 0, key, theme.now.blue)
        area = area.adjusted(width_of(self.fontMetrics(), key), 0, 0, 0)
        draw_wrapped(painter, area, self.texts[row], theme.now.text)


def _time_field(name: str) -> QDoubleSpinBox:
    field = QDoubleSpinBox(decimals=3, maximum=_MAX_SECONDS, singleStep=0.1, suffix=" s")
    field.setAccessibleName(name)
    field.setToolTip(name)
    field.setKeyboardTracking(False)
    field.setButtonSymbols(field.ButtonSymbols.NoButtons)
    field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    field.setFixedWidth(width_of(field.fontMetrics(), "00000.000 s") + 6)
    factory.keep_keys(field, *factory.ENTER, *factory.VERTICAL)
    return field


def _remark(event: Event | None, text: str) -> str:
    """Return, as rich text, how the caption differs from its draft, or else the draft's faults."""
    if event is None or event.draft is None:
        return ""
    if text == event.draft.text:
        found = faults(event.draft) if event.status is Status.DRAFT else []
        return f"Doubtful: {', '.join(found)}" if found else ""
    marks = {
        "same": "{}",
        "removed": f"<s style='color: {theme.now.red.name()}'>{{}}</s>",
        "added": f"<u style='color: {theme.now.green.name()}'>{{}}</u>",
    }
    return "Draft:" + "".join(
        " " * words[0].isspace() + marks[kind].format(html.escape(words.strip()))
        for kind, words in difference(event.draft.text, text)
    )
