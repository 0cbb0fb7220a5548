"""Select the entries of METEOR's paraphrase table that can match a given set of captions.

The table is a gzip file of five million entries. Each entry is three lines: a probability and two
phrases. A loop in Python over all of them would be slow, so NumPy first rules out nearly all by a
hash of each phrase, and only the rest are compared exactly.
"""

import zlib
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_MAX_PHRASE_WORDS = 7  # the longest phrase in the table
_LINES_PER_ENTRY = 3
_READ_BYTES = 1 << 18
_GZIP_WBITS = 31  # tells zlib to expect a gzip header

_HASH_BITS = 23
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio
_UINT64_BYTES = 8
_PADDING = bytes(_UINT64_BYTES)  # lets a 64-bit integer be read at the very end of a text
# Entry n keeps the first n bytes of a little-endian integer.
_PREFIX_MASKS = np.array([(1 << (8 * n)) - 1 for n in range(_UINT64_BYTES + 1)], np.uint64)


def filter_paraphrases(table: Path, sentences: Collection[str]) -> Iterator[bytes]:
    """Yield the table's entries whose two phrases both occur in the sentences."""
    phrases = _all_phrases(sentences)
    has_hash = _hash_filter(phrases)
    incomplete_entry = b""
    for chunk in _decompress_in_chunks(table):
        text = b"".join([incomplete_entry, chunk, _PADDING])
        line_ends = _line_ends(text)
        entry_count = len(line_ends) // _LINES_PER_ENTRY
        # [entries, 3]: the offset of the line break after the probability and after each phrase.
        entries = line_ends[: entry_count * _LINES_PER_ENTRY].reshape(-1, _LINES_PER_ENTRY)
        consumed = entries[-1, -1] + 1 if entry_count else 0
        incomplete_entry = text[consumed : -len(_PADDING)]
        for line in (1, 2):  # the two phrases
            hashes = _hash_lines(text, starts=entries[:, line - 1] + 1, ends=entries[:, line])
            entries = entries[has_hash[hashes]]
        for probability_end, first_end, second_end in entries.tolist():
            first_phrase = text[probability_end + 1 : first_end]
            second_phrase = text[first_end + 1 : second_end]
            if first_phrase in phrases and second_phrase in phrases:
                entry_start = text.rfind(b"\n", 0, probability_end) + 1
                yield text[entry_start : second_end + 1]


def _all_phrases(sentences: Collection[str]) -> set[bytes]:
    """Return every run of consecutive words that is short enough to be in the table."""
    tokenised = (sentence.encode().split() for sentence in sentences)
    return {
        b" ".join(words[start:stop])
        for words in tokenised
        for start in range(len(words))
        for stop in range(start + 1, min(start + _MAX_PHRASE_WORDS, len(words)) + 1)
    }


def _hash_filter(phrases: Collection[bytes]) -> NDArray[np.bool_]:
    """Return an array that is true at the hash of each phrase."""
    text = b"".join(phrase + b"\n" for phrase in phrases) + _PADDING
    ends = _line_ends(text)
    starts = np.append(0, ends + 1)[:-1]
    has_hash = np.zeros(1 << _HASH_BITS, np.bool_)
    has_hash[_hash_lines(text, starts, ends)] = True
    return has_hash


def _decompress_in_chunks(path: Path) -> Iterator[bytes]:
    """Yield a gzip file's content in chunks, while another thread decompresses the next chunk."""
    decompressor = zlib.decompressobj(wbits=_GZIP_WBITS)
    with path.open("rb") as file, ThreadPoolExecutor(max_workers=1) as pool:
        previous = None
        while compressed := file.read(_READ_BYTES):
            current = pool.submit(decompressor.decompress, compressed)
            if previous is not None:
                yield previous.result()
            previous = current
        if previous is not None:
            yield previous.result()


def _line_ends(text: bytes) -> NDArray[np.intp]:
    return np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))


def _hash_lines(
    padded_text: bytes, starts: NDArray[np.intp], ends: NDArray[np.intp]
) -> NDArray[np.uint64]:
    """Hash each line by its first and its last eight bytes, to `_HASH_BITS` bits."""
    # This view has an overlapping 64-bit integer at every byte offset of the text.
    integers = np.ndarray(len(padded_text) - _UINT64_BYTES + 1, "<u8", padded_text, strides=(1,))
    masks = _PREFIX_MASKS[np.minimum(ends - starts, _UINT64_BYTES)]  # for lines under eight bytes
    heads = integers[starts] & masks
    tails = integers[np.maximum(starts, ends - _UINT64_BYTES)] & masks
    mixed = (heads * _HASH_MULTIPLIER + tails) * _HASH_MULTIPLIER
    hashes: NDArray[np.uint64] = mixed >> np.uint64(64 - _HASH_BITS)
    return hashes
