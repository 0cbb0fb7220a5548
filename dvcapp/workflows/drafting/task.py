"""One video's pass through the model, saved as it happens."""

import hashlib
from dataclasses import replace
from typing import Self

from dvcapp.core.annotation.records import Draft, Video
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import (
    AnalyzeJob,
    BoundaryScores,
    Cancelled,
    Failed,
    Finished,
    JobOutcome,
    Reply,
    RunStarted,
    SuggestJob,
    TrialJob,
    VideoJob,
)
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial
from dvcapp.store.project import Project
from dvcapp.workflows.models import ModelSelection


class DraftTask:
    """Makes a video's job, and writes its replies to the project as a new run."""

    def __init__(
        self,
        project: Project,
        video: Video,
        model: ModelSelection,
        spans: tuple[Span, ...] | None = None,
        *,
        detail: int = 0,
        taken: tuple[Span, ...] = (),
    ) -> None:
        if video.path is None:
            raise UserError(video.name, "the project has no file for it", "Add its video file.")
        self.video, hints = video, project.settings.prompt_context
        self.job: VideoJob = AnalyzeJob(
            video.path, model.checkpoint, model.runtime, spans, detail, taken, model.proposer, hints
        )
        self._project = project
        self._model = model
        asked = spans and sorted((span.start_us, span.end_us) for span in spans)
        request = (
            f"{model.sha256} {model.proposer_sha256} {video.fingerprint} {asked} "
            f"{hints.hashed_text}"
        )
        self._request = hashlib.sha256(request.encode()).hexdigest()
        self._run_id: str | None = None

    @classmethod
    def for_suggestions(
        cls,
        project: Project,
        video: Video,
        model: ModelSelection,
        span: Span,
        known: tuple[str, ...],
    ) -> Self:
        """Ask for captions of one span that differ from those `known`."""
        drafting = cls(project, video, model, (span,))
        job = drafting.job
        drafting.job = SuggestJob(
            job.source, job.checkpoint, job.runtime, span, known, job.prompt_context
        )
        return drafting

    @classmethod
    def for_trial(cls, project: Project, video: Video, model: ModelSelection, trial: Trial) -> Self:
        drafting = cls(project, video, replace(model, proposer=None), trial.spans)
        job = drafting.job
        drafting.job = TrialJob(job.source, job.checkpoint, job.runtime, trial, job.prompt_context)
        return drafting

    @property
    def is_suggestion(self) -> bool:
        """Whether its drafts stay apart from those on offer."""
        return not isinstance(self.job, AnalyzeJob)

    def is_already_done(self) -> bool:
        """Whether the latest finished run had this model, this file and these spans."""
        return self._project.runs.last_finished_request(self.video.id) == self._request

    def save_reply(self, reply: Reply) -> None:
        """Call this before showing a reply, so that whatever was seen is on the disk."""
        runs = self._project.runs
        if isinstance(reply, JobOutcome):
            run_id, self._run_id = self._run_id, None  # the job may be submitted again
        else:
            run_id = self._run_id
        match reply, run_id:
            case RunStarted(device, provenance), _:
                known = self._model.provenance
                if isinstance(self.job, TrialJob):
                    known["trial"] = self.job.trial.to_provenance()
                if self._model.proposer_sha256 and provenance.get("proposer"):
                    known["proposer_sha256"] = self._model.proposer_sha256
                started = RunStarted(device, {**provenance, **known})
                self._run_id = runs.start(
                    self.video.id,
                    self._request,
                    self._model.name,
                    started,
                    suggests=self.is_suggestion,
                )
            case BoundaryScores(values), str(run_id):
                runs.add_boundary_scores(run_id, values)
            case Draft() as draft, str(run_id):
                runs.add_draft(run_id, draft)
            case Finished(), str(run_id):
                runs.end(run_id, "finished")
            case Cancelled(), str(run_id):
                runs.end(run_id, "cancelled")
            case Failed(error), str(run_id):
                runs.end(run_id, "failed", error.cause)
