"""The objects behind the window that are not widgets, and the signals that connect them."""

from PySide6.QtCore import QObject
from PySide6.QtGui import QImage

from dvcapp.core.time import SECOND_US
from dvcapp.media.probe import MediaInfo
from dvcapp.system.paths import sample_video
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.dataset.controller import QualityController
from dvcapp.ui.grounding.finder import FindController
from dvcapp.ui.grounding.scheduler import GroundingScheduler
from dvcapp.ui.grounding.verifier import VerifyController
from dvcapp.ui.inference.devices import DeviceController
from dvcapp.ui.inference.draft_scheduler import DraftScheduler
from dvcapp.ui.inference.finetuning import FinetuneController
from dvcapp.ui.inference.job_queue import JobQueue
from dvcapp.ui.inference.recaptioning import RecaptionController
from dvcapp.ui.inference.transcription import TranscriptionController
from dvcapp.ui.inspector.comparison import ModelComparison
from dvcapp.ui.inspector.trace_controller import TraceController
from dvcapp.ui.inspector.view_state import TraceViewState
from dvcapp.ui.playback.destinations import Destinations
from dvcapp.ui.playback.player import Player
from dvcapp.ui.plugin_warnings import PluginWarnings
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.last_positions import LastPositions
from dvcapp.ui.project.maintenance import Maintenance
from dvcapp.ui.project.media_loader import MediaLoader
from dvcapp.ui.project.navigation import NavigationController
from dvcapp.ui.project.opening import ProjectOpener
from dvcapp.ui.project.recovery import TypingRecovery
from dvcapp.ui.project.review import ReviewController
from dvcapp.ui.project.tasks import BackgroundTasks
from dvcapp.ui.project.undo import UndoController
from dvcapp.ui.project.video_queue import VideoQueue
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.timeline.media_previews import MediaPreviews
from dvcapp.ui.tracks.controller import TrackController
from dvcapp.workflows.models import ModelSelection

_SAMPLE_START_US = 5 * SECOND_US  # the sample fades in, so its first frame is black


class Services:
    """Creates one of each controller for a window, in the order in which they need each other."""

    def __init__(
        self,
        parent: QObject,
        model: ModelSelection,
        annotator: str | None,
        actions: ActionCollection,
        settings: UserSettings,
    ) -> None:
        self.settings = settings
        document = Document(parent, annotator)
        video_queue = VideoQueue(parent, document)
        player = Player(parent)
        self.document = document
        self.video_queue = video_queue
        self.player = player
        self.jobs = JobQueue(document)
        self.undo_controller = UndoController(document)
        self.tasks = BackgroundTasks(document)
        self.previews = MediaPreviews(parent, player.background_gate)
        self.navigation = NavigationController(document, video_queue, player, self.previews)
        self.review = ReviewController(
            document,
            video_queue,
            player,
            self.navigation,
            self.undo_controller,
            actions.shortcut_hint,
        )
        self.tracks = TrackController(document, player)
        self.draft_scheduler = DraftScheduler(
            document, video_queue, self.jobs, model, actions["draft_ahead"]
        )
        self.recaptioning = RecaptionController(
            document, self.jobs, self.draft_scheduler, actions["recaption"]
        )
        self.finetuning = FinetuneController(document, self.draft_scheduler)
        self.transcription = TranscriptionController(
            document, player, self.jobs, model.runtime, actions["speech"]
        )
        self.devices = DeviceController(document, self.jobs, self.draft_scheduler, settings)
        self.plugin_warnings = PluginWarnings(parent)
        self.last_positions = LastPositions(document, video_queue, player, settings)
        self.opener = ProjectOpener(document, self.last_positions)
        self.media_loader = MediaLoader(document, video_queue)
        self.destinations = Destinations(document, self.media_loader, player)
        self.recovery = TypingRecovery(document, settings)
        self.maintenance = Maintenance(document)
        self.quality = QualityController(document, self.navigation)
        self.grounding = GroundingScheduler(document, self.draft_scheduler)
        self.verifier = VerifyController(
            document, video_queue, self.grounding, actions["verify_always"]
        )
        self.finder = FindController(document, self.navigation, self.grounding)
        self.comparison = ModelComparison(document, self.jobs)
        self.traces = TraceController(document, self.draft_scheduler, self.jobs, self.comparison)
        self.trace_view = TraceViewState(self.traces, self.comparison, actions["stretch"])

        self.draft_scheduler.model_changed.connect(self._transcribe_on_model_device)
        document.summaries_loaded.connect(self.draft_scheduler.schedule)
        self.jobs.drafted.connect(self.verifier.follow)
        self.verifier.shown_video_verified.connect(self.quality.check_shown_video_again)
        self.verifier.all_verified.connect(self.quality.check_again)
        self.opener.about_to_close.connect(self.last_positions.save)
        self.opener.about_to_close.connect(self.jobs.close)
        self.opener.about_to_close.connect(self.finetuning.close)
        self.opener.opened.connect(self.recovery.recover)
        self.opener.probed.connect(self.media_loader.add_probed)
        self.media_loader.media_changed.connect(self._show_media)
        self.media_loader.relinked.connect(self.draft_scheduler.schedule)
        player.changed.connect(lambda: self.previews.set_media(player.media))
        player.looping = actions.is_checked("loop")
        actions["loop"].toggled.connect(self._set_looping)

    @property
    def shown_jobs(self) -> JobQueue:
        """The queue that the status bar shows and Cancel stops: the first that is running."""
        queues = self.jobs, self.grounding.jobs, self.finetuning.jobs
        return next((queue for queue in queues if queue.current is not None), self.jobs)

    def close(self) -> None:
        """Stop every thread and process, and close the project."""
        self.maintenance.close()
        self.tasks.close()
        self.last_positions.save()
        self.jobs.close()
        self.finetuning.close()
        self.devices.close()
        self.plugin_warnings.close()
        self.document.open(None)
        self.opener.close()
        self.media_loader.close()
        self.quality.close()
        self.verifier.close()
        self.finder.close()
        self.comparison.close()
        self.player.close()
        self.previews.close()

    def _show_media(self, media: MediaInfo | None, first_frame: QImage | None) -> None:
        is_sample = media is not None and media.path.resolve() == sample_video().resolve()
        if is_sample and self.player.time_us == 0:
            self.player.seek(_SAMPLE_START_US)
        self.player.load(media, first_frame)
        if media is None:
            selected = self.document.selected
            self.player.seek(selected.span.start_us if selected else 0)
        else:
            self.draft_scheduler.schedule()
        self.transcription.schedule()

    def _transcribe_on_model_device(self) -> None:
        self.transcription.runtime = self.draft_scheduler.model.runtime

    def _set_looping(self, is_on: bool) -> None:
        self.player.looping = is_on
