"""What the model process does with a job."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from dvcapp.core.errors import UserError
from dvcapp.core.jobs import (
    Cancelled,
    ConvertJob,
    ExtractJob,
    Failed,
    FinetuneJob,
    Finished,
    Job,
    JobOutcome,
    Notice,
    Progress,
    Reply,
    RunStarted,
    SuggestJob,
    TrainAdapterJob,
    TrainPaperModelJob,
    TranscribeJob,
    TrialJob,
    VideoJob,
)
from dvcapp.core.progress import CancelledError
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors.provider import FeatureProvider, write_features
from dvcapp.engine.papers.convert.convert import convert
from dvcapp.engine.papers.training import train as papers
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.engine.smolvlm import train
from dvcapp.engine.smolvlm.finetune import finetune
from dvcapp.engine.speech import transcribe
from dvcapp.media.probe import probe


@dataclass(frozen=True)
class _Channel:
    """A reporter that writes to the parent."""

    send: Callable[[Reply], None]
    cancelled: Callable[[], bool]

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        if self.cancelled() and not 0 < total == done:  # complete work is not thrown away
            raise CancelledError
        self.send(Progress(stage, done, total))

    def notice(self, text: str) -> None:
        self.send(Notice(text))


class Worker:
    """Keeps the last model loaded between jobs."""

    def __init__(self) -> None:
        self._loaded: dict[object, CaptionPipeline] = {}  # the last used is last
        self._listener: FeatureProvider | None = None

    def run(
        self, job: Job, send: Callable[[Reply], None], cancelled: Callable[[], bool]
    ) -> JobOutcome:
        channel = _Channel(send, cancelled)
        try:
            match job:
                case TrainAdapterJob():
                    train.train(job, channel)
                case FinetuneJob():
                    send(finetune(job, channel))
                case TranscribeJob():
                    self._listen(job, channel)
                case TrainPaperModelJob():
                    papers.train(job, channel)
                case ConvertJob():
                    convert(job, channel)
                case ExtractJob():
                    write_features(job, channel)
                case _:
                    self._analyze(job, channel)
        except CancelledError:
            return Cancelled()
        except UserError as error:
            return Failed(error)
        return Finished()

    def _listen(self, job: TranscribeJob, channel: _Channel) -> None:
        if self._listener is None or self._listener.runtime != job.runtime:
            self._listener = FeatureProvider(job.runtime, choose_device(job.runtime.device))
        media = replace(probe(job.source), audio_track_index=job.track)
        for transcript in transcribe(self._listener.whisper(channel, job.model), media, channel):
            channel.send(transcript)

    def _analyze(self, job: VideoJob, channel: _Channel) -> None:
        media = probe(job.source)
        wanted = job.checkpoint, job.checkpoint.stat().st_mtime_ns, job.runtime
        analyzer = self._loaded.pop(wanted, None)
        # Trials go back and forth between two models. Otherwise, free the old one first.
        self._loaded = dict([*self._loaded.items()][-1:] if isinstance(job, TrialJob) else [])
        self._loaded[wanted] = analyzer = analyzer or CaptionPipeline(
            job.checkpoint, job.runtime, channel
        )
        channel.send(RunStarted(analyzer.device_name, analyzer.provenance(job)))
        if isinstance(job, SuggestJob):
            drafts = analyzer.suggest(media, job, channel)
        elif isinstance(job, TrialJob):
            drafts = analyzer.trace(media, job.trial, channel, job.prompt_context)
        elif job.spans is not None:
            drafts = analyzer.caption(media, job.spans, channel, job.prompt_context)
        else:
            spans, strength = analyzer.propose(media, job, channel)
            channel.send(strength)
            drafts = analyzer.caption(media, spans, channel, job.prompt_context)
        for draft in drafts:
            channel.send(draft)
