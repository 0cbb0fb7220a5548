"""Connecting the tabs, the field editor, the schema's keys and the guidelines to the services."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt

from dvcapp.core.annotation.fields import Field, FieldType
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.services import Services
from dvcapp.ui.tracks.keys import FieldKeys, keys_of
from dvcapp.ui.widgets.dock import DockId

if TYPE_CHECKING:
    from dvcapp.ui.workbench import Workbench


class TracksPresenter(QObject):
    """Keeps the widgets of tracks and fields up to date, and passes on what is done in them."""

    def __init__(
        self, workbench: "Workbench", services: Services, actions: ActionCollection
    ) -> None:
        super().__init__(workbench)
        self._workbench = workbench
        self._services = services
        self._document = services.document
        self._actions = actions
        self._fields = workbench.editor.fields
        self._keys = FieldKeys(workbench, lambda: services.tracks.can_set_fields)
        self._guidelines = ""

        self._document.events_changed.connect(self._show_schema)
        self._keys.pressed.connect(self._press_key)
        workbench.editor.track_tabs.track_picked.connect(services.tracks.go_to_track)
        self._fields.picked.connect(services.tracks.set_field)
        self._fields.edited.connect(self._note_typing)
        self._fields.rebuilt.connect(self._keep_focus)
        services.recovery.fields_recovered.connect(self._restore_typing)
        actions["guidelines"].toggled.connect(self.show_or_hide_guidelines)
        menu_entry = workbench.docks[DockId.GUIDELINES].toggleViewAction()
        menu_entry.setVisible(False)  # the action "guidelines" stands in for it

    def show_or_hide_guidelines(self) -> None:
        """Show the guidelines' dock if the project has any, and the user has not hidden it."""
        is_wanted = bool(self._guidelines.strip()) and self._actions.is_checked("guidelines")
        videos, dock = (self._workbench.docks[key] for key in (DockId.VIDEOS, DockId.GUIDELINES))
        is_appearing = is_wanted and dock.isHidden()
        dock.setVisible(is_wanted)
        if is_appearing:
            half_px = videos.height() // 2
            self._workbench.resizeDocks([videos, dock], [half_px, half_px], Qt.Orientation.Vertical)

    def _show_schema(self) -> None:
        document = self._document
        self._keys.keys = keys_of(document.track)
        self._workbench.editor.suggestions.taken_keys = set(self._keys.keys)
        if document.schema.guidelines != self._guidelines:
            self._guidelines = document.schema.guidelines
            self._workbench.guidelines.show_markdown(self._guidelines)
            self.show_or_hide_guidelines()

    def _press_key(self, field: Field, choice: str) -> None:
        if choice or field.type is FieldType.YES_NO:
            self._services.tracks.press_key(field, choice)
            return
        if self._document.selected is None:
            self._services.review.add()
        self._workbench.edit_field(self._fields.inputs[field.name])

    def _note_typing(self, field: Field, text: str) -> None:
        suggested = self._document.suggested_fields.get(field.name)
        self._document.typed.set_field(field, text, suggested)

    def _keep_focus(self) -> None:
        """Take the focus from a field's widget that is about to go."""
        focused = self._workbench.window().focusWidget()
        if focused is not None and self._fields.isAncestorOf(focused):
            self._workbench.leave_text_field()

    def _restore_typing(self, texts: dict[str, str]) -> None:
        widget = self._fields.restore_typing(texts)
        if widget is not None:
            self._workbench.focus_widget(widget)
