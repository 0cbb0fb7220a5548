"""The one table behind the menus, the buttons, the shortcuts and their help."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QHBoxLayout, QMainWindow, QSizePolicy, QToolButton

Need = Literal["nothing", "project", "video", "media", "event", "job", "undo", "redo"]


@dataclass(frozen=True)
class Command:
    name: str
    text: str
    keys: tuple[str, ...] = ()
    needs: Need = "nothing"
    button: str = ""  # a shorter text
    repeats: bool = False  # while its key is held; a held A must not accept a whole video
    checked: bool | None = None  # for a switch, how it starts


MENUS = {
    "&File": (
        Command("open", "Open video or project…", ("Ctrl+O",)),
        Command("open_folder", "Open folder…", ("Ctrl+Shift+O",)),
        Command("open_sample", "Open the sample video"),
        Command("add_videos", "Add videos…", (), "project"),
        Command("export", "Export reviewed captions…", ("Ctrl+E",), "video", "Export…"),
        Command("export_drafts", "Export drafts…", (), "video"),
        Command("quit", "Quit", ("Ctrl+Q",)),
    ),
    "&Edit": (
        Command("undo", "Undo", ("Ctrl+Z",), "undo", repeats=True),
        Command("redo", "Redo", ("Ctrl+Y", "Ctrl+Shift+Z"), "redo", repeats=True),
        Command("accept", "Accept", ("A",), "event"),
        Command("reject", "Reject", ("Del",), "event"),
        Command("edit", "Edit the caption", ("Return", "Enter"), "event"),
        Command("add", "New event at the playhead", ("N",), "video", "New"),
        Command("start_here", "Start at this frame", ("I",), "event", "Set start"),
        Command("end_here", "End with this frame", ("O",), "event", "Set end"),
    ),
    "&Go": (
        Command("play", "Play or pause", ("Space", "Ctrl+Space"), "media", "Play"),
        Command("play_event", "Play the event", ("Shift+Space", "F5"), "event", "Play event"),
        Command("frame_back", "Back one frame", ("Left",), "media", "◂ Frame", repeats=True),
        Command("frame_on", "Forward one frame", ("Right",), "media", "Frame ▸", repeats=True),
        Command("second_back", "Back one second", ("Shift+Left",), "media", repeats=True),
        Command("second_on", "Forward one second", ("Shift+Right",), "media", repeats=True),
        Command("previous_event", "Previous event", ("Up",), "event", repeats=True),
        Command("next_event", "Next event", ("Down",), "event", repeats=True),
        Command("previous_video", "Previous video", ("PgUp",), "video"),
        Command("next_video", "Next video", ("PgDown",), "video"),
    ),
    "&Model": (
        Command("draft", "Draft this video", ("Ctrl+D",), "media", "Draft"),
        Command("draft_all", "Draft all remaining videos", ("Ctrl+Shift+D",), "video"),
        Command("cancel", "Cancel drafting", ("Ctrl+.",), "job", "Cancel"),
    ),
    "&View": (
        Command("overlay", "Heatmap over the video", ("H",), button="α overlay", checked=True),
        Command("stretch", "Stretch the α scale", ("Shift+H",), button="Stretch α", checked=True),
        Command("zoom_in", "Zoom in", ("Ctrl++", "Ctrl+="), "video", repeats=True),
        Command("zoom_out", "Zoom out", ("Ctrl+-",), "video", repeats=True),
    ),
    "&Help": (Command("keys", "Keys", ("F1",)), Command("about", "About dvcapp")),
}
COMMANDS = [command for commands in MENUS.values() for command in commands]


def build_menus(window: QMainWindow) -> dict[str, QAction]:
    """Fill the menu bar, and return its actions by name."""
    actions = {}
    for title, commands in MENUS.items():
        menu = window.menuBar().addMenu(title)
        for command in commands:
            action = actions[command.name] = menu.addAction(command.text)
            action.setShortcuts([QKeySequence(key) for key in command.keys])
            action.setAutoRepeat(command.repeats)
            action.setIconText(command.button or command.text)
            action.setToolTip(f"{command.text} ({command.keys[0]})" if command.keys else "")
            action.setCheckable(command.checked is not None)
            action.setChecked(bool(command.checked))
    return actions


def button_row(actions: Sequence[QAction], stretch: int = 0) -> QHBoxLayout:
    row = QHBoxLayout()
    row.setSpacing(4)
    for action in actions:
        button = QToolButton()
        button.setDefaultAction(action)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setMinimumSize(64, 26)
        button.setSizePolicy(QSizePolicy.Policy.Minimum, QSizePolicy.Policy.Fixed)
        row.addWidget(button, stretch)
    return row
