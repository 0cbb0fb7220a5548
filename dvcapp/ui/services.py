"""Everything behind the window that is not a widget, wired together."""

from PySide6.QtCore import QObject
from PySide6.QtGui import QImage

from dvcapp.media.probe import Media
from dvcapp.ui.actions.collection import Commands
from dvcapp.ui.dataset.controller import Desk
from dvcapp.ui.inference.draft_scheduler import Drafter
from dvcapp.ui.inference.finetuning import Learner
from dvcapp.ui.inference.job_queue import Jobs
from dvcapp.ui.inference.transcription import Listener
from dvcapp.ui.inspector.comparison import Contest
from dvcapp.ui.inspector.trace_controller import Study
from dvcapp.ui.inspector.view_state import Lens
from dvcapp.ui.playback.player import Player
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.last_positions import Places
from dvcapp.ui.project.maintenance import Upkeep
from dvcapp.ui.project.media_loader import Loader
from dvcapp.ui.project.navigation import Navigation
from dvcapp.ui.project.opening import Opener
from dvcapp.ui.project.recovery import Recovery
from dvcapp.ui.project.review import Review
from dvcapp.ui.project.tasks import Tasks
from dvcapp.ui.project.video_queue import Worklist
from dvcapp.ui.settings import Settings
from dvcapp.ui.timeline.media_previews import Survey
from dvcapp.workflows.models import Model


class Parts:
    def __init__(
        self,
        owner: QObject,
        model: Model,
        annotator: str | None,
        commands: Commands,
        settings: Settings,
    ) -> None:
        self.settings = settings
        self.document = document = Document(owner, annotator)
        self.worklist = worklist = Worklist(owner, document)
        self.player = player = Player(owner)
        self.jobs = Jobs(owner)
        self.tasks = Tasks(document)
        self.survey = Survey(owner, player.pictures.settled)
        self.navigation = Navigation(document, worklist, player, self.survey)
        self.review = Review(document, worklist, player, self.navigation, commands.hint)
        self.drafter = Drafter(document, worklist, self.jobs, model, commands["draft_ahead"])
        self.learner = Learner(document, self.drafter)
        self.listener = Listener(document, player, self.jobs, model.machine, commands["speech"])
        self.places = Places(document, worklist, player, settings)
        self.opener = Opener(document, self.places)
        self.loader = Loader(document, worklist)
        self.recovery = Recovery(document, settings)
        self.upkeep = Upkeep(document)
        self.desk = Desk(document, self.navigation)
        self.contest = Contest(document, self.jobs)
        self.study = Study(document, self.drafter, self.jobs, self.contest)
        self.lens = Lens(self.study, self.contest, commands["stretch"])
        document.summarised.connect(self.drafter.attend)
        self.opener.switching.connect(self.places.save)
        self.opener.switching.connect(self.jobs.close)
        self.opener.switching.connect(self.learner.close)
        self.opener.opened.connect(self.recovery.recover)
        self.opener.probed.connect(self.loader.offer)
        self.loader.media_changed.connect(self._show_media)
        player.changed.connect(lambda: self.survey.show(player.media))
        player.looping = commands.is_on("loop")
        commands["loop"].toggled.connect(lambda on: setattr(player, "looping", on))

    def close(self) -> None:
        self.upkeep.close()
        self.tasks.close()
        self.places.save()
        self.jobs.close()
        self.learner.close()
        self.document.open(None)
        for part in (self.opener, self.loader, self.desk, self.contest, self.player, self.survey):
            part.close()

    def _show_media(self, media: Media | None, first: QImage | None) -> None:
        self.player.load(media, first)
        if media is None:
            self.player.seek(0)
        else:
            self.drafter.attend()
        self.listener.attend()
