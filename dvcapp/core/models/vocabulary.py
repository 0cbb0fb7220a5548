"""The word-level tokeniser and vocabulary of the papers' models."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w+|[^\w\s]")
_NO_SPACE_BEFORE = re.compile(r"n't|'\w{1,2}|[.,;:!?)%]")
_SENTENCE_ENDS = ".", "!", "?"


@dataclass(frozen=True)
class SpecialTokens:
    """The special tokens at the start of a vocabulary, and the ids of those that have a role."""

    tokens: tuple[str, ...]
    pad: int
    start: int
    stop: int
    unknown: int


BMT_SPECIAL_TOKENS = SpecialTokens(
    tokens=(" UNK ", "<blank>", "<s>", "</s>"), pad=1, start=2, stop=3, unknown=0
)
MART_SPECIAL_TOKENS = SpecialTokens(
    tokens=("[PAD]", "[CLS]", "[SEP]", "[VID]", "[BOS]", "[EOS]", "[UNK]"),
    pad=0,
    start=4,
    stop=5,
    unknown=6,
)


def tokenise(text: str) -> list[str]:
    """Split a caption into lower-case words, punctuation marks and endings such as "n't".

    The closing full stop is dropped, because the stop token stands for it.
    """
    return _TOKEN.findall(text.lower().replace("’", "'").rstrip(". \n"))


class Vocabulary:
    """A list of tokens, in which a token's id is its index."""

    def __init__(self, tokens: Sequence[str], special_tokens: SpecialTokens) -> None:
        self.tokens = tuple(tokens)
        self.special_tokens = special_tokens
        self._ids = {token: token_id for token_id, token in enumerate(tokens)}

    @classmethod
    def from_texts(
        cls, texts: Iterable[str], special_tokens: SpecialTokens, min_count: int
    ) -> "Vocabulary":
        """Build a vocabulary of the words that occur at least `min_count` times.

        The commonest words come first, and ties are ordered by code point.
        """
        counts = Counter(token for text in texts for token in tokenise(text))
        words = [word for word, count in counts.items() if count >= min_count]
        words.sort(key=lambda word: (-counts[word], word))
        return cls([*special_tokens.tokens, *words], special_tokens)

    def encode(self, text: str) -> list[int]:
        """Return the ids of a caption's tokens, without a start or a stop token."""
        return [self._ids.get(token, self.special_tokens.unknown) for token in tokenise(text)]

    def ids_to_pieces(self, ids: Sequence[int], words: Sequence[str] = ()) -> list[str]:
        """Return a piece of text for each id, such that the pieces join into a sentence.

        The stop token becomes a full stop, or gets no piece if the sentence already has its end.
        `words` gives the spelling of the first ids, for a caption with out-of-vocabulary words.
        """
        pieces: list[str] = []
        for position, token_id in enumerate(ids):
            is_stop = token_id == self.special_tokens.stop
            if position < len(words):
                word = words[position]
            elif is_stop:
                word = "."
            else:
                word = self.tokens[token_id].strip()

            if not pieces:
                pieces.append(word[:1].upper() + word[1:])
            elif is_stop and pieces[-1] in _SENTENCE_ENDS:
                continue
            elif _NO_SPACE_BEFORE.fullmatch(word) or word == "-" or pieces[-1] == "-":
                pieces.append(word)
            else:
                pieces.append(f" {word}")
        return pieces

    def pieces_to_ids(self, pieces: Sequence[str]) -> list[int]:
        """Return the ids from which `ids_to_pieces` made these pieces."""
        ids_by_word = {token.strip(): token_id for token, token_id in self._ids.items()}
        words = [piece.strip() for piece in pieces]
        if words[0] not in ids_by_word:  # undo the capital at the start of the sentence
            words[0] = words[0][:1].lower() + words[0][1:]
        ids = [ids_by_word.get(word, self.special_tokens.unknown) for word in words]
        if len(words) > 1 and words[-1] == ".":
            ids[-1] = self.special_tokens.stop
        return ids
