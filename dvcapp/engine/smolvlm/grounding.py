"""Training targets that teach a style, and leave what a caption claims to the base model.

Human captions of web clips name things that no frame shows, such as the narrator. Trained on them
as they are, the PAM blocks learn to write "A man is…" for any picture. So a content word is a full
target only if the base model, which sees the frames, finds it likely too. Otherwise the target is
the base model's own choice of content words. The rule is strictest for the sentence's subject and
mildest for verbs. Function words and the full stop are always full targets.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

# A training sentence begins with one of these, which makes its subject come first.
OPENING_WORDS = ("A", "An", "Two", "Three", "Several")

_FUNCTION_WORDS = """
a an the this that these those some several two three many other another each its his her their it
is are was were be being been has have and or but while as which who where then there
of in on at to with from for by into onto over under up down out off through across along around
near next behind about
"""
_BEFORE_NOUN_PHRASE = {word.lower() for word in OPENING_WORDS} | {"the", "of"}
_SUBJECT_TOKENS = 4  # a noun phrase that starts this early is the subject: "A group of men"
# A word's support is its probability over that of the base model's likeliest content word. Its
# share of the target is its support over one of these, up to 1.
_FULL_NOUN_SUPPORT = 0.3
_FULL_OTHER_SUPPORT = 0.002
_MAX_SUBJECT_SHARE = 0.5  # a subject's share is its support, up to this
_BASE_CHOICE_COUNT = 16  # the likeliest content tokens that are kept for each position
_NEW_CLAUSE = re.compile(r",| (with|and|while|that|which|featuring|surrounded)\b")
_MIN_CLAUSE_WORDS = 7


@dataclass(frozen=True)
class BaseChoices:
    """What the base model would write at each position of a caption, among content tokens."""

    token_ids: Tensor  # [tokens, choices]
    probabilities: Tensor  # [tokens, choices]; each row sums to 1
    caption_shares: Tensor  # [tokens]; the share of each target that is the caption's own token

    @staticmethod
    def concatenate(parts: Sequence["BaseChoices"]) -> "BaseChoices":
        return BaseChoices(
            token_ids=torch.cat([part.token_ids for part in parts]),
            probabilities=torch.cat([part.probabilities for part in parts]),
            caption_shares=torch.cat([part.caption_shares for part in parts]),
        )


def content_token_mask(token_texts: Sequence[str]) -> Tensor:
    """Return a mask, [vocabulary], that is true for the tokens that begin a content word."""
    function_words = set(_FUNCTION_WORDS.split())
    return torch.tensor(
        [
            text.startswith(" ") and text[1:].isalpha() and text[1:].lower() not in function_words
            for text in token_texts
        ]
    )


def base_choices(
    logits: Tensor, targets: Tensor, token_texts: Sequence[str], is_content: Tensor
) -> BaseChoices:
    """Summarise the base model's logits, [tokens, vocabulary], for a caption's `targets`."""
    top_logits, token_ids = logits.masked_fill(~is_content, -torch.inf).topk(_BASE_CHOICE_COUNT)
    target_logits = logits.gather(1, targets[:, None])[:, 0]
    supports = (target_logits - top_logits[:, 0]).exp().tolist()
    words = [token_texts[token_id].strip().lower() for token_id in targets.tolist()]
    shares = [_caption_share(words[:index], support) for index, support in enumerate(supports)]
    return BaseChoices(
        token_ids=token_ids,
        probabilities=top_logits.softmax(dim=1),
        caption_shares=logits.new_tensor(shares).masked_fill(~is_content[targets], 1),
    )


def _caption_share(earlier_words: Sequence[str], support: float) -> float:
    """Return the share of the target that a content word gets, after these words."""
    if not earlier_words or earlier_words[-1] not in _BEFORE_NOUN_PHRASE:
        return min(support / _FULL_OTHER_SUPPORT, 1)
    if len(earlier_words) < _SUBJECT_TOKENS:
        return min(support, _MAX_SUBJECT_SHARE)
    return min(support / _FULL_NOUN_SUPPORT, 1)


def grounded_cross_entropy(logits: Tensor, targets: Tensor, choices: BaseChoices) -> Tensor:
    """Return the mean cross-entropy against a mix of the caption and the base model's choices."""
    caption_shares = choices.caption_shares[:, None]
    token_ids = torch.cat([targets[:, None], choices.token_ids], dim=1)
    shares = torch.cat([caption_shares, (1 - caption_shares) * choices.probabilities], dim=1)
    log_probabilities = logits.log_softmax(dim=1).gather(1, token_ids)
    return -(shares * log_probabilities).sum(dim=1).mean()


def main_clause(text: str, *, is_complete: bool) -> str | None:
    """Return the first clause of one of the base model's sentences, where its errors are rare.

    The result is None for a sentence that was cut off before any clause had ended.
    """
    for boundary in _NEW_CLAUSE.finditer(text):
        clause = text[: boundary.start()]
        if len(clause.split()) >= _MIN_CLAUSE_WORDS and "," not in clause:
            return f"{clause}."
    return text if is_complete else None
