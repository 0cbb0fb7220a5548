"""Constraints on decoding that make the default model write exactly one complete sentence."""

import re
from collections.abc import Sequence

import torch
from tokenizers import Tokenizer
from torch import Tensor

# Each pattern is matched against the whole text of one token.
_CAPITALISED_WORD = re.compile(r" [A-Z][A-Za-z]*")
_LOWER_CASE_WORD = re.compile(r" [a-z]+")
_WITHIN_SENTENCE = re.compile(r" ?[\w'’,&%$/-]+| ")  # the lone space is what precedes a digit
_CANNOT_END_SENTENCE = re.compile(
    r"( (an?|the|and|or|but|of|to|with|from|for|into|onto|while|as|is|are|its|his|their|that|who))"
    r"|.*[ ,&/-]",
    re.IGNORECASE,
)
_NO_REPEAT_NGRAM_SIZE = 3


class SentenceLogitsProcessor:
    """Decides which tokens may come next in a caption.

    A caption starts with a word, repeats no run of three tokens, and ends with a full stop after a
    word that can end a sentence. The search is constrained, instead of its text being mended
    afterwards, so that the stored tokens and their α are exactly those of the caption.
    """

    def __init__(
        self, tokenizer: Tokenizer, vocab_size: int, device: torch.device, *, capital: bool = True
    ) -> None:
        """Prepare masks over the `vocab_size` tokens that the decoder scores.

        `capital` says whether a caption's first letter is a capital or a lower-case one.
        """
        self.token_texts: list[str] = tokenizer.decode_batch(
            [[token_id] for token_id in range(vocab_size)]
        )
        self.stop_id = self.token_texts.index(".")

        def mask_of(pattern: re.Pattern[str]) -> Tensor:
            matches = [pattern.fullmatch(text) is not None for text in self.token_texts]
            return torch.tensor(matches, device=device)

        self._first_token_mask = mask_of(_CAPITALISED_WORD if capital else _LOWER_CASE_WORD)
        self._later_token_mask = mask_of(_WITHIN_SENTENCE)

    def may_end(self, token_ids: Sequence[int]) -> bool:
        """Return whether a full stop may follow these tokens."""
        if not token_ids:
            return False
        return not _CANNOT_END_SENTENCE.fullmatch(self.token_texts[token_ids[-1]])

    def allowed_tokens(self, token_ids: Sequence[int]) -> Tensor:
        """Return a mask, [vocabulary], that is true for the tokens that may follow these."""
        if not token_ids:
            return self._first_token_mask
        allowed = self._later_token_mask.clone()
        prefix_size = _NO_REPEAT_NGRAM_SIZE - 1
        latest_prefix = tuple(token_ids[-prefix_size:])
        for start in range(len(token_ids) - prefix_size):
            if tuple(token_ids[start : start + prefix_size]) == latest_prefix:
                allowed[token_ids[start + prefix_size]] = False
        allowed[self.stop_id] = self.may_end(token_ids)
        return allowed

    def truncate(self, token_ids: Sequence[int], stop_scores: Sequence[float]) -> tuple[int, ...]:
        """End a sentence that ran out of tokens, at the place where a full stop was likeliest.

        `stop_scores` holds a full stop's log probability at each position. Places where a sentence
        may end come before all others.
        """

        def rank(length: int) -> tuple[bool, float]:
            return self.may_end(token_ids[:length]), stop_scores[length]

        best_length = max(range(1, len(token_ids)), key=rank)
        return (*token_ids[:best_length], self.stop_id)
