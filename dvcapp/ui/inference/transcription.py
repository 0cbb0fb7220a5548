"""Keeping the shown video's speech transcribed."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction

from dvcapp.core.errors import ModelError
from dvcapp.core.jobs import Failed, Finished, Machine, Reply, SpeechJob
from dvcapp.core.speech import Transcript
from dvcapp.media import transcripts
from dvcapp.ui.inference.job_queue import Errand, Jobs
from dvcapp.ui.playback.player import Player
from dvcapp.ui.project.document import Document


class Listener(QObject):
    changed = Signal()

    def __init__(
        self, document: Document, player: Player, jobs: Jobs, machine: Machine, wanted: QAction
    ) -> None:
        super().__init__(document)
        self._document = document
        self._player = player
        self._jobs = jobs
        self._machine = machine
        self._wanted = wanted
        self._job: SpeechJob | None = None  # for what is shown
        self._broken: str | None = None  # the size of Whisper that cannot be loaded
        self.transcript: Transcript | None = None  # None where there is no lane
        self.stopped = False  # by an end, a failure or a cancel, until the video is shown again
        wanted.toggled.connect(self._restart)
        jobs.given_up.connect(self._stop)
        jobs.ended.connect(self._ask)

    def attend(self) -> None:
        """Call this when the video, its sound track or the project's terms have changed."""
        media, size = self._player.media, self._document.terms.speech_model
        job = None
        if media is not None and media.has_sound and self._wanted.isChecked():
            job = SpeechJob(media.path, self._machine, media.track, size)
        if job == self._job:
            return
        self._job, self.transcript = job, None
        if job is not None and media is not None:
            self.transcript = transcripts.load(media.fingerprint, media.track, size)
            self.stopped = size == self._broken or self.transcript.heard_us >= media.duration_us
        self._ask()
        self.changed.emit()

    def _ask(self) -> None:
        errand = None
        if (job := self._job) is not None and not self.stopped:
            errand = Errand(job, lambda reply: self._take(job, reply), self._document.video)
        self._jobs.set_errand(errand)

    def _take(self, job: SpeechJob, reply: Reply) -> None:
        if isinstance(reply, Failed) and isinstance(reply.error, ModelError):
            self._broken = job.model
        if job == self._job and isinstance(reply, Transcript):
            self.transcript = reply
            self.changed.emit()
        elif job == self._job and isinstance(reply, Finished | Failed):
            self._stop()

    def _stop(self) -> None:
        self.stopped = True
        self.changed.emit()

    def _restart(self) -> None:
        self._broken = None
        self.attend()
