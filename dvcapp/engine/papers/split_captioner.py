"""Captioning a whole split of a dataset, for validation and for a sweep's predictions."""

from collections.abc import Iterable, Iterator, Sequence

from dvcapp.core.annotation.records import Draft
from dvcapp.core.models.vocabulary import Vocabulary
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.papers.base import CaptionNetwork
from dvcapp.engine.papers.captioner import caption_videos
from dvcapp.engine.papers.collate import FeatureCrop

_VIDEOS_PER_BATCH = 32

CroppedVideo = tuple[str, Sequence[tuple[Span, FeatureCrop]]]  # a video's name and its events
DraftedVideo = tuple[str, tuple[Draft, ...]]  # its name, and the best draft of each event


class SplitCaptioner:
    """Captions videos in batches. A batch size that ran out of memory is not tried again.

    The network must already be on its device. `item_name` names the videos in a notice.
    """

    def __init__(self, network: CaptionNetwork, vocabulary: Vocabulary, item_name: str) -> None:
        self._network = network
        self._vocabulary = vocabulary
        size = _VIDEOS_PER_BATCH
        self._batcher = AdaptiveBatcher(item_name, network.device, size, size)

    def caption(
        self, videos: Iterable[CroppedVideo], reporter: ProgressReporter
    ) -> Iterator[DraftedVideo]:
        """Yield each video's drafts, in order."""
        return self._batcher.run(self._caption_batch, videos, reporter)

    def _caption_batch(self, batch: Sequence[CroppedVideo]) -> Iterator[DraftedVideo]:
        network = self._network
        events_by_video = [events for _, events in batch]
        results = caption_videos(network, self._vocabulary, events_by_video, network.config.beams)
        for (name, _), beams_by_event in zip(batch, results, strict=True):
            yield name, tuple(beams[0] for beams in beams_by_event)
