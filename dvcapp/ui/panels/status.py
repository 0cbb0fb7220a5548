"""The status bar: what was just done, the model's progress, and where it runs."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QAction
from PySide6.QtWidgets import QProgressBar, QStatusBar

from dvcapp.ui.inference.job_queue import AuxiliaryTask, JobQueue
from dvcapp.ui.widgets import factory

_ANNOUNCE_MS = 10_000


class StatusBar(QStatusBar):
    def __init__(self, cancel: QAction) -> None:
        super().__init__(sizeGripEnabled=False)
        self.announcement = factory.ElidedLabel()
        self.stage = factory.plain_label()
        self.model = factory.plain_label(role="muted")
        self.annotator = factory.plain_label(role="muted")
        self._bar = factory.with_accessible_name(
            QProgressBar(textVisible=False), "The model's progress"
        )
        self._bar.setFixedSize(90, 6)
        self._cancel = factory.action_button(cancel)
        self._fading = QTimer(self, interval=_ANNOUNCE_MS, singleShot=True)
        self._fading.timeout.connect(self.announcement.clear)
        self.setMinimumHeight(self.fontMetrics().height() + 14)
        self.addPermanentWidget(self.announcement, 1)
        for widget in (self.stage, self._bar, self._cancel, self.model, self.annotator):
            self.addPermanentWidget(widget)

    def announce(self, text: str) -> None:
        self.announcement.setText(text)
        self._fading.start()
        if QAccessible.isActive():
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, text))

    def show_jobs(self, jobs: JobQueue, shown_id: str | None) -> None:
        progress, current = jobs.progress, jobs.current
        text = progress.stage + (
            f": {progress.done} of {progress.total}" if progress.total else "…"
        )
        notes = []
        if current is not None and (current.video is None or current.video.id != shown_id):
            notes = ["another video" if current.video else "learning"]
        if waiting := sum(not isinstance(work, AuxiliaryTask) for work in jobs.waiting):
            notes = [f"{waiting} more waiting", jobs.eta.describe_remaining(waiting + 1)]
        self.stage.setText(f"{text} ({', '.join(filter(None, notes))})" if notes else text)
        self._bar.setRange(0, progress.total)
        self._bar.setValue(progress.done)
        for widget in (self.stage, self._bar, self._cancel):
            widget.setVisible(current is not None)

    def show_model(self, name: str, device: str | None) -> None:
        self.model.setText(f"Model {name}" + (f" on {device}" if device else ", not loaded"))
