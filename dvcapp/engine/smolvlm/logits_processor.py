"""Rules that make decoding write exactly one proper sentence."""

import re
from collections.abc import Sequence

import torch
from tokenizers import Tokenizer
from torch import Tensor

_OPENERS = {True: re.compile(r" [A-Z][A-Za-z]*"), False: re.compile(r" [a-z]+")}
_INSIDE = re.compile(r" ?[\w'’,&%$/-]+| ")  # the lone space comes before a digit
_REPEAT = 3  # tokens in a row that may not come twice
_DANGLING = re.compile(
    r"( (an?|the|and|or|but|of|to|with|from|for|into|onto|while|as|is|are|its|his|their|that|who))"
    r"|.*[ ,&/-]",
    re.IGNORECASE,
)


class SentenceLogitsProcessor:
    """A word first, no repeated phrase, and a full stop last, after a word that can end one.

    Constraining the search, instead of mending its text afterwards, keeps the stored tokens and
    their α exactly those of the caption.
    """

    def __init__(
        self, tokenizer: Tokenizer, size: int, device: torch.device, *, capital: bool = True
    ) -> None:
        """`size` is the number of tokens that the network scores."""
        self.token_texts: list[str] = tokenizer.decode_batch([[n] for n in range(size)])
        self.stop_id = self.token_texts.index(".")

        def matching(pattern: re.Pattern[str]) -> Tensor:
            return torch.tensor(
                [bool(pattern.fullmatch(s)) for s in self.token_texts], device=device
            )

        self._openers, self._inside = matching(_OPENERS[capital]), matching(_INSIDE)

    def may_end(self, written: Sequence[int]) -> bool:
        return bool(written) and not _DANGLING.fullmatch(self.token_texts[written[-1]])

    def allowed_tokens(self, written: Sequence[int]) -> Tensor:
        """Return which tokens may follow `written`, [vocabulary]."""
        if not written:
            return self._openers
        allowed = self._inside.clone()
        tail = tuple(written[1 - _REPEAT :])
        for start in range(len(written) - _REPEAT + 1):
            if tuple(written[start : start + _REPEAT - 1]) == tail:
                allowed[written[start + _REPEAT - 1]] = False
        allowed[self.stop_id] = self.may_end(written)
        return allowed

    def truncate(self, written: Sequence[int], stop_scores: Sequence[float]) -> tuple[int, ...]:
        """End a sentence that runs on, at the place where a full stop was likeliest."""
        place = max(
            range(1, len(written)), key=lambda n: (self.may_end(written[:n]), stop_scores[n])
        )
        return *written[:place], self.stop_id
