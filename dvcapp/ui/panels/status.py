"""The status bar, which reports the last action, the model's progress and the model's device."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QAction
from PySide6.QtWidgets import QProgressBar, QStatusBar

from dvcapp.ui.inference.job_queue import AuxiliaryTask, JobQueue
from dvcapp.ui.widgets import factory

_ANNOUNCEMENT_MS = 10_000


class StatusBar(QStatusBar):
    """Shows announcements on the left, and the running job, model and annotator on the right."""

    def __init__(self, cancel_action: QAction) -> None:
        super().__init__(sizeGripEnabled=False)
        self.announcement = factory.ElidedLabel()
        self.stage = factory.plain_label()
        self.model = factory.plain_label(role="muted")
        self.annotator = factory.plain_label(role="muted")
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setAccessibleName("Progress of the model's job")
        self._progress_bar.setFixedSize(90, 6)
        self._job_widgets = self.stage, self._progress_bar, factory.action_button(cancel_action)
        self._clear_timer = QTimer(self, interval=_ANNOUNCEMENT_MS, singleShot=True)
        self._clear_timer.timeout.connect(self.announcement.clear)
        self.setMinimumHeight(self.fontMetrics().height() + 14)
        self.addPermanentWidget(self.announcement, stretch=1)
        for widget in (*self._job_widgets, self.model, self.annotator):
            self.addPermanentWidget(widget)

    def announce(self, text: str) -> None:
        """Show a text for a few seconds, and have any screen reader say it."""
        self.announcement.setText(text)
        self._clear_timer.start()
        if QAccessible.isActive():
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, text))

    def show_jobs(self, jobs: JobQueue, current_video_id: str | None) -> None:
        """Show the progress of the running job, or hide those widgets if none is running."""
        progress = jobs.progress
        if progress.total:
            text = f"{progress.stage}: {progress.done} of {progress.total}"
        else:
            text = f"{progress.stage}…"
        note = _queue_note(jobs, current_video_id)
        self.stage.setText(f"{text} ({note})" if note else text)
        self._progress_bar.setRange(0, progress.total)
        self._progress_bar.setValue(progress.done)
        for widget in self._job_widgets:
            widget.setVisible(jobs.current is not None)

    def show_model(self, name: str, device: str | None) -> None:
        """Name the model and its device, which is None until the model is loaded."""
        if device:
            self.model.setText(f"Model {name} on {device}")
        else:
            self.model.setText(f"Model {name} is not loaded yet")


def _queue_note(jobs: JobQueue, current_video_id: str | None) -> str:
    """Say how many jobs are queued or, if none is, whether the job is about something else."""
    queued_count = sum(not isinstance(task, AuxiliaryTask) for task in jobs.waiting)
    if queued_count:
        note = f"{queued_count} more queued"
        time_left = jobs.eta.describe_remaining(queued_count + 1)
        return f"{note}, {time_left}" if time_left else note
    if jobs.current is None:
        return ""
    if jobs.current.video is None:
        return "fine-tuning"
    if jobs.current.video.id != current_video_id:
        return "for another video"
    return ""
