"""Transcripts in the cache, where the model process writes them and anything may read them."""

import numpy as np

from dvcapp.core.speech import Transcript, Utterance
from dvcapp.core.time import Span
from dvcapp.media import cache


def load(fingerprint: str, track: int, model: str) -> Transcript:
    """Return as much as has been heard, which may be nothing."""
    if (arrays := cache.load(fingerprint, f"speech-{model}-{track}")) is None:
        return Transcript()
    pairs = zip(arrays["spans_us"].tolist(), arrays["texts"].tolist(), strict=True)
    utterances = tuple(Utterance(Span(*span), text) for span, text in pairs)
    return Transcript(utterances, int(arrays["heard_us"]))


def load_first_track(fingerprint: str, model: str) -> Transcript:
    """Return what has been heard of the first track that was listened to."""
    names = cache.list_names(fingerprint, f"speech-{model}-")
    return load(fingerprint, int(names[0].rpartition("-")[2]), model) if names else Transcript()


def store(fingerprint: str, track: int, model: str, transcript: Transcript) -> None:
    said = transcript.utterances
    arrays = {
        "spans_us": np.array([(each.span.start_us, each.span.end_us) for each in said], np.int64),
        "texts": np.array([each.text for each in said], str),
        "heard_us": np.array(transcript.transcribed_us),
    }
    cache.store(fingerprint, f"speech-{model}-{track}", arrays)
