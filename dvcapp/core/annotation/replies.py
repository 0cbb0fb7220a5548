"""Take the answer out of a chat model's reply, which may begin with the model's thinking."""

import re

# Qwen and InternVL, Kimi, Mistral, Gemma and gpt-oss each have their own marks.
_THINKING_START = re.compile(
    r"<think(?:ing)?>|◁think▷|\[THINK\]|<\|channel>thought|<\|channel\|>analysis"
)
_THINKING_END = re.compile(
    r"</think(?:ing)?>|◁/think▷|\[/THINK\]|<channel\|>|<\|channel\|>final<\|message\|>"
)
_ANSWER_MARK = re.compile(r"</?answer>|<\|(?:begin|end)_of_box\|>|<\|(?:return|end|im_end)\|>")


def without_thinking(reply: str) -> str:
    """Return the answer in a reply, which is empty if the model never finished thinking.

    Some chat templates open the thinking themselves, so its end may come without its start.
    """
    parts = _THINKING_END.split(reply)
    # A part that is followed by an end is thinking: from its start mark on, or else as a whole.
    answers = [
        _THINKING_START.split(part)[0] for part in parts[:-1] if _THINKING_START.search(part)
    ]
    answers.append(_THINKING_START.split(parts[-1])[0])
    return _ANSWER_MARK.sub("", "".join(answers)).strip()
