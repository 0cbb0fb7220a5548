"""Draft several short videos together, ahead of their own jobs, which then find their work done.

A short video has too few events to fill a batch, and by itself it leaves the device idle while its
frames are read. So here two videos are read and encoded at a time, and the events of all of them
share their decoding steps. Every draft is the one that the video's own job would have made.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import torch

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Draft
from dvcapp.core.devices import DeviceError
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import AnalyzeJob
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import Span
from dvcapp.engine.device_errors import is_out_of_memory
from dvcapp.engine.smolvlm.backbone import SpanInputs
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.engine.smolvlm.generation import MAX_SHARED_BEAMS, can_share_steps
from dvcapp.engine.smolvlm.prefill import PrefilledBatch
from dvcapp.media.probe import MediaInfo, probe

Proposals = tuple[list[Span], tuple[float, ...]]  # the spans, and each second's boundary score
Propose = Callable[[MediaInfo, AnalyzeJob, ProgressReporter], Proposals]
_Batch = Sequence[SpanInputs]

_THREAD_SAFE_DEVICES = ("cpu", "cuda")  # torch's MPS backend can crash if two threads use it


@dataclass(frozen=True)
class _ReadVideo:
    """A video whose frames have been read and encoded."""

    captions_key: object
    batches: Sequence[_Batch]


@dataclass(frozen=True)
class AheadResults:
    """What has been drafted ahead. It is found by a video's content, and by what is asked of it."""

    proposals: dict[object, Proposals] = field(default_factory=dict)
    drafts: dict[object, list[Draft]] = field(default_factory=dict)

    def proposals_for(self, media: MediaInfo, job: AnalyzeJob) -> Proposals | None:
        return self.proposals.get(_proposals_key(media, job))

    def drafts_for(
        self, media: MediaInfo, spans: Sequence[Span], prompt_context: PromptContext
    ) -> list[Draft] | None:
        return self.drafts.get(_captions_key(media, spans, prompt_context))


class AheadDrafter:
    """Drafts one group of videos with the default model."""

    def __init__(self, captioner: SmolVLMCaptioner, propose: Propose) -> None:
        self._captioner = captioner
        self._propose = propose
        self._device = captioner.backbone.device
        self._results = AheadResults()

    def draft(self, jobs: Sequence[AnalyzeJob], reporter: ProgressReporter) -> AheadResults:
        """Propose and caption the jobs' events. If memory runs out, leave the rest to the jobs."""
        if self._device.type not in _THREAD_SAFE_DEVICES:
            return self._results
        try:
            with _two_threads(self._device) as threads:
                videos = self._read_videos(jobs, threads, NestedReporter(reporter))
                self._caption_videos(videos, threads, NestedReporter(reporter))
        except (DeviceError, RuntimeError, MemoryError) as error:
            if not isinstance(error, DeviceError) and not is_out_of_memory(error):
                raise
        return self._results

    def _read_videos(
        self, jobs: Sequence[AnalyzeJob], threads: Executor, reporter: NestedReporter
    ) -> list[_ReadVideo]:
        stage = "Reading short videos"
        reporter.start_item(stage, 0, len(jobs))
        results = threads.map(partial(self._read_video, reporter=reporter), jobs)
        videos = []
        for done, video in enumerate(results, start=1):
            reporter.start_item(stage, done, len(jobs))
            if video is not None:
                videos.append(video)
        return videos

    def _read_video(self, job: AnalyzeJob, reporter: ProgressReporter) -> _ReadVideo | None:
        """Return None for a bad video. Its own job will fail in the same way, and report that."""
        try:
            media = probe(job.source)
            spans: Sequence[Span] | None = job.spans
            if spans is None:
                proposals = self._propose(media, job, reporter)
                self._results.proposals[_proposals_key(media, job)] = proposals
                spans, _ = proposals
            batches = self._captioner.extract_batches(media, spans, job.prompt_context, reporter)
            media.check_still_whole()
        except ModelError:
            raise
        except UserError:
            return None
        return _ReadVideo(_captions_key(media, spans, job.prompt_context), batches)

    def _caption_videos(
        self, videos: Sequence[_ReadVideo], threads: Executor, reporter: NestedReporter
    ) -> None:
        captioner = self._captioner

        def prefill(batch: _Batch) -> PrefilledBatch:
            return PrefilledBatch(captioner.backbone, batch, captioner.settings, reporter)

        batches = [batch for video in videos for batch in video.batches]
        drafts: list[Draft] = []
        for group in self._groups(batches):
            reporter.start_item("Captioning short videos", len(drafts), sum(map(len, batches)))
            drafts += captioner.generate_together(list(threads.map(prefill, group)))

        remaining = iter(drafts)
        for video in videos:
            span_count = sum(map(len, video.batches))
            self._results.drafts[video.captions_key] = list(islice(remaining, span_count))

    def _groups(self, batches: Sequence[_Batch]) -> Iterator[list[_Batch]]:
        """Yield the batches in order, in groups that can share their decoding steps."""
        max_beams = MAX_SHARED_BEAMS if can_share_steps(self._captioner.backbone.decoder) else 0
        group: list[_Batch] = []
        for batch in batches:
            span_count = sum(map(len, group)) + len(batch)
            if group and span_count * self._captioner.settings.beams > max_beams:
                yield group
                group = []
            group.append(batch)
        if group:
            yield group


@contextmanager
def _two_threads(device: torch.device) -> Iterator[Executor]:
    """Provide two threads, each of which computes with half of torch's own threads.

    That is faster than dividing each of many small operations among all the cores. A process that
    has one core and no GPU gets a single thread.
    """
    torch_threads = torch.get_num_threads()
    count = 1 if device.type == "cpu" and torch_threads == 1 else 2
    share = (torch_threads + 1) // 2
    threads = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(share,))
    try:
        yield threads
    finally:
        threads.shutdown(cancel_futures=True)
        # This thread's own number has not changed, but that of any new thread has.
        torch.set_num_threads(torch_threads)


def _proposals_key(media: MediaInfo, job: AnalyzeJob) -> object:
    return media.fingerprint, job.proposer, job.granularity, job.longer_events


def _captions_key(media: MediaInfo, spans: Sequence[Span], prompt_context: PromptContext) -> object:
    return media.fingerprint, tuple(sorted(spans)), prompt_context
