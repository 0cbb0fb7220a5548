"""What the model process does with a job."""

from collections.abc import Callable
from dataclasses import dataclass

from dvcapp.core.errors import UserError
from dvcapp.core.messages import (
    AnalyzeJob,
    Cancelled,
    ConvertJob,
    Ending,
    ExtractJob,
    Failed,
    Finished,
    FitJob,
    Job,
    Notice,
    Progress,
    Reply,
    RunStarted,
    SuggestJob,
    TrainJob,
)
from dvcapp.core.protocols import CancelledError
from dvcapp.engine.analysis import Analyzer
from dvcapp.engine.converting.convert import convert
from dvcapp.engine.extractors.bank import write_features
from dvcapp.engine.training import adapted, papers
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
        self._loaded: tuple[object, Analyzer] | None = None

    def run(self, job: Job, send: Callable[[Reply], None], cancelled: Callable[[], bool]) -> Ending:
        channel = _Channel(send, cancelled)
        try:
            match job:
                case TrainJob():
                    adapted.train(job, channel)
                case FitJob():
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

    def _analyze(self, job: AnalyzeJob | SuggestJob, channel: _Channel) -> None:
        media = probe(job.source)
        wanted = job.checkpoint, job.checkpoint.stat().st_mtime_ns, job.machine
        if self._loaded is None or self._loaded[0] != wanted:
            self._loaded = None  # free the old model first
            self._loaded = wanted, Analyzer(job.checkpoint, job.machine, channel)
        analyzer = self._loaded[1]
        channel.send(RunStarted(analyzer.device, analyzer.provenance(job)))
        if isinstance(job, SuggestJob):
            drafts = analyzer.suggestions(media, job, channel)
        elif job.spans is not None:
            drafts = analyzer.drafts(media, job.spans, channel)
        else:
            spans, strength = analyzer.propose(media, job, channel)
            channel.send(strength)
            drafts = analyzer.drafts(media, spans, channel)
        for draft in drafts:
            channel.send(draft)
