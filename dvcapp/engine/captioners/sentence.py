"""Rules that make decoding write exactly one proper sentence."""

import re
from collections.abc import Sequence

import torch
from tokenizers import Tokenizer
from torch import Tensor

_OPENER = re.compile(r" [A-Z][A-Za-z]*")
_INSIDE = re.compile(r" ?[\w'’,&%$/-]+| ")  # the lone space comes before a digit
_REPEAT = 3  # tokens in a row that may not come twice


class SentenceRules:
    """A capital first, no repeated phrase, and a full stop last.

    Constraining the search, instead of mending its text afterwards, keeps the stored tokens and
    their α exactly those of the caption.
    """

    def __init__(self, tokenizer: Tokenizer, max_tokens: int, device: torch.device) -> None:
        count = tokenizer.get_vocab_size()
        self.spellings: list[str] = tokenizer.decode_batch([[n] for n in range(count)])
        self.stop_id = self.spellings.index(".")
        self.max_tokens = max_tokens

        def matching(pattern: re.Pattern[str]) -> Tensor:
            return torch.tensor([bool(pattern.fullmatch(s)) for s in self.spellings], device=device)

        self._openers, self._inside = matching(_OPENER), matching(_INSIDE)

    def allowed(self, written: Sequence[int]) -> Tensor:
        """Return which tokens may follow `written`, [vocabulary]."""
        if not written:
            return self._openers
        last = len(written) == self.max_tokens - 1
        allowed = torch.zeros_like(self._inside) if last else self._inside.clone()
        tail = tuple(written[1 - _REPEAT :])
        for start in range(len(written) - _REPEAT + 1):
            if tuple(written[start : start + _REPEAT - 1]) == tail:
                allowed[written[start + _REPEAT - 1]] = False
        allowed[self.stop_id] = True
        return allowed
