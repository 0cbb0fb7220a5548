"""The controls in the timeline's title bar."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSlider, QWidget

from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.inference.draft_scheduler import MAX_DETAIL
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.factory import action_button, plain_label

_GROUP_GAP_PX = 10
_SLIDER_GAP_PX = 16


class TimelineTools(QWidget):
    """A slider for the granularity of the drafts, and the timeline's toggle and zoom buttons."""

    granularity_changed = Signal(int)  # 0 is the default, and higher values give shorter events

    def __init__(self, actions: ActionCollection) -> None:
        super().__init__()
        self.granularity = QSlider(Qt.Orientation.Horizontal)
        self.granularity.setTracking(False)
        self.granularity.setPageStep(1)
        self.granularity.setRange(-MAX_DETAIL, MAX_DETAIL)
        self.granularity.setFixedWidth(80)
        self.granularity.setAccessibleName("Granularity of the drafts")
        self.granularity.setToolTip(
            "Replace the undecided drafts with fewer, longer events or with more, shorter ones."
        )
        factory.set_tab_focus(self.granularity, *factory.HORIZONTAL_KEYS)
        self.granularity.valueChanged.connect(self.granularity_changed)
        self.setLayout(
            factory.hbox(
                plain_label("Drafts: coarser", role="muted"),
                self.granularity,
                plain_label("finer", role="muted"),
                _SLIDER_GAP_PX,
                action_button(actions["snap"]),
                action_button(actions["link_boundaries"]),
                action_button(actions["follow"]),
                action_button(actions["spectrogram"]),
                _GROUP_GAP_PX,
                action_button(actions["zoom_out"]),
                action_button(actions["zoom_in"]),
                action_button(actions["zoom_all"]),
            )
        )

    def show_granularity(self, granularity: int, *, enabled: bool) -> None:
        """Move the slider without emitting a signal, unless the user is dragging it."""
        self.granularity.setEnabled(enabled)
        if not self.granularity.isSliderDown():
            self.blockSignals(True)
            self.granularity.setValue(granularity)
            self.blockSignals(False)
