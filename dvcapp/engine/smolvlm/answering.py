"""Questions to SmolVLM2 about one span. The PAM blocks have learnt only captions, so none is used.

The key frames come first in a prompt, so they are prefilled once for all of a span's questions.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dvcapp.core.annotation.instruction import break_special_tokens
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.smolvlm.backbone import END_OF_UTTERANCE, PROMPT_END, Backbone
from dvcapp.engine.smolvlm.decoder import KVCache

_MAX_ANSWER_TOKENS = 96
_NO_REPEAT_NGRAM_SIZE = 4
_ANSWERS_PER_PASS = 32
_WHOLE_SENTENCES = re.compile(r".*[.!?。](?=\s|$)", re.DOTALL)


class PrefilledFrames:
    """The start of a prompt, up to the end of its key frames, which any question can continue."""

    def __init__(self, backbone: Backbone, key_frames: NDArray[np.floating]) -> None:
        self._backbone = backbone
        self._decoder = backbone.decoder
        [self._end_id] = backbone.tokenize(END_OF_UTTERANCE)
        self._cache = backbone.prefill(key_frames)

    @torch.no_grad()
    def followed_by(self, token_ids: Sequence[int]) -> KVCache:
        """Return the cache of the key frames and these tokens."""
        return self._decoder.prefill(self._decoder.embed([token_ids])[0], prefix=self._cache)

    @torch.no_grad()
    def score(self, question: str, answers: Sequence[str]) -> Tensor:
        """Return the log probability that the reply to a question begins like each answer.

        An answer is scored up to the token that tells it from the others, so length costs nothing.
        """
        # Without a full stop, nothing would tell "Open" from "Open drawer".
        answer_ids = _distinct_starts([self._tokenize(f" {answer}.") for answer in answers])
        first_token, cache = self._ask(question)
        scores = first_token[[ids[0] for ids in answer_ids]]
        longer = [index for index, ids in enumerate(answer_ids) if len(ids) > 1]
        for start in range(0, len(longer), _ANSWERS_PER_PASS):
            indices = longer[start : start + _ANSWERS_PER_PASS]
            scores[indices] += self._score_later_tokens(cache, [answer_ids[n] for n in indices])
        return scores.cpu()

    @torch.no_grad()
    def generate(self, question: str, reporter: ProgressReporter) -> str:
        """Return the reply by greedy search. One that is too long ends at its last full stop."""
        next_token, cache = self._ask(question)
        token_ids: list[int] = []
        while len(token_ids) < _MAX_ANSWER_TOKENS:
            reporter.progress("Answering")  # lets the user cancel between tokens
            next_token[_repeating_tokens(token_ids)] = -torch.inf
            token_id = int(next_token.argmax())
            if token_id == self._end_id:
                return self._backbone.tokenizer.decode(token_ids).strip()
            token_ids.append(token_id)
            next_token, cache = self._continue(cache, [token_id])
        text: str = self._backbone.tokenizer.decode(token_ids).strip()
        sentences = _WHOLE_SENTENCES.match(text)
        return sentences.group() if sentences else text

    def _ask(self, question: str) -> tuple[Tensor, KVCache]:
        token_ids = self._tokenize(question) + self._backbone.tokenize(PROMPT_END)
        return self._continue(self._cache, token_ids)

    def _continue(self, cache: KVCache, token_ids: list[int]) -> tuple[Tensor, KVCache]:
        """Return the log probabilities of the token that follows these, and the longer cache."""
        hidden, longer_cache = self._forward(cache, [token_ids])
        return self._decoder.logits(hidden[-1:])[0].log_softmax(dim=-1), longer_cache

    def _score_later_tokens(self, cache: KVCache, answer_ids: list[list[int]]) -> Tensor:
        """Return the log probability of the rest of each answer, given its first token."""
        inputs = [ids[:-1] for ids in answer_ids]
        hidden, _ = self._forward(cache, inputs)
        targets = [token_id for ids in answer_ids for token_id in ids[1:]]
        log_probabilities = self._decoder.logits(hidden).log_softmax(dim=-1)
        token_scores = log_probabilities[list(range(len(targets))), targets]
        parts = token_scores.split([len(ids) for ids in inputs])
        return torch.stack([part.sum() for part in parts])

    def _forward(self, cache: KVCache, sequences: list[list[int]]) -> tuple[Tensor, KVCache]:
        """Run sequences that each continue the cache. Their states are returned end to end."""
        positions, mask = cache.positions_and_mask([[len(ids) for ids in sequences]])
        embeddings = self._decoder.embed([[token_id for ids in sequences for token_id in ids]])
        all_layers = range(self._decoder.num_layers)
        hidden, layers = self._decoder.forward_layers(
            embeddings, positions, mask, cache.layers, all_layers
        )
        return hidden[0], KVCache(layers, mask[:, 0, -1])

    def _tokenize(self, users_text: str) -> list[int]:
        special_tokens = map(str, self._backbone.tokenizer.get_added_tokens_decoder().values())
        return self._backbone.tokenize(break_special_tokens(users_text, special_tokens))


def _distinct_starts(sequences: list[list[int]]) -> list[list[int]]:
    """Return the shortest start of each sequence that no other one has."""
    counts = Counter(tuple(ids[: end + 1]) for ids in sequences for end in range(len(ids)))
    starts = []
    for ids in sequences:
        shared = sum(counts[tuple(ids[: end + 1])] > 1 for end in range(len(ids)))
        starts.append(ids[: shared + 1])
    return starts


def _repeating_tokens(token_ids: list[int]) -> list[int]:
    """Return the tokens that would repeat an n-gram. Small models otherwise fall into loops."""
    size = _NO_REPEAT_NGRAM_SIZE - 1
    return [
        token_ids[start + size]
        for start in range(len(token_ids) - size)
        if token_ids[start : start + size] == token_ids[-size:]
    ]
