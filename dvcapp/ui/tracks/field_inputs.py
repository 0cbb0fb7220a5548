"""The widgets in which one field's value is picked or typed."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCompleter, QLineEdit, QToolButton, QWidget

from dvcapp.core.annotation.fields import (
    CHOICE_SEPARATOR,
    Field,
    FieldType,
    chosen_names,
    format_value,
)
from dvcapp.core.annotation.records import FieldValue
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.flow_layout import FlowLayout

MAX_CHOICE_BUTTONS = 24  # more choices than this are typed, with completion


class ChoiceButtons(QWidget):
    """A button for each choice, or for yes and no. Clicking a checked one clears it."""

    picked = Signal(object)  # the field's new value, or None

    def __init__(self, field: Field) -> None:
        super().__init__()
        self._field = field
        self._value: FieldValue | None = None
        self._is_suggested = False
        self.buttons: dict[str, QToolButton] = {}  # by the choice's name
        layout = FlowLayout()
        self.setLayout(layout)
        choices = {choice.name: (choice.key, choice.description) for choice in field.choices}
        if field.type is FieldType.YES_NO:
            choices = {format_value(value): ("", "") for value in (True, False)}
        for name, (key, description) in choices.items():
            button = QToolButton()
            button.setCheckable(True)
            button.setText(f"{key} {name}".strip().replace("&", "&&"))
            button.setAccessibleName(f"{field.name}: {name}")
            button.setToolTip(factory.plain_tooltip(description) if description else "")
            button.setProperty("role", "choice")
            factory.set_tab_focus(button, Qt.Key.Key_Space, *factory.HORIZONTAL_KEYS)
            button.clicked.connect(partial(self._on_clicked, name))
            layout.addWidget(button)
            self.buttons[name] = button
        if self.buttons:
            self.setFocusProxy(next(iter(self.buttons.values())))

    def show_value(self, value: FieldValue | None, *, is_drafted: bool, is_suggested: bool) -> None:
        """Check the value's buttons. A suggested value is one that is not yet in the event."""
        self._value = value
        self._is_suggested = is_suggested
        names = () if value is None else chosen_names(value)
        for name, button in self.buttons.items():
            button.setChecked(name in names)
            factory.set_style_property(button, "drafted", is_drafted)

    def _on_clicked(self, name: str, _checked: bool = False) -> None:
        if self._field.type is FieldType.CHOICES:
            self.picked.emit(self._field.toggled(self._value, name))
        elif self.buttons[name].isChecked() or self._is_suggested:
            self.picked.emit(self._field.parse(name))
        else:
            self.picked.emit(None)


class ValueLine(QLineEdit):
    """One line for a number, or for choices that are too many for buttons."""

    def __init__(self, field: Field) -> None:
        super().__init__()
        factory.reserve_keys(self, *factory.ENTER_KEYS, *factory.VERTICAL_KEYS, *factory.PAGE_KEYS)
        if field.type is FieldType.NUMBER:
            self.setPlaceholderText("A number")
            return
        is_several = field.type is FieldType.CHOICES
        self.setPlaceholderText("Choices, with ; between them" if is_several else "Type a choice")
        completer = (_LastChoiceCompleter if is_several else QCompleter)(field.choice_names, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        self.setCompleter(completer)


class _LastChoiceCompleter(QCompleter):
    """Completes the last of several choices, and keeps those before it."""

    def splitPath(self, path: str) -> list[str]:
        return [path.rpartition(";")[2].strip()]

    def pathFromIndex(self, index: object) -> str:
        line = self.widget()
        assert isinstance(line, QLineEdit)
        earlier = [name.strip() for name in line.text().split(";")[:-1]]
        return CHOICE_SEPARATOR.join([*earlier, super().pathFromIndex(index)])  # type: ignore[arg-type]
