"""A field for a time, in the format that the rest of the window shows."""

import re
import unicodedata

from PySide6.QtCore import Qt
from PySide6.QtGui import QValidator
from PySide6.QtWidgets import QDoubleSpinBox

from dvcapp.core.time import format_timestamp, to_us
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.list_view import column_width

_MAX_SECONDS = 999_999
_STEP_S = 0.1
_WIDEST_TIME = "000:00.000"
_WHOLE_TIME = re.compile(r"([0-9]{1,9}:){0,2}([0-9]{1,9}\.?[0-9]*|\.[0-9]+)")
_PARTIAL_TIME = re.compile(r"[0-9:.]*")
_DECIMAL_MARKS = str.maketrans(",。", "..")


class TimeField(QDoubleSpinBox):
    """Shows a time as `1:02.500`, and also reads `62.5`, `62,5` and `0:01:02.5`.

    Its value is in seconds. Up and Down change it by a tenth.
    """

    def __init__(self, name: str) -> None:
        super().__init__(decimals=3, maximum=_MAX_SECONDS, singleStep=_STEP_S)
        self.setAccessibleName(name)
        self.setToolTip(f"{name} of the event. Type minutes:seconds, or seconds alone.")
        self.setKeyboardTracking(False)
        self.setButtonSymbols(self.ButtonSymbols.NoButtons)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setFixedWidth(column_width(self.fontMetrics(), _WIDEST_TIME) + 4)
        factory.reserve_keys(self, *factory.ENTER_KEYS, *factory.VERTICAL_KEYS)

    def revert(self) -> None:
        """Drop what has been typed, and show the value again."""
        self.lineEdit().setText(self.textFromValue(self.value()))

    def textFromValue(self, seconds: float) -> str:
        return format_timestamp(to_us(seconds))

    def valueFromText(self, text: str) -> float:
        text = _plain(text)
        if not _WHOLE_TIME.fullmatch(text):
            return self.value()
        seconds = 0.0
        for part in text.split(":"):
            seconds = 60 * seconds + float(part)
        return min(seconds, _MAX_SECONDS)

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        state = QValidator.State.Invalid
        if _WHOLE_TIME.fullmatch(_plain(text)):
            state = QValidator.State.Acceptable
        elif _PARTIAL_TIME.fullmatch(_plain(text)):
            state = QValidator.State.Intermediate
        return state, text, position

    def fixup(self, text: str) -> str:
        """Leave an unfinished time as it is. Qt would take its comma for a thousands separator."""
        return text


def _plain(text: str) -> str:
    """Return a typed time in ASCII. An input method may give full-width digits."""
    return unicodedata.normalize("NFKC", text).translate(_DECIMAL_MARKS).strip()
