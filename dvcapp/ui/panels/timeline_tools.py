"""The controls in the timeline's title."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSlider, QWidget

from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.inference.draft_scheduler import MAX_DETAIL
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.factory import action_button, plain_label


class TimelineTools(QWidget):
    granularity_changed = Signal(int)

    def __init__(self, commands: ActionCollection) -> None:
        super().__init__()
        self.granularity = QSlider(Qt.Orientation.Horizontal)
        self.granularity.setTracking(False)
        self.granularity.setPageStep(1)
        self.granularity.setRange(-MAX_DETAIL, MAX_DETAIL)
        self.granularity.setFixedWidth(80)
        self.granularity.setAccessibleName("Coarser or finer drafts")
        self.granularity.setToolTip("Replace the undecided drafts with coarser or finer ones")
        factory.set_tab_focus(self.granularity, *factory.HORIZONTAL_KEYS)
        self.granularity.valueChanged.connect(self.granularity_changed)
        switches = (action_button(commands[name]) for name in ("snap", "follow", "spectrogram"))
        zooms = (action_button(commands[name]) for name in ("zoom_out", "zoom_in", "zoom_all"))
        grain = (
            plain_label("Drafts: coarser", "muted"),
            self.granularity,
            plain_label("finer", "muted"),
        )
        self.setLayout(factory.hbox(*grain, 16, *switches, 10, *zooms))

    def show_granularity(self, detail: int, *, enabled: bool) -> None:
        self.granularity.setEnabled(enabled)
        if not self.granularity.isSliderDown():
            self.blockSignals(True)
            self.granularity.setValue(detail)
            self.blockSignals(False)
