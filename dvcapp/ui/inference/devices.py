"""Finding out this machine's devices in the background, and recommending a model for its GPU."""

from PySide6.QtCore import QObject, Signal

from dvcapp.core.devices import DeviceList
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import ListDevicesJob, Reply
from dvcapp.system.paths import BUILT_IN_MODELS
from dvcapp.ui.inference.draft_scheduler import DraftScheduler
from dvcapp.ui.inference.job_queue import AuxiliaryTask, JobQueue
from dvcapp.ui.project.document import Document
from dvcapp.ui.settings import UserSettings

_RECOMMENDED_KEY = "recommended_model"  # whether the user has had the recommendation
_CHECKED_GPU_KEY = "checked_gpu"  # the last GPU that was found too small for one
_GPU_LABELS = "CUDA", "MPS"


class DeviceController(QObject):
    """Lists the devices once, in a model process of its own, when they are first needed."""

    changed = Signal()  # `devices` or `error`
    noticed = Signal(str)

    def __init__(
        self,
        document: Document,
        drafting_jobs: JobQueue,
        scheduler: DraftScheduler,
        settings: UserSettings,
    ) -> None:
        super().__init__(document)
        self._drafting_jobs = drafting_jobs
        self._scheduler = scheduler
        self._settings = settings
        self._gpu_label: str | None = None  # of the GPU for which to recommend a model
        self.devices: DeviceList | None = None
        self.error: UserError | None = None
        self.jobs = JobQueue(document)
        self.jobs.failed.connect(self._set_error)
        self.jobs.job_ended.connect(self.jobs.close)  # this frees the process's memory
        drafting_jobs.job_ended.connect(self._consider_recommending)

    def request(self) -> None:
        """Start to list the devices, unless that is done or under way."""
        if self.devices is None and self.jobs.current is None:
            self.error = None
            self.jobs.set_auxiliary_task(AuxiliaryTask(ListDevicesJob(), self._on_reply))

    def close(self) -> None:
        self.jobs.close()

    def _on_reply(self, reply: Reply) -> None:
        if isinstance(reply, DeviceList):
            self.devices = reply
            self.changed.emit()
            self._recommend()

    def _set_error(self, error: UserError) -> None:
        self.error = error
        self.changed.emit()

    def _consider_recommending(self) -> None:
        """Look into a GPU once a built-in model has drafted on it."""
        label = self._drafting_jobs.device
        if label is None or not label.startswith(_GPU_LABELS) or label == self._gpu_label:
            return
        if self._scheduler.model.captioner_text not in BUILT_IN_MODELS:
            return
        settings = self._settings
        if (
            not settings.get(_RECOMMENDED_KEY, False)
            and settings.get(_CHECKED_GPU_KEY, "") != label
        ):
            self._gpu_label = label
            self.request()
            self._recommend()

    def _recommend(self) -> None:
        if self.devices is None or self._gpu_label is None:
            return
        from dvcapp.workflows.model_catalog import recommend  # it would slow the window's start

        self._settings.set(_CHECKED_GPU_KEY, self._gpu_label)
        gpu = next((each for each in self.devices.devices if each.label == self._gpu_label), None)
        pretrained_dir = self._scheduler.model.runtime.pretrained_dir
        advice = None if gpu is None else recommend(gpu, pretrained_dir)
        if advice is not None:
            self._settings.set(_RECOMMENDED_KEY, True)
            self.noticed.emit(f"{advice} To try it, use Model > Choose the model.")
