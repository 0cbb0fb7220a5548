"""Keeping the shown video's speech transcribed."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction

from dvcapp.core.errors import ModelError
from dvcapp.core.jobs import Failed, Finished, Reply, RuntimeConfig, TranscribeJob
from dvcapp.core.speech import Transcript
from dvcapp.media import transcripts
from dvcapp.ui.inference.job_queue import AuxiliaryTask, JobQueue
from dvcapp.ui.playback.player import Player
from dvcapp.ui.project.document import Document


class TranscriptionController(QObject):
    changed = Signal()

    def __init__(
        self,
        document: Document,
        player: Player,
        jobs: JobQueue,
        machine: RuntimeConfig,
        wanted: QAction,
    ) -> None:
        super().__init__(document)
        self._document = document
        self._player = player
        self._jobs = jobs
        self._machine = machine
        self._wanted = wanted
        self._job: TranscribeJob | None = None  # for what is shown
        self._broken: str | None = None  # the size of Whisper that cannot be loaded
        self.transcript: Transcript | None = None  # None where there is no lane
        self.is_stopped = False  # by an end, a failure or a cancel, until the video is shown again
        wanted.toggled.connect(self._restart)
        jobs.aborted.connect(self._stop)
        jobs.job_ended.connect(self._ask)

    def schedule(self) -> None:
        """Call this when the video, its sound track or the project's terms have changed."""
        media, size = self._player.media, self._document.project_settings.speech_model
        job = None
        if media is not None and media.has_audio and self._wanted.isChecked():
            job = TranscribeJob(media.path, self._machine, media.audio_track_index, size)
        if job == self._job:
            return
        self._job, self.transcript = job, None
        if job is not None and media is not None:
            self.transcript = transcripts.load(media.fingerprint, media.audio_track_index, size)
            self.is_stopped = (
                size == self._broken or self.transcript.transcribed_us >= media.duration_us
            )
        self._ask()
        self.changed.emit()

    def _ask(self) -> None:
        errand = None
        if (job := self._job) is not None and not self.is_stopped:
            errand = AuxiliaryTask(job, lambda reply: self._take(job, reply), self._document.video)
        self._jobs.set_auxiliary_task(errand)

    def _take(self, job: TranscribeJob, reply: Reply) -> None:
        if isinstance(reply, Failed) and isinstance(reply.error, ModelError):
            self._broken = job.model
        if job == self._job and isinstance(reply, Transcript):
            self.transcript = reply
            self.changed.emit()
        elif job == self._job and isinstance(reply, Finished | Failed):
            self._stop()

    def _stop(self) -> None:
        self.is_stopped = True
        self.changed.emit()

    def _restart(self) -> None:
        self._broken = None
        self.schedule()
