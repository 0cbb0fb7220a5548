"""Transcribing the shown video's speech for the timeline."""

from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction

from dvcapp.core.errors import ModelError
from dvcapp.core.jobs import Failed, Finished, Progress, Reply, RuntimeConfig, TranscribeJob
from dvcapp.core.progress import DownloadStage
from dvcapp.core.speech import Transcript
from dvcapp.media import transcripts
from dvcapp.ui.inference.job_queue import AuxiliaryTask, JobQueue
from dvcapp.ui.playback.player import Player
from dvcapp.ui.project.document import Document
from dvcapp.workflows.drafting.consent import speech_download


class TranscriptionController(QObject):
    """Shows the cached transcript, and has Whisper complete it between drafting jobs."""

    changed = Signal()
    noticed = Signal(str)

    def __init__(
        self,
        document: Document,
        player: Player,
        jobs: JobQueue,
        runtime: RuntimeConfig,
        show_speech: QAction,
    ) -> None:
        super().__init__(document)
        self._document = document
        self._player = player
        self._jobs = jobs
        self.runtime = runtime
        self._confirmed_model: str | None = None  # a size of Whisper that may be downloaded
        self._show_speech = show_speech
        self._job: TranscribeJob | None = None  # for the video and audio track that are shown
        self._unloadable_model: str | None = None  # the size of Whisper that has failed to load
        self.transcript: Transcript | None = None  # None when the speech lane is hidden
        self.is_stopped = False  # it has ended, failed or been cancelled for the shown video
        self.is_downloading = False  # the job's last reply was about downloading Whisper
        show_speech.toggled.connect(self._restart)
        jobs.aborted.connect(self._stop)
        jobs.job_ended.connect(self._update_queue)
        document.settings_changed.connect(self.schedule)

    def schedule(self) -> None:
        """Call this when the video or its audio track has changed."""
        media, size = self._player.media, self._document.project_settings.speech_model
        job = None
        if media is not None and media.has_audio and self._show_speech.isChecked():
            job = TranscribeJob(media.path, self.runtime, media.audio_track_index, size)
        if job == self._job:
            return
        self._job = job
        self.is_downloading = False
        self.transcript = None
        if job is not None and media is not None:
            self.transcript = transcripts.load(media, size)
            is_complete = self.transcript.transcribed_us >= media.duration_us
            self.is_stopped = is_complete or size == self._unloadable_model
            if not self.is_stopped and size != self._confirmed_model:
                self._hold_back_download()
        self._update_queue()
        self.changed.emit()

    def allow_download(self, size: str) -> None:
        """Call this when the user, and not only the project, has chosen a size of Whisper."""
        self._confirmed_model = size
        if self.is_stopped and self._job is not None and self._job.model == size:
            self._job = None  # so that it counts as new
            self.schedule()

    def _hold_back_download(self) -> None:
        download = speech_download(self._document.project_settings, self.runtime.pretrained_dir)
        if download is not None:
            self.is_stopped = True
            self.noticed.emit(
                f"To show speech, this project would {download}. To allow that, or to choose "
                "another size, use Model > Topic, glossary and speech."
            )

    def _update_queue(self) -> None:
        task = None
        if self._job is not None and not self.is_stopped:
            on_reply = partial(self._on_reply, self._job)
            task = AuxiliaryTask(self._job, on_reply, self._document.video)
        self._jobs.set_auxiliary_task(task)

    def _on_reply(self, job: TranscribeJob, reply: Reply) -> None:
        if isinstance(reply, Failed) and isinstance(reply.error, ModelError):
            self._unloadable_model = job.model
        if job != self._job:
            return
        is_downloading = isinstance(reply, Progress) and isinstance(reply.stage, DownloadStage)
        if is_downloading != self.is_downloading:
            self.is_downloading = is_downloading
            self.changed.emit()
        if isinstance(reply, Transcript):
            self.transcript = reply
            self.changed.emit()
        elif isinstance(reply, Finished | Failed):
            self._stop()

    def _stop(self) -> None:
        self.is_stopped = True
        self.changed.emit()

    def _restart(self) -> None:
        self._unloadable_model = None
        self.schedule()
