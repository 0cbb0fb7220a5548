"""Timed speech from Whisper, with what it makes up over silence and music left out."""

import re
import zlib
from collections.abc import Iterator
from statistics import fmean

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.speech import Transcript, Utterance
from dvcapp.core.time import SECOND_US, Span
from dvcapp.engine.extractors.whisper import CHUNK_S, SAMPLE_RATE_HZ, WhisperExtractor
from dvcapp.media import transcripts
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.probe import MediaInfo

_TICK_US = 20_000  # between two of Whisper's time tokens
_MOST_TOKENS = 200
_QUIET = 0.003  # the peak, of full scale, under which nothing is audible
_BEAT = SAMPLE_RATE_HZ // 20  # samples over which loudness is taken
_LEAST_SWING = 1.3  # of loud beats over soft ones; syllables swing more, and steady noise less
_NO_SPEECH = 0.6
_LEAST_LOG_PROBABILITY = -1.0  # an utterance's mean
_MOST_COMPRESSION = 2.4  # text that shrinks more is a loop
# Whisper is left free to name other sounds in these ways, or it would put words to them.
_NOT_SPEECH = re.compile(r"\[[^]]*(]|$)|\([^)]*(\)|$)|\*[^*]*(\*|$)|[♪♫].*|^\W*music\W*$", re.I)


def transcribe(
    whisper: WhisperExtractor, media: MediaInfo, reporter: ProgressReporter
) -> Iterator[Transcript]:
    """Yield the transcript as it grows. It is cached as it goes, so the work resumes."""
    key = media.fingerprint, media.audio_track_index, whisper.size
    known = transcripts.load(*key)
    yield known
    while known.transcribed_us < media.duration_us:
        reporter.progress(
            "Listening", known.transcribed_us // SECOND_US, media.duration_us // SECOND_US
        )
        window = Span(
            known.transcribed_us, min(known.transcribed_us + CHUNK_S * SECOND_US, media.duration_us)
        )
        said, heard_us = _hear(whisper, media, window)
        known = Transcript((*known.utterances, *said), heard_us)
        transcripts.store(*key, known)
        yield known


def _hear(whisper: WhisperExtractor, media: MediaInfo, window: Span) -> tuple[list[Utterance], int]:
    """Return a window's utterances, and where the next window starts."""
    blocks = read_audio_blocks(
        media, SAMPLE_RATE_HZ, 1, CHUNK_S * SAMPLE_RATE_HZ, window.start_us, window.end_us
    )
    samples = np.nan_to_num(next(blocks, np.zeros((1, 1), np.float32))[:, 0])
    if not _could_be_speech(samples):
        return [], window.end_us
    zero = whisper.token_id("<|notimestamps|>") + 1
    said, words, start_us = [], list[tuple[int, float]](), window.start_us

    def close(end_us: int) -> None:
        text = normalize_whitespace(
            _NOT_SPEECH.sub(" ", whisper.tokenizer.decode([n for n, _ in words]).strip())
        )
        first, stop = (
            (t - window.start_us) * SAMPLE_RATE_HZ // SECOND_US for t in (start_us, end_us)
        )
        if (
            re.search(r"\w", text)
            and _could_be_speech(samples[first:stop])
            and fmean(chance for _, chance in words) >= _LEAST_LOG_PROBABILITY
            and len(text.encode()) <= _MOST_COMPRESSION * len(zlib.compress(text.encode()))
        ):
            said.append(Utterance(Span(start_us, end_us), text))

    open_ended = False
    for token, chance in _decode(whisper, whisper.encode(samples)):
        if token < zero:
            words.append((token, chance))
            continue
        time_us = min(window.start_us + (token - zero) * _TICK_US, window.end_us)
        if not (open_ended := not words):
            close(time_us)
        words, start_us = [], time_us
    # An utterance that the window cuts through is heard again, whole, in the next.
    if open_ended and start_us >= window.start_us + SECOND_US and window.end_us < media.duration_us:
        return said, start_us
    close(window.end_us)
    return said, window.end_us


def _could_be_speech(samples: NDArray[np.float32]) -> bool:
    changes = np.diff(samples)  # which leaves out rumble
    beats = changes[: len(changes) // _BEAT * _BEAT].reshape(-1, _BEAT).std(axis=1)
    if not len(beats) or np.abs(samples).max() < _QUIET:
        return False
    return bool(beats.max() > _LEAST_SWING * np.quantile(beats, 0.1))


@torch.no_grad()
def _decode(whisper: WhisperExtractor, heard: Tensor) -> list[tuple[int, float]]:
    """Return tokens with their log probabilities: greedily, in the likeliest language."""
    from transformers import GenerationConfig, WhisperTimeStampLogitsProcessor

    token, past = whisper.token_id, None

    def after(*ids: int) -> Tensor:
        nonlocal past
        given = torch.tensor([ids], device=heard.device)
        made = whisper.network(
            encoder_outputs=(heard,), decoder_input_ids=given, cache=past, use_cache=True
        )
        past = made.cache
        logits: Tensor = made.logits[:, -1]
        return logits

    stop, start, untimed = map(
        token, ("<|endoftext|>", "<|startoftranscript|>", "<|notimestamps|>")
    )
    first = after(start)[0].softmax(dim=0)
    if first[untimed - 1] > _NO_SPEECH:
        return []
    ids = [
        start + 1 + int(first[start + 1 : token("<|translate|>")].argmax()),
        token("<|transcribe|>"),
    ]
    config = GenerationConfig(eos_token_id=stop, no_timestamps_token_id=untimed)
    timing = WhisperTimeStampLogitsProcessor(config, begin_index=len(ids))
    logits, found = after(*ids), list[tuple[int, float]]()
    while len(found) < _MOST_TOKENS:
        logits[:, start : untimed + 1] = -torch.inf
        chance, best = timing(torch.tensor([ids]), logits)[0].log_softmax(dim=0).max(dim=0)
        if int(best) == stop:
            break
        ids.append(int(best))
        found.append((int(best), float(chance)))
        logits = after(int(best))
    return found
