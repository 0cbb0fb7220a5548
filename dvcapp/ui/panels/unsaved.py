"""The bar that stays for as long as an edit is not saved."""

from PySide6.QtWidgets import QFrame

from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.widgets import factory


class UnsavedBar(QFrame):
    def __init__(self, commands: ActionCollection) -> None:
        super().__init__()
        self.setObjectName("unsaved")
        self.setAccessibleName("Not saved")
        self.label = factory.plain_label(wrap=True)
        self.label.setMinimumWidth(200)  # or a long path would widen the window
        names = "retry", "save_elsewhere", "discard"
        layout = factory.hbox(
            self.label, *(factory.action_button(commands[n], "solid") for n in names)
        )
        layout.setStretch(0, 1)
        layout.setContentsMargins(10, 4, 6, 4)
        self.setLayout(layout)
        self.hide()

    def show_reason(self, text: str | None) -> None:
        self.label.setText(f"⚠ {text}" if text else "")
        self.setVisible(text is not None)
