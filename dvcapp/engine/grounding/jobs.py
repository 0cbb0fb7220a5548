"""Run the jobs that need SigLIP 2: indexing a video, and verifying its captions."""

from collections.abc import Callable, Sequence

import numpy as np

from dvcapp.core.errors import ModelError
from dvcapp.core.jobs import IndexJob, VerifyJob
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.sequences import batched
from dvcapp.core.support import CaptionKey, CaptionSupport
from dvcapp.core.time import Span
from dvcapp.engine.grounding.indexing import build_index, embed_at
from dvcapp.engine.grounding.siglip import SiglipEmbedder
from dvcapp.grounding.calibration import Floats
from dvcapp.grounding.index import VideoIndex, load_index
from dvcapp.grounding.support import score_caption, store_supports, texts_to_embed
from dvcapp.media.probe import MediaInfo, probe
from dvcapp.system.paths import cache_folder

_MIN_FRAMES_PER_CAPTION = 2  # a span with fewer in the index gets this many of its own
_CAPTIONS_PER_STEP = 16
_MAX_REMEMBERED_TEXTS = 20_000


class GroundingWorker:
    """Keeps the model between jobs, with the embeddings of the texts that it has met.

    The text tower costs as much for one word as for a sentence, and most words come again.
    """

    def __init__(self) -> None:
        self._embedder: SiglipEmbedder | None = None
        self._text_embeddings: dict[str, Floats] = {}

    def run(
        self,
        job: IndexJob | VerifyJob,
        reporter: ProgressReporter,
        send: Callable[[CaptionSupport], None],
    ) -> None:
        media = probe(job.source)
        if self._embedder is None or self._embedder.runtime != job.runtime:
            self._embedder = SiglipEmbedder(job.runtime, reporter)
        index = build_index(self._embedder, media, reporter)
        if isinstance(job, IndexJob):
            _check_is_cached(media)
            return

        supports: dict[CaptionKey, CaptionSupport] = {}
        try:
            for step in batched(job.captions, _CAPTIONS_PER_STEP):
                progress = "Verifying captions", len(supports), len(job.captions)
                self._embed_texts(self._embedder, step, reporter, progress)
                for span, text in step:
                    frames = _frames_in(span, index, self._embedder, media, reporter)
                    result = score_caption((span, text), frames, index, self._text_embeddings)
                    supports[result.key] = result
                    send(result)
        finally:
            if supports:
                store_supports(media.fingerprint, supports)

    def _embed_texts(
        self,
        embedder: SiglipEmbedder,
        captions: Sequence[CaptionKey],
        reporter: ProgressReporter,
        progress: tuple[str, int, int],
    ) -> None:
        known = self._text_embeddings
        if len(known) > _MAX_REMEMBERED_TEXTS:
            known.clear()
        needed = dict.fromkeys(text for _, caption in captions for text in texts_to_embed(caption))
        missing = [text for text in needed if text not in known]
        reporter.progress(*progress)
        for text, embedding in zip(missing, embedder.embed_texts(missing, reporter), strict=True):
            known[text] = embedding
            reporter.progress(*progress)  # this notices a cancellation


def _frames_in(
    span: Span,
    index: VideoIndex,
    embedder: SiglipEmbedder,
    media: MediaInfo,
    reporter: ProgressReporter,
) -> Floats:
    indexed = index.embeddings[index.slots_in(span)]
    if len(indexed) >= _MIN_FRAMES_PER_CAPTION:
        return indexed
    inside = Span(max(0, span.start_us), min(span.end_us, media.duration_us))
    times_us = inside.centres(_MIN_FRAMES_PER_CAPTION)
    return np.stack(list(embed_at(embedder, media, times_us, reporter)))


def _check_is_cached(media: MediaInfo) -> None:
    """A search reads the index from the cache, whose writes fail silently."""
    cached = load_index(media.fingerprint)
    if cached is None or not cached.is_complete:
        cause = "the index of a video cannot be saved there"
        remedy = "Free some space on its disk, or name another folder in DVCAPP_CACHE."
        raise ModelError(cache_folder(), cause, remedy)
