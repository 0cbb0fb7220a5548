"""Take a caption out of the tokens that a model wrote, and turn a caption back into tokens."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.annotation.replies import without_thinking
from dvcapp.engine.hf.model import HfModel
from dvcapp.engine.hf.prompts import PromptBuilder

_THINKING_START = "<think>"
_THINKING_END = "</think>"
_SAMPLE_ANSWER = "Yes."
_ANCHOR_CHARS = 20  # an answer is found in its reply by this much of its start
_REPLACEMENT_CHARACTER = "\ufffd"  # what a tokenizer decodes an incomplete UTF-8 sequence to


@dataclass(frozen=True)
class Answer:
    """The part of a reply that follows any thinking."""

    steps: range  # the decoding steps that wrote it
    tokens: tuple[str, ...]  # the text of each; joined, they spell the answer on one line

    @property
    def text(self) -> str:
        return "".join(self.tokens)


class ReplyFormat:
    """How one model begins and ends a reply, as its chat template and its settings have it."""

    def __init__(self, model: HfModel, prompts: PromptBuilder) -> None:
        self._tokenizer = model.tokenizer
        self._start = prompts.reply_start
        # The template of a model that always thinks opens the thinking itself.
        self._opening = ""
        if not without_thinking(prompts.generation_prompt + _SAMPLE_ANSWER).endswith(
            _SAMPLE_ANSWER
        ):
            self._opening = _THINKING_START
            if not without_thinking(self._opening + self._start + _SAMPLE_ANSWER):
                self._start += _THINKING_END  # so that a forced caption is not taken for thinking

        configured = model.network.generation_config.eos_token_id
        end_ids = [
            *self._turn_end_ids(prompts.reply_end),
            *(configured if isinstance(configured, list) else [configured]),
            self._tokenizer.eos_token_id,
            self._tokenizer.pad_token_id,
        ]
        # The first of them is the one that the model should learn to end with.
        self.end_ids = [token_id for token_id in dict.fromkeys(end_ids) if token_id is not None]

    def before_end(self, token_ids: Sequence[int]) -> list[int]:
        """Return a generated row without its end token and the padding after it."""
        return list(takewhile(lambda token_id: token_id not in self.end_ids, token_ids))

    def answer_steps(self, token_ids: Sequence[int]) -> range:
        """Return the positions of the answer's tokens, without thinking and the marks around it."""
        text = self.decode(token_ids)
        answer = without_thinking(self._opening + text)
        if answer == text.strip():
            return range(len(token_ids))
        if not answer:
            return range(0)
        start = text.rfind(answer)
        end = start + len(answer)
        if start < 0:  # a mark stood in the middle of it
            start = max(text.rfind(answer[:_ANCHOR_CHARS]), 0)
            end = len(text)

        def decoded_length(count: int) -> int:
            return len(self.decode(token_ids[:count]).rstrip(_REPLACEMENT_CHARACTER))

        counts = range(len(token_ids) + 1)
        first = bisect_left(counts, start, key=decoded_length)
        if decoded_length(first) > start:  # this token has a space before the answer's first word
            first -= 1
        return range(first, min(bisect_left(counts, end, key=decoded_length), len(token_ids)))

    def answer(self, token_ids: Sequence[int]) -> Answer:
        """Return a reply's answer, with its white space as a caption has it."""
        steps = self.answer_steps(token_ids)
        first = steps.start
        texts = self._decode_each_token(token_ids[first : steps.stop])
        while texts and not texts[-1].strip():
            texts.pop()
        while texts and texts[0].isspace():
            texts.pop(0)
            first += 1

        # Any white space becomes one space at the start of the next word.
        tokens = []
        has_text = is_after_space = False
        for text in texts:
            is_after_space = is_after_space or text[:1].isspace()
            token = normalize_whitespace(text)
            if token:
                if has_text and is_after_space:
                    token = f" {token}"
                has_text = True
                is_after_space = text[-1].isspace()
            tokens.append(token)
        return Answer(range(first, first + len(tokens)), tuple(tokens))

    def encode(self, caption: str, tokens: Sequence[str] = ()) -> list[int]:
        """Return the reply that is this caption, without an end token.

        `tokens` are those with which this model once wrote it. That split is kept if it can be.
        """
        if tokens:
            token_ids = self._encode_start(tokens[0])
            for token in tokens[1:]:
                token_ids += self._encode_plain(token)
            if self.answer(token_ids).text == caption:
                return token_ids
        return self._encode_start(caption)

    def decode(self, token_ids: Sequence[int], *, skip_special_tokens: bool = False) -> str:
        text: str = self._tokenizer.decode(
            token_ids, skip_special_tokens=skip_special_tokens, clean_up_tokenization_spaces=False
        )
        return text

    def _encode_start(self, text: str) -> list[int]:
        """Encode the first words of a reply, after what the template puts before them."""
        markers = self._start.rstrip(" ")  # a space belongs to the first word
        marker_ids: list[int] = self._tokenizer.encode(markers, add_special_tokens=False)
        return marker_ids + self._encode_plain(self._start.removeprefix(markers) + text)

    def _encode_plain(self, text: str) -> list[int]:
        """Encode a user's text, in which the name of a special token is only text."""
        return list(
            self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        )

    def _turn_end_ids(self, reply_end: str) -> list[int]:
        """Return the special token with which the template ends a reply, if it has one."""
        token_ids = self._tokenizer.encode(reply_end.strip(), add_special_tokens=False)
        added_tokens = self._tokenizer.added_tokens_decoder
        return [token_id for token_id in token_ids[:1] if token_id in added_tokens]

    def _decode_each_token(self, token_ids: Sequence[int]) -> list[str]:
        """Return each token's text. A character that spans several tokens goes to the last.

        Tokens are decoded with those before them, since some tokenizers drop a leading space.
        """
        texts = []
        done = ""
        for count in range(1, len(token_ids) + 1):
            text = self.decode(token_ids[:count], skip_special_tokens=True)
            if text.endswith(_REPLACEMENT_CHARACTER):
                texts.append("")
            else:
                texts.append(text[len(done) :])
                done = text
        return texts
