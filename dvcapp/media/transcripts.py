"""Speech transcripts in the media cache. The model process writes them, and any may read them."""

import numpy as np

from dvcapp.core.speech import Transcript, Utterance
from dvcapp.core.time import Span
from dvcapp.media import cache


def load(fingerprint: str, track: int, model: str) -> Transcript:
    """Return as much of an audio track's transcript as exists, which may be nothing.

    `model` is the size of Whisper that transcribed it.
    """
    arrays = cache.load(fingerprint, _entry_name(track, model))
    if arrays is None:
        return Transcript()
    spans = [Span(start_us, end_us) for start_us, end_us in arrays["spans_us"].tolist()]
    texts = arrays["texts"].tolist()
    utterances = tuple(Utterance(span, text) for span, text in zip(spans, texts, strict=True))
    return Transcript(utterances, transcribed_us=int(arrays["heard_us"]))


def load_first_track(fingerprint: str, model: str) -> Transcript:
    """Return the transcript of the first audio track that has one, or an empty transcript."""
    prefix = _entry_prefix(model)
    names = cache.list_names(fingerprint, prefix)
    if not names:
        return Transcript()
    track = int(names[0].removeprefix(prefix))
    return load(fingerprint, track, model)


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


def _entry_prefix(model: str) -> str:
    return f"speech-{model}-"


def _entry_name(track: int, model: str) -> str:
    return f"{_entry_prefix(model)}{track}"
