"""Every measure that counts words splits them by the same rule."""

import json

import pytest
from helpers import add_run, add_video, draft, record, span
from hypothesis import given
from hypothesis import strategies as st

from dvcapp.core import text
from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.quality.acceptance import AcceptanceRates
from dvcapp.core.quality.agreement import word_f1
from dvcapp.core.quality.uncertainty import draft_warnings


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        ("A man's dog, well-fed.", ["a", "man's", "dog", "well", "fed"]),
        ("A man\u2019s dog isn\u02bct here", ["a", "man's", "dog", "isn't", "here"]),
        ("The dogs' 'big' \u2018ball\u2019 ''", ["the", "dogs", "big", "ball"]),
        ("Jalape\u00f1o jalapen\u0303o", ["jalape\u00f1o", "jalape\u00f1o"]),
        ("Мужчина бежит!", ["мужчина", "бежит"]),
        ("आदमी दौड़ता है।", ["आदमी", "दौड़ता", "है"]),
        (" … ", []),
    ],
)
def test_split_words(caption, words):
    assert text.split_words(caption) == words


@given(st.text(st.characters(codec="ascii")))
def test_ascii_text_is_split_like_any_other(caption):
    assert [*text.split_words(caption), "é"] == text.split_words(f"{caption} é")


def test_the_shape_of_an_apostrophe_makes_no_difference():
    assert word_f1("A man's dog", "A man’s dog") == 1
    assert text.word_edit_distance("A man's dog", "A man’s dog") == 0
    assert draft_warnings(draft(0, 1, "A man’s dog follows a man.")) == []


def words_changed(draft_text, *captions):
    events = [Event("", span(0, 1), caption, EventStatus.EDITED, None) for caption in captions]
    rates = AcceptanceRates()
    rates.add_draft(draft_text, events)
    return rates.values["Words changed"]


@pytest.mark.parametrize(
    ("draft_text", "captions", "share"),
    [
        ("A well-fed dog.", ["A well-fed cat."], 1 / 4),
        ("A dog runs.", ["A dog runs up the hill."], 3 / 6),
        ("A dog runs up the hill.", ["A dog runs."], 3 / 6),
        ("Dogs.", ["Two cats sleep on a sofa."], 1),
        ("A dog runs.", ["Two cats sleep on the sofa.", "A dog runs off."], 1 / 4),
    ],
)
def test_words_changed_is_a_share_of_the_longer_caption(draft_text, captions, share):
    assert words_changed(draft_text, *captions) == pytest.approx(share)


def test_the_report_says_what_words_changed_means(project, dvcapp):
    video = add_video(project)
    add_run(project, video, [draft(0, 4, "Dogs run.")])
    [event] = project.load_events(video.id, "ann")
    record(project, "ann", video.id, "Edit", [edits.reword(event, "Dogs run up the hill.")])
    _, out, err = dvcapp("check", "--project", project.path)
    assert "60%" in out
    assert "longer of the two" in " ".join(err.split())
    report = json.loads(dvcapp("check", "--project", project.path, "--json")[1])
    assert report["annotators"]["ann"]["words_changed"] == pytest.approx(0.6)
