"""The words of a caption that name something which a picture could show."""

import re

# A run of letters and digits, with any apostrophes and hyphens inside it.
_WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")
_FUNCTION_WORDS = """
a about above across after again against all along alongside also am among an and another any are
around as at atop away back be because been before begin begins behind being below beneath beside
besides between both but by can continue continues could did do does doing done down during each
either every few for from front had has have having he her here hers herself him himself his how i
if in inside into is it it's its itself just like many may me more most much my near nearby next no
not now of off on once one only onto or other others our out outside over own same see seen several
she should shown so some someone something still such than that the their them themselves then there
these they this those through to together too top toward towards under underneath until up upon us
very was we were what when where which while who whose will with within without would you your
"""
_FUNCTION_WORD_SET = frozenset(_FUNCTION_WORDS.split())


def content_words(text: str) -> list[slice]:
    """Return the position of each word but English articles, pronouns, prepositions and so on."""
    return [
        slice(*match.span())
        for match in _WORD.finditer(text)
        if match.group().lower() not in _FUNCTION_WORD_SET
    ]


def word_prompt(word: str) -> str:
    """Return the sentence by which the model is asked whether a frame shows one word."""
    return f"a photo of {word.lower()}"
