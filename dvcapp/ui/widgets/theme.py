"""The light and the dark theme, and how each status looks in them."""

from dataclasses import dataclass
from string import Template

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from dvcapp.core.annotation.records import EventStatus
from dvcapp.core.quality.review_progress import ReviewStage
from dvcapp.system.paths import resource_path


@dataclass(frozen=True)
class ThemeColours:
    window: QColor
    base: QColor  # behind lists and fields
    raised: QColor  # buttons
    line: QColor
    text: QColor
    muted: QColor
    faint: QColor  # disabled
    accent: QColor
    selection: QColor
    notice: QColor  # behind messages
    red: QColor
    amber: QColor
    green: QColor
    blue: QColor
    violet: QColor


def _colours(names: str) -> ThemeColours:
    return ThemeColours(*(QColor(f"#{name}") for name in names.split()))


DARK = _colours(
    "20242b 16191e 2e343f 353c48 e8eaee a3acba 666e7b 3874d1 24385a 4a3c1a "
    "ff8577 e2b857 5fc490 74b0f4 bd9cf0"
)
LIGHT = _colours(
    "eef0f3 ffffff ffffff cfd4dc 1b2027 545d6b a0a7b2 2563c4 dce8fb fdf0cc "
    "c22f21 855b00 14703f 1a5db5 6f3fbf"
)
current = DARK

# Each has a mark as well, so that colour is never the only sign.
_LOOKS: dict[EventStatus | ReviewStage, tuple[str, str]] = {
    EventStatus.DRAFT: ("○", "amber"),
    EventStatus.ACCEPTED: ("✓", "green"),
    EventStatus.EDITED: ("✎", "blue"),
    EventStatus.WRITTEN: ("+", "violet"),
    EventStatus.IMPORTED: ("↓", "green"),
    EventStatus.REJECTED: ("✕", "muted"),
    ReviewStage.NEW: ("·", "muted"),
    ReviewStage.DRAFTED: ("○", "amber"),
    ReviewStage.STARTED: ("◐", "blue"),
    ReviewStage.FINISHED: ("✓", "green"),
    ReviewStage.SKIPPED: ("✕", "muted"),
}
FLAG_SYMBOL = "⚑"


def symbol_and_colour(state: EventStatus | ReviewStage) -> tuple[str, QColor]:
    mark, colour = _LOOKS[state]
    return mark, getattr(current, colour)


def with_opacity(colour: QColor, alpha: int) -> QColor:
    return QColor(colour.red(), colour.green(), colour.blue(), alpha)


def apply_theme(colours: ThemeColours) -> None:
    """Restyle the whole application. Whatever paints itself reads `current` each time."""
    global current
    current = colours
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    sheet = Template(resource_path("style.qss").read_text(encoding="utf-8")).substitute(
        {name: colour.name() for name, colour in vars(colours).items()},
        arrow=resource_path("arrow.svg").as_posix(),
    )
    if application.styleSheet() == sheet:
        return
    if not application.styleSheet():
        application.setStyle("Fusion")
    palette, role = QPalette(colours.raised, colours.window), QPalette.ColorRole
    for each in (role.WindowText, role.Text, role.ButtonText, role.ToolTipText):
        palette.setColor(each, colours.text)
        palette.setColor(QPalette.ColorGroup.Disabled, each, colours.faint)
    palette.setColor(role.Base, colours.base)
    palette.setColor(role.AlternateBase, colours.window)
    palette.setColor(role.Highlight, colours.accent)
    palette.setColor(role.HighlightedText, QColor("white"))
    palette.setColor(role.PlaceholderText, colours.muted)
    application.setPalette(palette)
    application.setStyleSheet(sheet)
