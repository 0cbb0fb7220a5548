"""The selected event's caption and times."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QAction, QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QDoubleSpinBox, QHBoxLayout, QPlainTextEdit, QVBoxLayout, QWidget

from dvcapp.core.edits import tidy
from dvcapp.core.records import Event
from dvcapp.core.time import to_us
from dvcapp.ui import theme
from dvcapp.ui.actions import button_row

_LEAVING_KEYS = Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape
_MAX_SECONDS = 999_999


class _CaptionField(QPlainTextEdit):
    left = Signal()  # by key
    blurred = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _LEAVING_KEYS:
            self.left.emit()
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.blurred.emit()


class _TimeField(QDoubleSpinBox):
    def __init__(self, name: str) -> None:
        super().__init__(decimals=3, maximum=_MAX_SECONDS, singleStep=0.1, suffix=" s")
        self.setAccessibleName(name)
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def event(self, event: QEvent) -> bool:
        """Keep Up, Down and Enter from the window's commands."""
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and event.key() in (*_LEAVING_KEYS, Qt.Key.Key_Up, Qt.Key.Key_Down)
        ):
            event.accept()
            return True
        return super().event(event)


class Editor(QWidget):
    typed = Signal(str)
    typing_ended = Signal()
    left = Signal()  # the focus should go back to the list
    retimed = Signal(object)  # Span

    def __init__(self, actions: Sequence[QAction]) -> None:
        super().__init__()
        self._event: Event | None = None
        self.caption = _CaptionField(tabChangesFocus=True)
        self.caption.setAccessibleName("Caption")
        self.caption.setPlaceholderText("Describe what happens. Enter saves.")
        self.caption.setFixedHeight(4 * self.fontMetrics().height() + 6)
        self.start, self.end = _TimeField("Start"), _TimeField("End")
        self._note = theme.plain_label(colour=theme.MUTED, wrap=True)
        times = QHBoxLayout()
        for field in (self.start, self.end):
            times.addWidget(theme.plain_label(field.accessibleName()))
            times.addWidget(field, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(self.caption)
        layout.addWidget(self._note)
        layout.addLayout(times)
        layout.addLayout(button_row(actions, stretch=1))
        self.caption.textChanged.connect(lambda: self.typed.emit(self.caption.toPlainText()))
        self.caption.blurred.connect(self.typing_ended)
        self.caption.left.connect(self.typing_ended)
        self.caption.left.connect(self.left)
        self.start.valueChanged.connect(lambda seconds: self._retime(start_us=to_us(seconds)))
        self.end.valueChanged.connect(lambda seconds: self._retime(end_us=to_us(seconds)))

    def show_event(self, event: Event | None, *, typing: bool) -> None:
        """Show `event`. Drafts keep arriving, so what is being typed must not be disturbed."""
        same = event is not None and self._event is not None and event.id == self._event.id
        unchanged = event == self._event
        self._event = event
        self.blockSignals(True)
        text = event.text if event else ""
        if not (same and (typing or tidy(self.caption.toPlainText()) == text)):
            self.caption.setPlainText(text)
        for field, seconds in zip(
            (self.start, self.end), event.span.seconds if event else (0, 0), strict=True
        ):
            if not (unchanged and field.hasFocus() and field.value() == seconds):
                field.setValue(seconds)
        self.blockSignals(False)
        for widget in (self.caption, self.start, self.end):
            widget.setEnabled(event is not None)
        self._note.setText(_note(event))
        self._note.setVisible(bool(self._note.text()))

    def edit_caption(self) -> None:
        self.caption.setFocus()
        self.caption.moveCursor(self.caption.textCursor().MoveOperation.End)

    def _retime(self, **boundary: int) -> None:
        if self._event is not None:
            self.retimed.emit(replace(self._event.span, **boundary))


def _note(event: Event | None) -> str:
    if event is None or event.draft is None:
        return ""
    if event.text != event.draft.text:
        return f"Draft: {event.draft.text}"
    return "The length limit cut this draft off." if event.draft.trace.cut_off else ""
