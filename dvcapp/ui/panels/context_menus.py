"""The menus that a right click or the Menu key opens, which list some of the window's actions."""

from collections.abc import Sequence

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

from dvcapp.ui.actions.collection import ActionCollection

ActionGroups = Sequence[Sequence[str]]  # action ids, with a separator after each group

EVENT_ACTIONS: ActionGroups = (
    ("accept", "reject", "edit", "suggest", "flag", "unflag"),
    ("split", "merge", "start_here", "end_here"),
    ("play_event", "zoom_event"),
    ("accept_rest", "reject_rest", "select_all"),
)
TIMELINE_ACTIONS: ActionGroups = (
    ("add", "playhead_event", "next_gap"),
    ("zoom_in", "zoom_out", "zoom_all"),
    ("snap", "link_boundaries", "follow", "spectrogram", "speech"),
)
PICTURE_ACTIONS: ActionGroups = (
    ("play", "play_event"),
    ("picture_zoom_in", "picture_zoom_out", "picture_fit"),
    ("subtitles", "overlay"),
)
VIDEO_ACTIONS: ActionGroups = (("finish", "skip", "reopen"), ("draft", "accept_rest"))


def show_context_menu(
    parent: QWidget, actions: ActionCollection, groups: ActionGroups, global_position: QPoint
) -> None:
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for group in groups:
        menu.addActions([actions[action_id] for action_id in group])
        menu.addSeparator()
    menu.popup(global_position)


def add_context_menu(widget: QWidget, actions: ActionCollection, groups: ActionGroups) -> None:
    """Give a widget a context menu."""

    def show(position: QPoint) -> None:
        show_context_menu(widget, actions, groups, widget.mapToGlobal(position))

    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
    widget.customContextMenuRequested.connect(show)
