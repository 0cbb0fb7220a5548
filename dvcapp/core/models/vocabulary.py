"""The word lists of the papers' models."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w+|[^\w\s]")
_CLINGS = re.compile(r"n't|'\w{1,2}|[.,;:!?)%]")  # to the word before


@dataclass(frozen=True)
class SpecialTokens:
    """The tokens that open a vocabulary, and which is which."""

    tokens: tuple[str, ...]
    pad: int
    start: int
    stop: int
    unknown: int


BMT_SPECIAL_TOKENS = SpecialTokens((" UNK ", "<blank>", "<s>", "</s>"), 1, 2, 3, 0)
MART_SPECIAL_TOKENS = SpecialTokens(
    ("[PAD]", "[CLS]", "[SEP]", "[VID]", "[BOS]", "[EOS]", "[UNK]"), 0, 4, 5, 6
)


def tokenise(text: str) -> list[str]:
    """Split off punctuation and endings such as "n't", and drop the closing full stop."""
    return _TOKEN.findall(text.lower().replace("’", "'").rstrip(". \n"))


class Vocabulary:
    def __init__(self, tokens: Sequence[str], specials: SpecialTokens) -> None:
        self.tokens = tuple(tokens)
        self.special_tokens = specials
        self._ids = {token: n for n, token in enumerate(tokens)}

    @classmethod
    def from_texts(
        cls, texts: Iterable[str], specials: SpecialTokens, min_count: int
    ) -> "Vocabulary":
        """List the words by falling count, and ties by code point."""
        counts = Counter(token for text in texts for token in tokenise(text))
        words = sorted((-count, word) for word, count in counts.items() if count >= min_count)
        return cls([*specials.tokens, *(word for _, word in words)], specials)

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(token, self.special_tokens.unknown) for token in tokenise(text)]

    def pieces_to_ids(self, pieces: Sequence[str]) -> list[int]:
        """Return the ids that `ids_to_pieces` made these pieces of."""
        spelt = {token.strip(): n for token, n in self._ids.items()}
        first, *rest = (piece.strip() for piece in pieces)
        words = [first if first in spelt else first[:1].lower() + first[1:], *rest]
        ids = [spelt.get(word, self.special_tokens.unknown) for word in words]
        return [*ids[:-1], self.special_tokens.stop] if rest[-1:] == ["."] else ids

    def ids_to_pieces(self, ids: Sequence[int], words: Sequence[str] = ()) -> list[str]:
        """Return a piece for each id that joins into a sentence. The stop token is a full stop.

        `words` are what the first ids stand for, where some may be unknown.
        """
        pieces: list[str] = []
        for place, n in enumerate(ids):
            word = "." if n == self.special_tokens.stop else self.tokens[n].strip()
            word = words[place] if place < len(words) else word
            if not pieces:
                pieces.append(word[:1].upper() + word[1:])
            elif n != self.special_tokens.stop or pieces[-1] not in (".", "!", "?"):
                joined = _CLINGS.fullmatch(word) or "-" in (word, pieces[-1])
                pieces.append(word if joined else f" {word}")
        return pieces
