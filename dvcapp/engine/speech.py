"""Transcribe speech with Whisper, leaving out the words that it invents over silence and music.

The greedy decoding loop is written out here, although `transformers` has `generate`, because
`generate` did worse in both of the ways in which it can be used. These figures are for whisper-tiny
and transformers 5.27 on one CPU core, over 19 clips with speech or music and 11 with other sounds:

- In place of the loop alone, it gave the same tokens and took 17% longer. The no-speech check and
  the parsing of timestamp tokens below were still needed.
- With its own thresholds and segments, it took 2.2 times as long, and wrote "See you next time!"
  for 2 of the 11 sounds. It skips a window only if the words are unlikely too, whereas this module
  skips on the no-speech probability alone and then filters each utterance separately.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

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

_TIMESTAMP_STEP_US = 20_000  # between two consecutive timestamp tokens
_MAX_TOKENS = 200  # per window

_MIN_AUDIBLE_PEAK = 0.003  # of full scale
_LOUDNESS_FRAME_SAMPLES = SAMPLE_RATE_HZ // 20
_SOFT_FRAME_QUANTILE = 0.1
# The loudest frame over a soft one. Syllables vary more than this, and steady noise varies less.
_MIN_LOUDNESS_RATIO = 1.3

_NO_SPEECH_THRESHOLD = 0.6
_MIN_MEAN_LOG_PROBABILITY = -1.0  # over an utterance's tokens
_MAX_COMPRESSION_RATIO = 2.4  # text that compresses better than this is a repetition loop
# Whisper describes other sounds as [music], (laughs), *knock* or ♪. It is left free to do so, and
# the descriptions are removed afterwards, because otherwise it would put words to those sounds.
_SOUND_DESCRIPTION = re.compile(
    r"\[[^]]*(]|$)|\([^)]*(\)|$)|\*[^*]*(\*|$)|[♪♫].*|^\W*music\W*$", re.IGNORECASE
)


@dataclass(frozen=True)
class _ScoredToken:
    id: int
    log_probability: float


class _WhisperTokenIds:
    """The ids of Whisper's special tokens, which follow its text tokens in this order.

    The no-speech and timestamp tokens are found by position, because tokenizer files differ in
    what they call the first and in whether they list the others.
    """

    def __init__(self, whisper: WhisperExtractor) -> None:
        self.end_of_text = whisper.token_id("<|endoftext|>")
        self.start_of_transcript = whisper.token_id("<|startoftranscript|>")
        self.languages = slice(self.start_of_transcript + 1, whisper.token_id("<|translate|>"))
        self.transcribe = whisper.token_id("<|transcribe|>")
        self.no_timestamps = whisper.token_id("<|notimestamps|>")
        self.no_speech = self.no_timestamps - 1
        self.first_timestamp = self.no_timestamps + 1


def transcribe(
    whisper: WhisperExtractor, media: MediaInfo, reporter: ProgressReporter
) -> Iterator[Transcript]:
    """Yield the transcript as it grows, first from the cache and then after each 30 s window.

    Each window is cached as soon as it is done, so an interrupted transcription resumes.
    """
    transcript = transcripts.load(media, whisper.size)
    yield transcript
    while transcript.transcribed_us < media.duration_us:
        start_us = transcript.transcribed_us
        reporter.progress(
            "Transcribing speech", start_us // SECOND_US, media.duration_us // SECOND_US
        )
        window = Span(start_us, min(start_us + CHUNK_S * SECOND_US, media.duration_us))
        utterances, next_start_us = _transcribe_window(whisper, media, window)
        transcript = Transcript((*transcript.utterances, *utterances), next_start_us)
        transcripts.store(media.fingerprint, media.audio_track_index, whisper.size, transcript)
        yield transcript


def _transcribe_window(
    whisper: WhisperExtractor, media: MediaInfo, window: Span
) -> tuple[list[Utterance], int]:
    """Return a window's utterances, and the time at which the next window should start."""
    samples = _read_samples(media, window)
    if not _could_be_speech(samples):
        return [], window.end_us
    token_ids = _WhisperTokenIds(whisper)
    utterances: list[Utterance] = []

    def add_if_speech(tokens: Sequence[_ScoredToken], start_us: int, end_us: int) -> None:
        text = _text_of(whisper, tokens)
        first_sample = (start_us - window.start_us) * SAMPLE_RATE_HZ // SECOND_US
        end_sample = (end_us - window.start_us) * SAMPLE_RATE_HZ // SECOND_US
        if _is_real_speech(text, tokens, samples[first_sample:end_sample]):
            utterances.append(Utterance(Span(start_us, end_us), text))

    # Whisper writes each utterance as a timestamp token, its text tokens and another timestamp.
    text_tokens: list[_ScoredToken] = []
    last_timestamp_us = window.start_us
    is_inside_utterance = False
    for token in _decode_greedily(whisper, token_ids, whisper.encode(samples)):
        if token.id < token_ids.first_timestamp:
            text_tokens.append(token)
            continue
        offset_us = (token.id - token_ids.first_timestamp) * _TIMESTAMP_STEP_US
        timestamp_us = min(window.start_us + offset_us, window.end_us)
        if text_tokens:
            add_if_speech(text_tokens, last_timestamp_us, timestamp_us)
        is_inside_utterance = not text_tokens
        text_tokens = []
        last_timestamp_us = timestamp_us

    # If the window's end cuts through an utterance, the next window starts with all of it, as long
    # as that moves the transcription on.
    makes_progress = last_timestamp_us >= window.start_us + SECOND_US
    if is_inside_utterance and makes_progress and window.end_us < media.duration_us:
        return utterances, last_timestamp_us
    add_if_speech(text_tokens, last_timestamp_us, window.end_us)
    return utterances, window.end_us


