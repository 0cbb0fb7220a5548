"""The light and dark themes, and the symbol and colour of each status."""

from dataclasses import dataclass
from string import Template

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from dvcapp.core.annotation.records import EventStatus
from dvcapp.core.quality.review_progress import ReviewStage
from dvcapp.system.paths import resource_path


@dataclass(frozen=True)
class ThemeColours:
    """The colours of one theme. style.qss refers to each by its field name, as in `$muted`."""

    window: QColor
    base: QColor  # behind lists and text fields
    raised: QColor  # behind buttons
    line: QColor  # borders and separators
    text: QColor
    muted: QColor  # secondary text
    faint: QColor  # disabled text
    accent: QColor
    selection: QColor  # behind the selected row
    notice: QColor  # behind messages
    red: QColor
    amber: QColor
    green: QColor
    blue: QColor
    violet: QColor
    flag: QColor  # flags, wherever they are shown, and nothing else


DARK = ThemeColours(
    window=QColor("#20242b"),
    base=QColor("#16191e"),
    raised=QColor("#2e343f"),
    line=QColor("#353c48"),
    text=QColor("#e8eaee"),
    muted=QColor("#a3acba"),
    faint=QColor("#666e7b"),
    accent=QColor("#3874d1"),
    selection=QColor("#24385a"),
    notice=QColor("#4a3c1a"),
    red=QColor("#ff8577"),
    amber=QColor("#e2b857"),
    green=QColor("#5fc490"),
    blue=QColor("#74b0f4"),
    violet=QColor("#bd9cf0"),
    flag=QColor("#ff8fd0"),
)
LIGHT = ThemeColours(
    window=QColor("#eef0f3"),
    base=QColor("#ffffff"),
    raised=QColor("#ffffff"),
    line=QColor("#cfd4dc"),
    text=QColor("#1b2027"),
    muted=QColor("#545d6b"),
    faint=QColor("#a0a7b2"),
    accent=QColor("#2563c4"),
    selection=QColor("#dce8fb"),
    notice=QColor("#fdf0cc"),
    red=QColor("#c22f21"),
    amber=QColor("#855b00"),
    green=QColor("#14703f"),
    blue=QColor("#1a5db5"),
    violet=QColor("#6f3fbf"),
    flag=QColor("#b01c78"),
)

# `apply_theme` replaces this, so painting code must read `theme.current` each time it paints.
current = DARK

# Each status has a symbol as well as a colour, so that colour is never the only sign.
_SYMBOLS_AND_COLOUR_NAMES: dict[EventStatus | ReviewStage, tuple[str, str]] = {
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
# The buttons of Qt's own file dialog, whose arrows are black in any theme, and ours for them.
_FILE_DIALOG_ARROWS = {
    "backButton": "arrow_back.svg",
    "forwardButton": "arrow_forward.svg",
    "toParentButton": "arrow_up.svg",
}


def symbol_and_colour(status: EventStatus | ReviewStage) -> tuple[str, QColor]:
    """Return how the current theme shows an event's status or a video's review stage."""
    symbol, colour_name = _SYMBOLS_AND_COLOUR_NAMES[status]
    return symbol, getattr(current, colour_name)


def with_opacity(colour: QColor, opacity: int) -> QColor:
    """Return a copy of `colour` with an opacity from 0 (transparent) to 255 (opaque)."""
    return QColor(colour.red(), colour.green(), colour.blue(), opacity)


def apply_theme(colours: ThemeColours) -> None:
    """Make `colours` the current theme, and restyle the whole application."""
    global current
    current = colours
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    style_sheet = _style_sheet(colours)
    if application.styleSheet() == style_sheet:
        return
    if not application.styleSheet():
        application.setStyle("Fusion")
    application.setPalette(_palette(colours))
    application.setStyleSheet(style_sheet)


def _style_sheet(colours: ThemeColours) -> str:
    template = Template(resource_path("style.qss").read_text(encoding="utf-8"))
    hex_colours = {name: colour.name() for name, colour in vars(colours).items()}
    arrows = {name: resource_path(f"{name}.svg").as_posix() for name in ("arrow", "arrow_more")}
    rules = [template.substitute(hex_colours | arrows)]
    for button, file_name in _FILE_DIALOG_ARROWS.items():
        url = resource_path(file_name).as_posix()
        rules.append(f'QFileDialog #{button} {{ qproperty-icon: url("{url}") }}')
    return "\n".join(rules)


def _palette(colours: ThemeColours) -> QPalette:
    roles = QPalette.ColorRole
    palette = QPalette(colours.raised, colours.window)
    for text_role in (roles.WindowText, roles.Text, roles.ButtonText, roles.ToolTipText):
        palette.setColor(text_role, colours.text)
        palette.setColor(QPalette.ColorGroup.Disabled, text_role, colours.faint)
    palette.setColor(roles.Base, colours.base)
    palette.setColor(roles.AlternateBase, colours.window)
    palette.setColor(roles.Highlight, colours.accent)
    palette.setColor(roles.HighlightedText, QColor("white"))
    palette.setColor(roles.PlaceholderText, colours.muted)
    return palette
