"""The argument of every action handler, and the conditions that several menus share."""

from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.actions.figures import FigureController
from dvcapp.ui.services import Services
from dvcapp.ui.workbench import Workbench

if TYPE_CHECKING:
    from dvcapp.ui.dataset.exchange import ExchangeController


class ActionContext:
    """The parts of one window that actions work on. `window` is the parent for dialogs."""

    def __init__(
        self, window: QWidget, services: Services, workbench: Workbench, actions: ActionCollection
    ) -> None:
        self.window = window
        self.services = services
        self.document = services.document
        self.workbench = workbench
        self.actions = actions
        self.figures = FigureController(window, services)

    @cached_property
    def exchange(self) -> "ExchangeController":
        """The import and export dialogs, which are loaded late because they need the formats."""
        from dvcapp.ui.dataset.exchange import ExchangeController

        return ExchangeController(self.window, self.services)

    def announce(self, text: str) -> None:
        """Show a line in the status bar."""
        self.document.announced.emit(text)


def has_project(context: ActionContext) -> bool:
    return context.document.project is not None


def has_video(context: ActionContext) -> bool:
    """Return whether a video is shown. Its file may be missing, or still loading."""
    return context.document.video is not None


def has_media(context: ActionContext) -> bool:
    """Return whether the shown video's file is loaded in the player."""
    return context.services.player.media is not None


def has_event(context: ActionContext) -> bool:
    """Return whether an event is selected."""
    return context.document.selected is not None
