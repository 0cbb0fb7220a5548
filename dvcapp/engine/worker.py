"""The worker runs jobs inside the model process and sends back their replies."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from dvcapp.core.annotation.records import Draft
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import (
    AnalyzeJob,
    Cancelled,
    ConvertJob,
    DraftAheadJob,
    ExtractJob,
    Failed,
    FieldsJob,
    FinetuneHfJob,
    FinetuneJob,
    Finished,
    IndexJob,
    Job,
    JobOutcome,
    ListDevicesJob,
    Notice,
    PredictJob,
    ProbedVideo,
    ProbeJob,
    Progress,
    Reply,
    RunStarted,
    SuggestJob,
    TrainAdapterJob,
    TrainPaperModelJob,
    TranscribeJob,
    TrialJob,
    VerifyJob,
    VideoJob,
)
from dvcapp.core.progress import CancelledError
from dvcapp.engine.cpu_fallback import CpuFallback
from dvcapp.engine.devices import choose_device, list_devices
from dvcapp.engine.extractors.provider import FeatureProvider, write_features
from dvcapp.engine.grounding.jobs import GroundingWorker
from dvcapp.engine.papers.convert.convert import convert
from dvcapp.engine.papers.training.train import train as train_paper_model
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.engine.prediction import predict
from dvcapp.engine.smolvlm.finetune import finetune
from dvcapp.engine.smolvlm.train import train_adapter
from dvcapp.engine.speech import transcribe
from dvcapp.media.probe import MediaInfo, cut_short_error, probe


@dataclass(frozen=True)
class _ReplyReporter:
    """A progress reporter that sends its reports to the parent process as replies."""

    send: Callable[[Reply], None]
    is_cancelled: Callable[[], bool]

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        # Cancelling a stage that is already complete would only throw its work away.
        is_complete = total > 0 and done == total
        if self.is_cancelled() and not is_complete:
            raise CancelledError
        self.send(Progress(stage, done, total))

    def notice(self, text: str) -> None:
        self.send(Notice(text))


class Worker:
    """Runs one job at a time, and keeps the last model loaded for the next job."""

    def __init__(self) -> None:
        self._pipelines: OrderedDict[object, CaptionPipeline] = OrderedDict()  # oldest first
        self._speech_provider: FeatureProvider | None = None
        self._grounding = GroundingWorker()
        self._cpu_fallback = CpuFallback(self._unload_models)

    def run(
        self, job: Job, send: Callable[[Reply], None], is_cancelled: Callable[[], bool]
    ) -> JobOutcome:
        """Run a job to its end, passing each reply but the outcome to `send`."""
        has_drafts = False
        sending = threading.Lock()  # a `DraftAheadJob` reports from several threads

        def send_and_note(reply: Reply) -> None:
            nonlocal has_drafts
            has_drafts = has_drafts or isinstance(reply, Draft)
            with sending:
                send(reply)

        reporter = _ReplyReporter(send_and_note, is_cancelled)
        run_job = partial(self._run_job, reporter=reporter)
        try:
            self._cpu_fallback.run(job, run_job, reporter, has_results=lambda: has_drafts)
        except CancelledError:
            return Cancelled()
        except UserError as error:
            return Failed(error)
        return Finished()

    def _run_job(self, job: Job, reporter: _ReplyReporter) -> None:
        match job:
            case TrainAdapterJob():
                train_adapter(job, reporter)
            case FinetuneJob():
                reporter.send(finetune(job, reporter))
            case FinetuneHfJob():
                from dvcapp.engine.hf import finetune as hf_finetune  # it imports transformers

                reporter.send(hf_finetune.finetune(job, reporter))
            case DraftAheadJob():
                self._pipeline_for(job, reporter).draft_ahead(job.jobs, reporter)
            case TranscribeJob():
                self._transcribe(job, reporter)
            case IndexJob() | VerifyJob():
                self._grounding.run(job, reporter, reporter.send)
            case TrainPaperModelJob():
                train_paper_model(job, reporter)
            case PredictJob():
                for predictions in predict(job, reporter):
                    reporter.send(predictions)
            case ConvertJob():
                convert(job, reporter)
            case ExtractJob():
                write_features(job, reporter)
            case ProbeJob():
                media = probe(job.source)
                reporter.send(
                    ProbedVideo(media.path, media.fingerprint, media.duration_us, media.warning)
                )
            case ListDevicesJob():
                reporter.send(list_devices())
            case _:
                self._draft(job, reporter)

    def _unload_models(self) -> None:
        self._pipelines.clear()
        self._grounding = GroundingWorker()
        self._speech_provider = None

    def _transcribe(self, job: TranscribeJob, reporter: _ReplyReporter) -> None:
        if self._speech_provider is None or self._speech_provider.runtime != job.runtime:
            self._speech_provider = FeatureProvider(job.runtime, choose_device(job.runtime.device))
        media = replace(probe(job.source), audio_track_index=job.track)
        whisper = self._speech_provider.whisper(reporter, job.model)
        for transcript in transcribe(whisper, media, reporter):
            reporter.send(transcript)

    def _draft(self, job: VideoJob, reporter: _ReplyReporter) -> None:
        media = _probe_whole(job)
        pipeline = self._pipeline_for(job, reporter)
        reporter.send(RunStarted(pipeline.device_name, pipeline.provenance(job)))
        if isinstance(job, SuggestJob):
            drafts = pipeline.suggest(media, job, reporter)
        elif isinstance(job, TrialJob):
            drafts = pipeline.trace(media, job.trial, reporter, job.prompt_context)
        elif isinstance(job, FieldsJob):
            drafts = pipeline.draft_fields(media, job, reporter)
        elif job.spans is not None:
            drafts = pipeline.caption(media, job.spans, reporter, job.prompt_context)
        else:
            spans, boundary_scores = pipeline.propose(media, job, reporter)
            reporter.send(boundary_scores)
            drafts = pipeline.caption_proposals(media, spans, job, reporter)
        if isinstance(job, AnalyzeJob) and job.tracks:
            drafts = pipeline.add_fields(media, drafts, job, reporter)
        for draft in drafts:
            media.check_still_whole()
            reporter.send(draft)

    def _pipeline_for(
        self, job: VideoJob | DraftAheadJob, reporter: _ReplyReporter
    ) -> CaptionPipeline:
        """Return the job's pipeline. Other models are freed before a new one is loaded."""
        key = (job.model, job.runtime)
        pipeline = self._pipelines.pop(key, None)
        # The trials of a comparison go back and forth between two models, so both stay loaded.
        max_others = 1 if isinstance(job, TrialJob) else 0
        while len(self._pipelines) > max_others:
            self._pipelines.popitem(last=False)
        if pipeline is None:
            pipeline = CaptionPipeline(job.model, job.runtime, reporter)
        self._pipelines[key] = pipeline
        return pipeline


def _probe_whole(job: VideoJob) -> MediaInfo:
    """Probe a job's video. Raises `UserError` if it has been cut short since the job was made.

    The run would otherwise count as one of the whole video, which would never be drafted again.
    """
    media = probe(job.source)
    if isinstance(job, AnalyzeJob) and job.video is not None:
        has_changed = job.video.fingerprint not in (None, media.fingerprint)
        if has_changed and media.duration_us < job.video.duration_us:
            raise cut_short_error(job.source)
    return media
