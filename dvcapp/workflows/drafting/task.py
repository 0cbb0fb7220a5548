"""Drafting one video: building the model's job, and saving each of its replies as it arrives."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Self

from dvcapp.core.annotation.field_prompts import drafted_tracks
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import DEFAULT_TRACK, DRAFTED_TRACKS, Draft, Video
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import (
    REPEATS_DECIDED_IOU,
    AnalyzeJob,
    BoundaryScores,
    Cancelled,
    Failed,
    FieldsJob,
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
from dvcapp.workflows import editing
from dvcapp.workflows.models import ModelSelection

_SAME_EVENT_IOU = 0.5
_FIELD_REQUESTS_KEY = "field_requests_sha256"  # in a run's provenance


class DraftTask:
    """The job that drafts one video, and the saving of its replies as a new run.

    The caller submits `job` to a runner, and passes every reply to `save_reply`.
    """

    def __init__(
        self,
        settings: ProjectSettings,
        video: Video,
        model: ModelSelection,
        spans: tuple[Span, ...] | None = None,
        *,
        granularity: int = 0,
        decided_spans: tuple[Span, ...] = (),
        tracks: Mapping[Span, str] | None = None,
    ) -> None:
        """Prepare to caption `spans` or, if they are None, the spans that the proposer finds.

        `granularity` steers the proposer. Spans that repeat one of `decided_spans` are left out,
        whether they are given or proposed. Raises `UserError` if the video has no file.
        """
        if video.path is None:
            raise UserError(video.name, "the project has no file for it", "Add its video file.")
        given_spans = spans
        prompt_context = settings.prompt_context
        self._schema = settings.schema
        if spans is None and self._schema.track(DEFAULT_TRACK).whole_video and video.duration_us:
            spans = (Span(0, video.duration_us),)
        has_default_proposer = spans is None and model.proposer is None
        self.video = video
        self._tracks = tracks or {}  # by span, for given spans that may be on other tracks
        self._request = AnalyzeJob(
            source=video.path,
            model=model.captioner,
            runtime=model.runtime,
            spans=spans,
            granularity=granularity,
            decided_spans=decided_spans,
            proposer=model.proposer,
            prompt_context=prompt_context,
            video=video,
            longer_events=settings.longer_events and has_default_proposer,
            model_events=settings.model_events and has_default_proposer,
            tracks=drafted_tracks(self._schema),
        )
        self.job: VideoJob = self._request
        if given_spans:
            # The run still counts as one of all the spans, so that resuming skips it.
            self.job = replace(self._request, spans=_without_doubles(given_spans, decided_spans))
        self._model = model
        self._feature_paths = _feature_paths_in(model.provenance)
        self._run_id: str | None = None  # set while a run is in progress
        self._is_preview = False

    @classmethod
    def for_suggestions(
        cls,
        settings: ProjectSettings,
        video: Video,
        model: ModelSelection,
        span: Span,
        known_captions: tuple[str, ...],
        track: str = DEFAULT_TRACK,
    ) -> Self:
        """Return a task that asks for captions of one span that differ from `known_captions`.

        Raises `UserError` if the model makes no suggestions.
        """
        if not model.backend.supports_suggestions:
            cause = "this model cannot suggest other captions"
            raise UserError(model.info.name, cause, "Edit the caption, or choose another model.")
        if track not in DRAFTED_TRACKS:
            settings = replace(settings, prompt=settings.schema.track(track).prompt)
        task = cls(settings, video, model, spans=(span,), tracks={span: track})
        task.job = SuggestJob(
            source=task.job.source,
            model=task.job.model,
            runtime=task.job.runtime,
            span=span,
            known_captions=known_captions,
            prompt_context=task.job.prompt_context,
        )
        return task

    @classmethod
    def for_trial(
        cls,
        settings: ProjectSettings,
        video: Video,
        model: ModelSelection,
        trial: Trial,
        prompt_context: PromptContext,
    ) -> Self:
        """Return a task that traces the captioner on a trial's spans. No proposer is used."""
        task = cls(settings, video, replace(model, proposer=None), spans=trial.spans)
        task._request = replace(task._request, prompt_context=prompt_context)
        task.job = TrialJob(
            source=task.job.source,
            model=task.job.model,
            runtime=task.job.runtime,
            trial=trial,
            prompt_context=prompt_context,
        )
        return task

    @classmethod
    def for_preview(
        cls, settings: ProjectSettings, video: Video, model: ModelSelection, span: Span
    ) -> Self:
        """Return a task that captions one span to try out some settings, and saves nothing."""
        task = cls(settings, video, model, spans=(span,))
        task.job = replace(task._request, tracks=())
        task._is_preview = True
        return task

    @property
    def is_suggestion(self) -> bool:
        """Whether the drafts are suggestions, a preview or a trial's, which never become events."""
        return self._is_preview or not isinstance(self.job, AnalyzeJob)

    def is_already_done(self, project: Project) -> bool:
        """Return whether the video's latest finished run was asked to do the same as this task.

        A run of an earlier version of the same built-in model counts, so that an update of dvcapp
        does not put new drafts over finished work.
        """
        if isinstance(self.job, FieldsJob):  # a model may have left these very fields empty
            asked = self._hash_field_requests(self.job)
            runs = project.runs.for_video(self.video.id)
            return any(
                run.finished and run.provenance.get(_FIELD_REQUESTS_KEY) == asked for run in runs
            )
        stored_hash = project.runs.last_finished_request(self.video.id)
        if stored_hash is None:
            return False
        provenance = project.runs.last_finished_provenance(self.video.id)
        model_sha256 = self._model.sha256
        if self._model.is_update_of(provenance):
            model_sha256 = str(provenance["checkpoint_sha256"])
        if stored_hash == self._hash_request(model_sha256, feature_paths={}):
            # Either that run had no feature paths, or it is from the first release, which did not
            # hash them. Its provenance tells which.
            return _feature_paths_in(provenance) == self._feature_paths
        return stored_hash == self._hash_request(model_sha256, self._feature_paths)

    def save_reply(self, project: Project, reply: Reply) -> None:
        """Write one of the job's replies to the project, if it is of a kind that is stored.

        Call this before showing the reply, so that whatever the user has seen is on disk. If the
        write fails, the call can be repeated.
        """
        if self._is_preview:
            return
        if isinstance(reply, RunStarted):
            if self._run_id is not None:  # the GPU has failed, and the job begins again on the CPU
                project.runs.end(self._run_id, "failed", "the GPU failed")
                self._run_id = None
            self._run_id = self._start_run(project, reply)
            return
        run_id = self._run_id
        if run_id is None:  # the model is still loading, or failed to load
            return

        runs = project.runs
        match reply:
            case BoundaryScores(values):
                runs.add_boundary_scores(run_id, values)
            case Draft():
                self._save_draft(project, run_id, reply)
            case Finished():
                runs.end(run_id, "finished")
            case Cancelled():
                runs.end(run_id, "cancelled")
            case Failed(error):
                runs.end(run_id, "failed", error.cause)
        if isinstance(reply, JobOutcome):
            self._run_id = None  # the job may be submitted again, which starts another run

    def _save_draft(self, project: Project, run_id: str, draft: Draft) -> None:
        if draft.track == DEFAULT_TRACK and self._tracks.get(draft.span):
            draft = replace(draft, track=self._tracks[draft.span], fields={})
        # The user may have renamed a track, a field or a choice while the model was at work.
        stored = self._schema.to_stored(draft.track, draft.fields)
        if draft.track or draft.fields:
            track, fields = project.settings.schema.from_stored(*stored)
            draft = replace(draft, track=track, fields=fields)
        if not self.is_suggestion and self._doubles_an_event(project, draft):
            return
        if draft.track:
            editing.add_to_schema(project, [draft])
        project.runs.add_draft(run_id, draft)

    def _doubles_an_event(self, project: Project, draft: Draft) -> bool:
        """Return whether someone has worked on this event already, as on a video's summary.

        The proposer's events are not checked, since it is told which spans to leave out.
        """
        is_whole_video = self._schema.track(draft.track).whole_video
        if draft.track in DRAFTED_TRACKS and not is_whole_video:
            return False
        [annotations] = project.load_annotations(self.video)
        return any(
            revision.track == draft.track
            and (is_whole_video or revision.span.iou(draft.span) >= _SAME_EVENT_IOU)
            for revisions in annotations.revisions.values()
            for revision in revisions
        )

    def _start_run(self, project: Project, started: RunStarted) -> str:
        """Add the run, with the provenance from the model process and that of the selection."""
        provenance = {**started.provenance, **self._model.provenance}
        if isinstance(self.job, TrialJob):
            provenance["trial"] = self.job.trial.to_provenance()
        if isinstance(self.job, AnalyzeJob) and self.job.tracks:
            provenance["tracks"] = [asdict(track) for track in self.job.tracks]
        if isinstance(self.job, FieldsJob):
            provenance[_FIELD_REQUESTS_KEY] = self._hash_field_requests(self.job)
        if self._model.proposer_sha256 and started.provenance.get("proposer"):
            provenance["proposer_sha256"] = self._model.proposer_sha256
        # A server's address may be private, and runs go into packages.
        device = started.device if self._model.server is None else "a server"
        return project.runs.start(
            video_id=self.video.id,
            request=self._hash_request(self._model.sha256, self._feature_paths),
            model=self._model.name,
            started=RunStarted(device, provenance),
            suggests=self.is_suggestion,
        )

    def _hash_field_requests(self, job: FieldsJob) -> str:
        return hashlib.sha256(f"{self._model.sha256} {job.requests}".encode()).hexdigest()

    def _hash_request(self, model_sha256: str, feature_paths: Mapping[str, list[str]]) -> str:
        """Return a hash of what the model is asked to do.

        Projects store it with each run. Any change to the hashed text would make `dvcapp analyze`
        draft their finished videos again. Features are identified by path and not by content, which
        can be many gigabytes.
        """
        spans = self._request.spans
        times_us = sorted((span.start_us, span.end_us) for span in spans) if spans else spans
        parts = [
            model_sha256,
            str(self._model.proposer_sha256),
            str(self.video.fingerprint),
            str(times_us),
            self._request.prompt_context.hashed_text,
        ]
        if feature_paths:
            parts.append(json.dumps(feature_paths, sort_keys=True))
        if self._request.longer_events:
            parts.append("longer events")
        if self._request.model_events and self._model.backend.supports_proposals:
            parts.append("model events")
        backend = self._model.backend
        if self._request.tracks and (backend.supports_fields or backend.supports_proposals):
            parts.append(json.dumps([asdict(track) for track in self._request.tracks]))
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def _without_doubles(spans: tuple[Span, ...], decided: tuple[Span, ...]) -> tuple[Span, ...]:
    """Return the given segments, without the one that each decided span stands for, if any.

    Segments may overlap each other closely, so only the best match of each is left out.
    """
    doubles = set()
    for span in decided:
        best_match = max(spans, key=span.iou)
        if span.iou(best_match) >= REPEATS_DECIDED_IOU:
            doubles.add(best_match)
    return tuple(span for span in spans if span not in doubles)


def _feature_paths_in(provenance: Mapping[str, object]) -> dict[str, list[str]]:
    """Return the paths of `--features` and `--weights`, under a key for each that was given."""
    recorded = provenance.get("paths")
    if not isinstance(recorded, dict):  # a run from a package has none
        return {}
    feature_paths = {}
    for option in ("features", "weights"):
        paths = recorded.get(option)
        if isinstance(paths, list) and paths:
            feature_paths[option] = [os.path.normpath(str(path)) for path in paths]
    return feature_paths
