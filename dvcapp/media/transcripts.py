"""Speech transcripts in the media cache. The model process writes them, and any may read them."""

from functools import partial

import numpy as np

from dvcapp.core.speech import Transcript, Utterance
from dvcapp.core.time import Span
from dvcapp.media import cache, old_caches
from dvcapp.media.probe import MediaInfo


def load(media: MediaInfo, model: str) -> Transcript:
    """Return as much of the selected audio track's transcript as exists, which may be nothing.

    `model` is the size of Whisper that transcribed it.
    """
    name = _entry_name(media.audio_track_index, model)
    accept_version_1 = partial(old_caches.sound_is_unchanged, media)
    return _from_arrays(cache.load(media.fingerprint, name, accept_version_1))


def load_first_track(fingerprint: str, model: str) -> Transcript:
    """Return the transcript of the first audio track that has one, or an empty transcript."""
    prefix = _entry_prefix(model)
    names = cache.list_names(fingerprint, prefix)
    if not names:
        return Transcript()
    track = int(names[0].removeprefix(prefix))

    def accept_version_1() -> bool:
        return not old_caches.sound_is_known_to_differ(fingerprint, track)

    return _from_arrays(cache.load(fingerprint, names[0], accept_version_1))


def store(fingerprint: str, track: int, model: str, transcript: Transcript) -> None:
    """Cache an audio track's transcript, which may be partial, in place of any earlier one."""
    spans_us = [(each.span.start_us, each.span.end_us) for each in transcript.utterances]
    texts = [each.text for each in transcript.utterances]
    arrays = {
        "spans_us": np.array(spans_us, np.int64),
        "texts": np.array(texts, str),
        "heard_us": np.array(transcript.transcribed_us),
    }
    cache.store(fingerprint, _entry_name(track, model), arrays)


def _from_arrays(arrays: cache.Arrays | None) -> Transcript:
    if arrays is None:
        return Transcript()
    spans = [Span(start_us, end_us) for start_us, end_us in arrays["spans_us"].tolist()]
    texts = arrays["texts"].tolist()
    utterances = tuple(Utterance(span, text) for span, text in zip(spans, texts, strict=True))
    return Transcript(utterances, transcribed_us=int(arrays["heard_us"]))


def _entry_prefix(model: str) -> str:
    return f"speech-{model}-"


def _entry_name(track: int, model: str) -> str:
    return f"{_entry_prefix(model)}{track}"
