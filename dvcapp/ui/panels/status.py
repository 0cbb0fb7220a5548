"""The status bar: what was just saved, the model's progress, and where it runs."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QProgressBar, QStatusBar, QToolButton

from dvcapp.ui import theme
from dvcapp.ui.jobs import Jobs

_ANNOUNCE_MS = 6000


class StatusBar(QStatusBar):
    def __init__(self, cancel: QAction, model: str) -> None:
        super().__init__()
        self._model_name = model
        self.stage = theme.plain_label()
        self.model = theme.plain_label(colour=theme.MUTED)
        self.annotator = theme.plain_label(colour=theme.MUTED)
        self._bar = QProgressBar(textVisible=False)
        self._bar.setFixedSize(140, 12)
        self._cancel = QToolButton()
        self._cancel.setDefaultAction(cancel)
        self.setMinimumHeight(self._cancel.sizeHint().height() + 6)
        for widget in (self.stage, self._bar, self._cancel, self.model, self.annotator):
            self.addPermanentWidget(widget)

    def announce(self, text: str) -> None:
        self.showMessage(text, _ANNOUNCE_MS)

    def show_jobs(self, jobs: Jobs) -> None:
        progress = jobs.progress
        count = f": {progress.done} of {progress.total}" if progress.total else "…"
        queue = f" ({len(jobs.waiting)} more waiting)" if jobs.waiting else ""
        self.stage.setText(f"{progress.stage}{count}{queue}")
        self._bar.setRange(0, progress.total)
        self._bar.setValue(progress.done)
        for widget in (self.stage, self._bar, self._cancel):
            widget.setVisible(jobs.current is not None)
        where = f" on {jobs.device}" if jobs.device else ", not loaded"
        self.model.setText(f"Model {self._model_name}{where}")
