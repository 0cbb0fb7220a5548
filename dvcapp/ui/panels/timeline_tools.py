"""The controls in the timeline's title."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSlider, QWidget

from dvcapp.ui.actions.collection import Commands
from dvcapp.ui.inference.draft_scheduler import MOST_DETAIL
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.factory import button, plain_label


class TimelineTools(QWidget):
    detail_chosen = Signal(int)

    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self.detail = QSlider(Qt.Orientation.Horizontal)
        self.detail.setTracking(False)
        self.detail.setPageStep(1)
        self.detail.setRange(-MOST_DETAIL, MOST_DETAIL)
        self.detail.setFixedWidth(80)
        self.detail.setAccessibleName("Coarser or finer drafts")
        self.detail.setToolTip("Replace the undecided drafts with coarser or finer ones")
        factory.reached_by_tab(self.detail, *factory.HORIZONTAL)
        self.detail.valueChanged.connect(self.detail_chosen)
        switches = (button(commands[name]) for name in ("snap", "follow", "spectrogram"))
        zooms = (button(commands[name]) for name in ("zoom_out", "zoom_in", "zoom_all"))
        grain = plain_label("Drafts: coarser", "muted"), self.detail, plain_label("finer", "muted")
        self.setLayout(factory.row(*grain, 16, *switches, 10, *zooms))

    def show_detail(self, detail: int, *, enabled: bool) -> None:
        self.detail.setEnabled(enabled)
        if not self.detail.isSliderDown():
            self.blockSignals(True)
            self.detail.setValue(detail)
            self.blockSignals(False)
