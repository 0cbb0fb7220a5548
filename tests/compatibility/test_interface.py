"""The second release's commands, flags and Python API. Additions pass, and removals fail.

format-2/interface.json has only the members and parameters that docs/api.md made public.
"""

import json
from pathlib import Path

import pytest
from compatibility.contents import lacks
from compatibility.interface import describe, interface, keys_of, newly_required

THEN = json.loads((Path(__file__).with_name("format-2") / "interface.json").read_bytes())


@pytest.fixture(scope="module")
def now():
    return interface()


def test_nothing_is_removed_or_changed(now):
    assert lacks(now, THEN) == []


def test_nothing_that_was_added_is_required(now):
    for name, flags in THEN["commands"].items():
        required = {flag for flag, is_required in now["commands"][name].items() if is_required}
        assert required <= flags.keys(), name
    for name, description in THEN["api"].items():
        assert newly_required(now["api"][name], description) == [], name


@pytest.mark.parametrize(
    ("function", "is_compatible"),
    [
        (lambda path, size=1, *, again=False: None, True),
        (lambda path, size=1, more=0, *, other=0, again=False: None, True),
        (lambda path, size=1, again=False: None, True),
        (lambda path, size=1: None, False),
        (lambda path, size=2, *, again=False: None, False),
        (lambda file, size=1, *, again=False: None, False),
        (lambda path, more=0, size=1, *, again=False: None, False),
        (lambda path, *, size=1, again=False: None, False),
        (lambda path, size=1, *, needed, again=False: None, False),
    ],
)
def test_the_comparison_refuses_what_would_break_a_call(function, is_compatible):
    now, then = describe(function), describe(lambda path, size=1, *, again=False: None)
    assert (lacks(now, then) + newly_required(now, then) == []) == is_compatible


def test_the_comparison_of_outputs_misses_no_key():
    then = keys_of([{"start": 0}, {"layers": [{"alpha": [0.5]}]}])
    assert lacks(keys_of([{"start": 9, "end": 10, "layers": [{"alpha": []}]}]), then) == []
    assert lacks(keys_of([{"start": 0, "layers": [{"a": [0.5]}]}]), then) == ["alpha"]
