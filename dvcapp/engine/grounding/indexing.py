"""Build a video's index. It is cached as it grows, so that stopping loses almost nothing."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.grounding.siglip import FRAME_SIZE, SiglipEmbedder
from dvcapp.grounding.calibration import Floats
from dvcapp.grounding.index import VideoIndex, load_index, store_index
from dvcapp.media.frames import FrameReader, ImageArray
from dvcapp.media.probe import MediaInfo

_STORE_INTERVAL_S = 5
_MAX_RUN_FRAMES = 30  # so that a long still picture reports progress, and can be cancelled


def build_index(
    embedder: SiglipEmbedder, media: MediaInfo, reporter: ProgressReporter
) -> VideoIndex:
    """Return a video's complete index, and embed only the frames that the cache lacks."""
    cached = load_index(media.fingerprint)
    if cached is not None and cached.is_complete:
        return cached
    empty = VideoIndex(media.duration_us, media.file_size, np.zeros((0, 0), np.float16))
    rows: list[Floats] = [] if cached is None else list(cached.embeddings)

    def store() -> VideoIndex:
        index = replace(empty, embeddings=np.array(rows, np.float16))
        if rows:
            store_index(media.fingerprint, index)
        return index

    def report() -> None:
        reporter.progress("Indexing frames", len(rows), empty.frame_count)

    report()
    stored_at = time.monotonic()
    try:
        for embedding in embed_at(embedder, media, empty.frame_times_us()[len(rows) :], reporter):
            rows.append(embedding)
            report()
            if time.monotonic() - stored_at > _STORE_INTERVAL_S:
                store()
                stored_at = time.monotonic()
    finally:
        index = store()
    return index


def embed_at(
    embedder: SiglipEmbedder, media: MediaInfo, times_us: Sequence[int], reporter: ProgressReporter
) -> Iterator[Floats]:
    """Yield the embedding of the frame at each time. Identical neighbours are embedded once."""
    run_lengths: deque[int] = deque()  # of the frames that have been given to the embedder

    def distinct_frames(reader: FrameReader) -> Iterator[ImageArray]:
        frames = (reader.read_rgb(media.frame_index_at(time), FRAME_SIZE) for time in times_us)
        held, count = next(frames, None), 1
        while held is not None:
            frame = next(frames, None)
            if frame is not None and count < _MAX_RUN_FRAMES and np.array_equal(frame, held):
                count += 1
                continue
            run_lengths.append(count)
            yield held
            held, count = frame, 1

    with FrameReader(media) as reader:
        for embedding in embedder.embed_frames(distinct_frames(reader), reporter):
            for _ in range(run_lengths.popleft()):
                yield embedding
