"""Draft several short videos together, ahead of their own jobs, which then find their work done.

A short video has too few events to fill a batch, and by itself it leaves the device idle while its
frames are read. So here two threads each read a video, encode its frames and prefill its prompts.
Meanwhile the calling thread decodes the captions of earlier videos, several at a time. Every draft
is the one that the video's own job would have made.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice

import torch

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Draft, new_id
from dvcapp.core.devices import DeviceError
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import AnalyzeJob
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import Span
from dvcapp.engine.device_errors import is_out_of_memory
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.engine.smolvlm.generation import MAX_SHARED_BEAMS, can_share_steps
from dvcapp.engine.smolvlm.prefill import PrefilledBatch
from dvcapp.media.probe import MediaInfo, probe

Proposals = tuple[list[Span], tuple[float, ...]]  # the spans, and each second's boundary score
Propose = Callable[[MediaInfo, AnalyzeJob, ProgressReporter], Proposals]

_THREAD_SAFE_DEVICES = ("cpu", "cuda")  # torch's MPS backend can crash if two threads use it
# These two limit the memory that prefilled prompts take while they wait.
_MAX_SPANS_OF_VIDEO = 15
_MAX_VIDEOS_UNDER_WAY = 5


@dataclass(frozen=True)
class _PendingBatch:
    """One of the batches of a video's spans, ready for decoding."""

    captions_key: object
    prefilled: PrefilledBatch
    is_first: bool

    def __len__(self) -> int:
        return len(self.prefilled.inputs)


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
        """Return the drafts with new ids, since copies of a video find the same ones."""
        drafts = self.drafts.get(_captions_key(media, spans, prompt_context))
        return None if drafts is None else [replace(draft, id=new_id()) for draft in drafts]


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
            self._draft_in_groups(jobs, NestedReporter(reporter))
        except (DeviceError, RuntimeError, MemoryError) as error:
            if not isinstance(error, DeviceError) and not is_out_of_memory(error):
                raise
            return AheadResults(self._results.proposals)  # a video may have only some of its drafts
        return self._results

    def _draft_in_groups(self, jobs: Sequence[AnalyzeJob], reporter: NestedReporter) -> None:
        """Decode the videos' batches in groups, as they arrive from the threads."""
        max_spans = 0
        if can_share_steps(self._captioner.backbone.decoder):
            max_spans = MAX_SHARED_BEAMS // self._captioner.settings.beams
        group: list[_PendingBatch] = []
        with _two_threads(self._device) as threads:
            for batch in self._prefilled_batches(jobs, threads, reporter):
                if group and sum(map(len, group)) + len(batch) > max_spans:
                    self._decode(group)
                    group = []
                group.append(batch)
        if group:
            self._decode(group)

    def _prefilled_batches(
        self, jobs: Sequence[AnalyzeJob], threads: Executor, reporter: NestedReporter
    ) -> Iterator[_PendingBatch]:
        """Yield the batches of each video in order, and keep the threads a few videos ahead."""
        remaining = iter(jobs)
        under_way: deque[Future[list[_PendingBatch]]] = deque()
        for done in range(len(jobs)):
            reporter.start_item("Drafting short videos together", done, len(jobs))
            for job in islice(remaining, _MAX_VIDEOS_UNDER_WAY - len(under_way)):
                under_way.append(threads.submit(self._prefill_video, job, reporter))
            yield from under_way.popleft().result()

    def _prefill_video(self, job: AnalyzeJob, reporter: ProgressReporter) -> list[_PendingBatch]:
        """Return nothing for a bad video. Its own job will fail in the same way, and say why."""
        try:
            media = probe(job.source)
            spans: Sequence[Span] | None = job.spans
            if spans is None:
                proposals = self._propose(media, job, reporter)
                self._results.proposals[_proposals_key(media, job)] = proposals
                spans, _ = proposals
            if len(spans) > _MAX_SPANS_OF_VIDEO:
                return []
            batches = self._captioner.prefill_batches(media, spans, job.prompt_context, reporter)
            media.check_still_whole()
        except ModelError:
            raise
        except UserError:
            return []
        key = _captions_key(media, spans, job.prompt_context)
        return [
            _PendingBatch(key, batch, is_first=index == 0) for index, batch in enumerate(batches)
        ]

    def _decode(self, group: Sequence[_PendingBatch]) -> None:
        drafts = iter(self._captioner.generate_together([batch.prefilled for batch in group]))
        for batch in group:
            if batch.is_first:  # a copy of an earlier video has the same key
                self._results.drafts[batch.captions_key] = []
            self._results.drafts[batch.captions_key] += islice(drafts, len(batch))


@contextmanager
def _two_threads(device: torch.device) -> Iterator[Executor]:
    """Provide two threads, each of which computes with half of torch's own threads.

    That is faster than dividing each of many small operations among all the cores. A process that
    has one core and no GPU gets a single thread. The calling thread keeps its number, because that
    decides how MKL rounds the products of the PAM blocks.
    """
    torch_threads = torch.get_num_threads()
    count = 1 if device.type == "cpu" and torch_threads == 1 else 2
    share = (torch_threads + 1) // 2
    threads = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(share,))
    try:
        yield threads
    finally:
        threads.shutdown(cancel_futures=True)
        torch.set_num_threads(torch_threads)  # the number with which any new thread starts


def _proposals_key(media: MediaInfo, job: AnalyzeJob) -> object:
    return media.fingerprint, job.proposer, job.granularity, job.longer_events


def _captions_key(media: MediaInfo, spans: Sequence[Span], prompt_context: PromptContext) -> object:
    return media.fingerprint, tuple(sorted(spans)), prompt_context
