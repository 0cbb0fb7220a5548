"""Showing the results of verify in the panels that the workbench already has."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.grounding.support_text import support_html
from dvcapp.ui.services import Services

if TYPE_CHECKING:
    from dvcapp.ui.workbench import Workbench


class GroundingPresenter(QObject):
    """Passes support to the editor and the list of events."""

    def __init__(
        self, workbench: "Workbench", services: Services, actions: ActionCollection
    ) -> None:
        super().__init__(workbench)
        self._workbench = workbench
        self._services = services
        self._actions = actions
        services.verifier.changed.connect(self._show_support)
        services.document.events_changed.connect(self._show_support)
        workbench.editor.draft_label.linkActivated.connect(lambda: actions["better_span"].trigger())

    def _show_support(self) -> None:
        verifier = self._services.verifier
        event, result = self._services.document.selected, verifier.selected_support
        description = ""
        if event is not None and result is not None:
            description = support_html(result, event, self._actions.shortcut_hint("better_span"))
        self._workbench.editor.show_support(result, description)
        self._workbench.events.show_supports(verifier.supports)
