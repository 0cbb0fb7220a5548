"""The bar that stays visible for as long as an edit could not be saved."""

from PySide6.QtWidgets import QFrame

from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.widgets import factory


class UnsavedBar(QFrame):
    """Says why saving failed, and offers to retry, to save elsewhere, or to discard the edit."""

    def __init__(self, actions: ActionCollection) -> None:
        super().__init__()
        self.setObjectName("unsaved")  # style.qss refers to this name
        self.setAccessibleName("Unsaved edit")
        self.label = factory.plain_label(wrap=True)
        self.label.setMinimumWidth(200)  # without a minimum, a long path would widen the window
        buttons = [
            factory.action_button(actions[action_id], role="solid")
            for action_id in ("retry", "save_elsewhere", "discard")
        ]
        layout = factory.hbox(self.label, *buttons)
        layout.setStretchFactor(self.label, 1)
        layout.setContentsMargins(10, 4, 6, 4)
        self.setLayout(layout)
        self.hide()

    def show_reason(self, text: str | None) -> None:
        """Show the bar with this text, or hide it if the text is None."""
        self.label.setText(f"⚠ {text}" if text else "")
        self.setVisible(text is not None)
