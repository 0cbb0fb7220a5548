"""Every measure that counts words splits them by the same rule."""

import json
from dataclasses import replace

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
        ("男人用iPhone拍照。", ["男", "人", "用", "iphone", "拍", "照"]),
        ("猫がねる", ["猫", "が", "ね", "る"]),
        ("วิ่ง", ["วิ่", "ง"]),
        ("남자가 달린다", ["남자가", "달린다"]),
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


@pytest.mark.parametrize(
    ("caption", "length"),
    [
        ("", "0 words"),
        ("A man's dog runs.", "4 words"),
        ("一个男人在跑步。", "7 characters"),
        ("男人用 iPhone 拍照", "1 word, 5 characters"),
    ],
)
def test_a_caption_is_measured_in_words_or_characters(caption, length):
    assert text.describe_length(caption) == length


@pytest.mark.parametrize(
    ("old", "new", "caption", "replaced"),
    [
        ("男人", "女人", "一个男人在跑步。", "一个女人在跑步。"),
        ("犬", "猫", "白い犬が走る。", "白い猫が走る。"),
        ("แมว", "หมา", "มีแมววิ่ง", "มีหมาวิ่ง"),
        ("cat", "dog", "一只cat在category里", "一只dog在category里"),
    ],
)
def test_whole_words_are_replaced_in_scripts_without_spaces(old, new, caption, replaced):
    assert text.Replacement(old, new).apply(caption) == replaced


def test_captions_without_spaces_are_compared_by_character():
    assert text.word_edit_distance("一个男人在跑步。", "一个女人在跑步。") == 1
    assert text.word_diff("男人在跑", "男人在走")[1:] == [("removed", "跑"), ("added", "走")]
    assert draft_warnings(draft(0, 1, "妈妈在跑步。")) == []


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


def test_check_lists_misspellings_only_on_request(project, dvcapp):
    video = add_video(project)
    record(project, "ann", video.id, "Add", [replace(edits.add(span(0, 4)), text="A rabit runs.")])
    assert dvcapp("check", "--project", project.path, "--strict")[0] == 0
    status, out, _ = dvcapp("check", "--project", project.path, "--strict", "--spelling")
    assert status == 1
    assert 'the dictionary lacks "rabit"' in out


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
