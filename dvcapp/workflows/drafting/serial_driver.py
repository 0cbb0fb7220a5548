"""The driver of a batch that one model process drafts, a video after another."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import AnalyzeJob, DraftAheadJob, Failed, Notice, Progress, RunStarted
from dvcapp.media.probe import MediaInfo, probe
from dvcapp.runner.local import LocalRunner
from dvcapp.store.database import ProjectError
from dvcapp.workflows.drafting.batch_report import BatchCallbacks, BatchResult
from dvcapp.workflows.drafting.eta import ThroughputMeter
from dvcapp.workflows.drafting.planning import BatchPlanner
from dvcapp.workflows.drafting.probing import ProbedFiles, probed_groups
from dvcapp.workflows.namesakes import NameResolver
from dvcapp.workflows.videos import match_video, register_video


class SerialDriver:
    """Runs each video's tasks in turn, and saves and reports each draft as it arrives.

    Before a group of short videos, the model process is told to draft them together and keep the
    results. Nothing is written then. Each video is still planned, run and saved in its turn, which
    only takes less time. So if that job fails or its process dies, the videos are drafted singly,
    and none but a bad one is reported.
    """

    def __init__(
        self,
        planner: BatchPlanner,
        runner: LocalRunner,
        callbacks: BatchCallbacks,
        result: BatchResult,
    ) -> None:
        self._planner = planner
        self._project = planner.project
        self._runner = runner
        self._callbacks = callbacks
        self._result = result
        self._names = NameResolver()
        self._meter = ThroughputMeter()

    def draft(self, files: Sequence[Path]) -> None:
        position = 0
        with closing(probed_groups(files)) as groups:
            for group in groups:
                is_drafted_ahead = self._draft_ahead(group)
                drafted_before = self._result.drafted
                for file, media in group.items():
                    label = self._meter.annotate(file.name, len(files) - position)
                    self._callbacks.progress(label, position, len(files))
                    position += 1
                    if self._draft_or_report(file, media) and not is_drafted_ahead:
                        self._meter.count_videos()
                if is_drafted_ahead:  # all at once, since they took their time together
                    self._meter.count_videos(self._result.drafted - drafted_before)

    def _draft_ahead(self, group: ProbedFiles) -> bool:
        """Have a group's short videos drafted together, and return whether it has several."""
        if len(group) < 2 or not self._planner.model_drafts_ahead:
            return False
        likely_jobs = (self._job_to_share(file, media) for file, media in group.items() if media)
        jobs = [job for job in likely_jobs if job is not None]
        if len(jobs) < 2:
            return False
        assert jobs[0].video is not None
        self._meter.start()
        for reply in self._runner.replies(DraftAheadJob.of(jobs)):
            if isinstance(reply, Failed) and isinstance(reply.error, ModelError):
                raise reply.error
            if isinstance(reply, Progress | Notice):
                self._callbacks.on_reply(jobs[0].video, reply)
        return True

    def _job_to_share(self, file: Path, media: MediaInfo) -> AnalyzeJob | None:
        """Return the job that a file will get if nothing changes, if it can be drafted ahead."""
        video = match_video(self._project, media, self._planner.name_of(file), self._names)
        try:
            task = next(self._planner.tasks_for(file, video, warn=lambda _: None), None)
        except UserError:  # it is raised again in the file's turn
            return None
        if task is None or not isinstance(task.job, AnalyzeJob):
            return None
        return task.job if self._planner.can_draft_ahead(task.job) else None

    def _draft_or_report(self, file: Path, media: MediaInfo | None) -> bool:
        """Add a file to the batch's result, and return whether it counts as drafted."""
        try:
            has_tasks = self._run_tasks(file, media)
        except (ModelError, ProjectError):
            raise
        except UserError as error:
            self._callbacks.on_failure(error)
            self._result.failed += 1
            return False
        if has_tasks:
            self._result.drafted += 1
        else:
            self._result.already_done += 1
        return has_tasks

    def _run_tasks(self, file: Path, media: MediaInfo | None) -> bool:
        """Register a file and run its tasks, and return whether it had any."""
        if media is None or not media.is_up_to_date():
            media = probe(file)
        notice = self._callbacks.notice
        name = self._planner.name_of(file)
        video = register_video(self._project, media, name, notice, self._names)
        has_tasks = False
        for task in self._planner.tasks_for(file, video, notice):
            has_tasks = True
            for reply in self._runner.replies(task.job):
                task.save_reply(self._project, reply)
                if isinstance(reply, Failed):
                    raise reply.error
                if isinstance(reply, RunStarted):  # the model has loaded
                    self._meter.start()
                self._callbacks.on_reply(video, reply)
        return has_tasks
