import pytest

from dvcapp.core.annotation.records import LayerTrace, Trace
from dvcapp.core.errors import UserError
from dvcapp.core.time import format_timestamp
from dvcapp.core.traces.words import trace_words
from dvcapp.system.files import atomic_write


def test_rounding_carries_into_minutes_and_hours():
    assert format_timestamp(59_999_600) == "1:00.000"
    assert format_timestamp(3_599_999_600, hours=True) == "01:00:00.000"


def test_a_words_alpha_is_the_mean_of_its_tokens():
    trace = Trace(("A", " kay", "ak", "."), (1,) * 4, (LayerTrace("l", (0.1, 0.25, 0.75, 0.9)),))
    assert [(word.text, word.alphas) for word in trace_words(trace)] == [
        ("A", (0.1,)),
        ("kayak", (0.5,)),
        (".", (0.9,)),
    ]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(UserError, match="No space left"), atomic_write(path) as scratch:
        scratch.write_text("half of the n")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
