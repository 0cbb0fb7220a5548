"""Colours, and how each status looks."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QLabel

from dvcapp.core.records import Status

WINDOW, BASE, RAISED = QColor("#23272f"), QColor("#191c22"), QColor("#333945")
TEXT, MUTED, ACCENT = QColor("#e8eaee"), QColor("#9aa3b2"), QColor("#3b6fb5")
PLAYHEAD, SOUND, CAUTION = QColor("#ff7a6b"), QColor("#6fb7d6"), QColor("#f0c060")

# Each status has a mark as well, so that colour is never the only sign.
STATUS_LOOKS = {
    Status.DRAFT: ("○", QColor("#c9a54a")),
    Status.ACCEPTED: ("✓", QColor("#58b987")),
    Status.EDITED: ("✎", QColor("#6aa7ee")),
    Status.WRITTEN: ("+", QColor("#b794ec")),
    Status.REJECTED: ("✕", QColor("#858c99")),
}


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    palette, role = QPalette(RAISED, WINDOW), QPalette.ColorRole
    for each in (role.WindowText, role.Text, role.ButtonText, role.HighlightedText):
        palette.setColor(each, TEXT)
        palette.setColor(QPalette.ColorGroup.Disabled, each, MUTED.darker(140))
    palette.setColor(role.Base, BASE)
    palette.setColor(role.AlternateBase, WINDOW)
    palette.setColor(role.Highlight, ACCENT)
    palette.setColor(role.PlaceholderText, MUTED)
    application.setPalette(palette)
    application.setStyleSheet(
        f"QToolButton:checked {{ background: {ACCENT.name()}; border: none; border-radius: 3px }}"
    )


def plain_label(text: str = "", colour: QColor | None = None, *, wrap: bool = False) -> QLabel:
    """Return a label that never takes a caption or a file name for rich text."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    if colour is not None:
        label.setStyleSheet(f"color: {colour.name()}")
    return label
