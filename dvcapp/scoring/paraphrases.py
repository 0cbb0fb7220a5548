"""Picking out the entries of METEOR's paraphrase table that some captions can use."""

import zlib
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_LONGEST_PHRASE = 7  # words, in the table
_CHUNK = 1 << 18
_BITS = 23
_WORD = 8  # bytes
_MIX = np.uint64(0x9E3779B97F4A7C15)
_MASKS = np.array([(1 << 8 * n) - 1 for n in range(_WORD + 1)], np.uint64)


def filter_paraphrases(table: Path, sentences: Collection[str]) -> Iterator[bytes]:
    """Yield the entries whose two phrases both occur in the sentences.

    An entry is three lines: a probability and the phrases. There are five million, so NumPy
    first rules out nearly all by a hash.
    """
    phrases = {
        b" ".join(words[start : start + length])
        for words in (sentence.encode().split() for sentence in sentences)
        for start in range(len(words))
        for length in range(1, min(_LONGEST_PHRASE, len(words) - start) + 1)
    }
    listing, known = b"".join(p + b"\n" for p in phrases), np.zeros(1 << _BITS, bool)
    ends = _line_ends(listing)
    known[_hashes(listing + bytes(_WORD), np.append(0, ends + 1)[:-1], ends)] = True
    rest = b""
    for piece in _inflated(table):
        text = b"".join([rest, piece, bytes(_WORD)])
        ends = _line_ends(text)
        lines = ends[: len(ends) // 3 * 3].reshape(-1, 3)
        rest = text[lines[-1, 2] + 1 if len(lines) else 0 : -_WORD]
        for side in (1, 2):
            lines = lines[known[_hashes(text, lines[:, side - 1] + 1, lines[:, side])]]
        for a, b, c in lines.tolist():
            if text[a + 1 : b] in phrases and text[b + 1 : c] in phrases:
                yield text[text.rfind(b"\n", 0, a) + 1 : c + 1]


def _inflated(table: Path) -> Iterator[bytes]:
    """Yield the file's content in pieces, each while another thread unpacks the next."""
    inflater = zlib.decompressobj(wbits=31)
    with table.open("rb") as file, ThreadPoolExecutor(1) as pool:
        coming = pool.submit(bytes)
        while packed := file.read(_CHUNK):
            ready, coming = coming, pool.submit(inflater.decompress, packed)
            yield ready.result()
        yield coming.result()


def _line_ends(text: bytes) -> NDArray[np.intp]:
    return np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))


def _hashes(padded: bytes, starts: NDArray[np.intp], ends: NDArray[np.intp]) -> NDArray[np.uint64]:
    """Hash each line by its first and last eight bytes."""
    words = np.ndarray(len(padded) - _WORD + 1, "<u8", padded, strides=(1,))
    masks = _MASKS[np.minimum(ends - starts, _WORD)]
    first, last = words[starts] & masks, words[np.maximum(starts, ends - _WORD)] & masks
    hashes: NDArray[np.uint64] = (first * _MIX + last) * _MIX >> np.uint64(64 - _BITS)
    return hashes
