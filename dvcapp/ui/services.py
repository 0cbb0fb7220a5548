"""Everything behind the window that is not a widget, wired together."""

from PySide6.QtCore import QObject
from PySide6.QtGui import QImage

from dvcapp.media.probe import MediaInfo
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.dataset.controller import QualityController
from dvcapp.ui.inference.draft_scheduler import DraftScheduler
from dvcapp.ui.inference.finetuning import FinetuneController
from dvcapp.ui.inference.job_queue import JobQueue
from dvcapp.ui.inference.transcription import TranscriptionController
from dvcapp.ui.inspector.comparison import ModelComparison
from dvcapp.ui.inspector.trace_controller import TraceController
from dvcapp.ui.inspector.view_state import TraceViewState
from dvcapp.ui.playback.player import Player
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.last_positions import LastPositions
from dvcapp.ui.project.maintenance import Maintenance
from dvcapp.ui.project.media_loader import MediaLoader
from dvcapp.ui.project.navigation import NavigationController
from dvcapp.ui.project.opening import ProjectOpener
from dvcapp.ui.project.recovery import TypingRecovery
from dvcapp.ui.project.review import ReviewController
from dvcapp.ui.project.tasks import BackgroundTasks
from dvcapp.ui.project.video_queue import VideoQueue
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.timeline.media_previews import MediaPreviews
from dvcapp.workflows.models import ModelSelection


class Services:
    def __init__(
        self,
        owner: QObject,
        model: ModelSelection,
        annotator: str | None,
        commands: ActionCollection,
        settings: UserSettings,
    ) -> None:
        self.settings = settings
        self.document = document = Document(owner, annotator)
        self.video_queue = worklist = VideoQueue(owner, document)
        self.player = player = Player(owner)
        self.jobs = JobQueue(owner)
        self.tasks = BackgroundTasks(document)
        self.previews = MediaPreviews(owner, player.decoder.idle)
        self.navigation = NavigationController(document, worklist, player, self.previews)
        self.review = ReviewController(
            document, worklist, player, self.navigation, commands.shortcut_hint
        )
        self.draft_scheduler = DraftScheduler(
            document, worklist, self.jobs, model, commands["draft_ahead"]
        )
        self.finetuning = FinetuneController(document, self.draft_scheduler)
        self.transcription = TranscriptionController(
            document, player, self.jobs, model.runtime, commands["speech"]
        )
        self.last_positions = LastPositions(document, worklist, player, settings)
        self.opener = ProjectOpener(document, self.last_positions)
        self.media_loader = MediaLoader(document, worklist)
        self.recovery = TypingRecovery(document, settings)
        self.maintenance = Maintenance(document)
        self.quality = QualityController(document, self.navigation)
        self.comparison = ModelComparison(document, self.jobs)
        self.traces = TraceController(document, self.draft_scheduler, self.jobs, self.comparison)
        self.trace_view = TraceViewState(self.traces, self.comparison, commands["stretch"])
        document.summaries_loaded.connect(self.draft_scheduler.schedule)
        self.opener.about_to_close.connect(self.last_positions.save)
        self.opener.about_to_close.connect(self.jobs.close)
        self.opener.about_to_close.connect(self.finetuning.close)
        self.opener.opened.connect(self.recovery.recover)
        self.opener.probed.connect(self.media_loader.add_probed)
        self.media_loader.media_changed.connect(self._show_media)
        player.changed.connect(lambda: self.previews.set_media(player.media))
        player.looping = commands.is_checked("loop")
        commands["loop"].toggled.connect(lambda on: setattr(player, "looping", on))

    def close(self) -> None:
        self.maintenance.close()
        self.tasks.close()
        self.last_positions.save()
        self.jobs.close()
        self.finetuning.close()
        self.document.open(None)
        for part in (
            self.opener,
            self.media_loader,
            self.quality,
            self.comparison,
            self.player,
            self.previews,
        ):
            part.close()

    def _show_media(self, media: MediaInfo | None, first: QImage | None) -> None:
        self.player.load(media, first)
        if media is None:
            self.player.seek(0)
        else:
            self.draft_scheduler.schedule()
        self.transcription.schedule()