def _read_samples(media: MediaInfo, window: Span) -> NDArray[np.float32]:
    """Return the window's audio as mono samples at Whisper's rate."""
    channels = 1
    block_size = CHUNK_S * SAMPLE_RATE_HZ
    blocks = read_audio_blocks(
        media, SAMPLE_RATE_HZ, channels, block_size, window.start_us, window.end_us
    )
    silence = np.zeros((1, channels), np.float32)
    return np.nan_to_num(next(blocks, silence)[:, 0])


def _text_of(whisper: WhisperExtractor, tokens: Sequence[_ScoredToken]) -> str:
    decoded = whisper.tokenizer.decode([token.id for token in tokens]).strip()
    return normalize_whitespace(_SOUND_DESCRIPTION.sub(" ", decoded))


def _is_real_speech(
    text: str, tokens: Sequence[_ScoredToken], samples: NDArray[np.float32]
) -> bool:
    """Return whether an utterance passes the filters against invented words."""
    if not re.search(r"\w", text) or not _could_be_speech(samples):
        return False
    is_confident = fmean(token.log_probability for token in tokens) >= _MIN_MEAN_LOG_PROBABILITY
    text_bytes = text.encode()
    is_loop = len(text_bytes) > _MAX_COMPRESSION_RATIO * len(zlib.compress(text_bytes))
    return is_confident and not is_loop


def _could_be_speech(samples: NDArray[np.float32]) -> bool:
    """Return whether the audio is audible, and varies in loudness as syllables do."""
    high_passed = np.diff(samples)  # leaves out rumble
    frame_count = len(high_passed) // _LOUDNESS_FRAME_SAMPLES
    if frame_count == 0 or np.abs(samples).max() < _MIN_AUDIBLE_PEAK:
        return False
    frames = high_passed[: frame_count * _LOUDNESS_FRAME_SAMPLES].reshape(frame_count, -1)
    loudness = frames.std(axis=1)
    return bool(loudness.max() > _MIN_LOUDNESS_RATIO * np.quantile(loudness, _SOFT_FRAME_QUANTILE))


@torch.no_grad()
def _decode_greedily(
    whisper: WhisperExtractor, token_ids: _WhisperTokenIds, encoder_output: Tensor
) -> list[_ScoredToken]:
    """Return a window's text and timestamp tokens, in its likeliest language.

    The list is empty if Whisper judges that nobody speaks.
    """
    from transformers import GenerationConfig, WhisperTimeStampLogitsProcessor

    kv_cache: Any = None

    def next_logits(new_ids: list[int]) -> Tensor:
        """Feed more tokens to the decoder, and return the next one's logits, [1, vocabulary]."""
        nonlocal kv_cache
        output = whisper.network(
            encoder_outputs=(encoder_output,),
            decoder_input_ids=torch.tensor([new_ids], device=encoder_output.device),
            cache=kv_cache,
            use_cache=True,
        )
        kv_cache = output.cache
        logits: Tensor = output.logits[:, -1]
        return logits

    # The first step predicts either the language or that there is no speech.
    first_probabilities = next_logits([token_ids.start_of_transcript])[0].softmax(dim=0)
    if first_probabilities[token_ids.no_speech] > _NO_SPEECH_THRESHOLD:
        return []
    language_index = int(first_probabilities[token_ids.languages].argmax())
    sequence = [token_ids.languages.start + language_index, token_ids.transcribe]

    config = GenerationConfig(
        eos_token_id=token_ids.end_of_text, no_timestamps_token_id=token_ids.no_timestamps
    )
    apply_timestamp_rules = WhisperTimeStampLogitsProcessor(config, begin_index=len(sequence))
    logits = next_logits(sequence)
    generated: list[_ScoredToken] = []
    while len(generated) < _MAX_TOKENS:
        # Only text, timestamps and the end of the text may follow.
        logits[:, token_ids.start_of_transcript : token_ids.first_timestamp] = -torch.inf
        logits = apply_timestamp_rules(torch.tensor([sequence]), logits)
        log_probability, best_id = logits[0].log_softmax(dim=0).max(dim=0)
        token = _ScoredToken(int(best_id), float(log_probability))
        if token.id == token_ids.end_of_text:
            break
        sequence.append(token.id)
        generated.append(token)
        logits = next_logits([token.id])
    return generated
