from dvcapp.core.annotation.records import LayerTrace, Trace
from dvcapp.core.time import format_timestamp
from dvcapp.core.traces.words import trace_words


def test_rounding_carries_into_minutes_and_hours():
    assert format_timestamp(59_999_600) == "1:00.000"
    assert format_timestamp(3_599_999_600, hours=True) == "01:00:00.000"


def test_a_words_alpha_is_the_mean_of_its_tokens():
    trace = Trace(
        tokens=("A", " kay", "ak", "."),
        probabilities=(1, 1, 1, 1),
        layers=(LayerTrace("layer", alpha=(0.1, 0.25, 0.75, 0.9)),),
    )
    assert [(word.text, word.alphas) for word in trace_words(trace)] == [
        ("A", (0.1,)),
        ("kayak", (0.5,)),
        (".", (0.9,)),
    ]
