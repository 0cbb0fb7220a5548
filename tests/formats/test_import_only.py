"""The formats that can only be imported, and lists of events inside other JSON."""

import datetime
import io
import json
import zipfile

import pytest
from formats.samples import EGO4D, EVENTS, TWO_EVENTS, workbook

from dvcapp.core import limits
from dvcapp.core.errors import UserError

SAMPLES = {
    f"{name}-{index}": (name, sample)
    for name, samples in TWO_EVENTS.items()
    for index, sample in enumerate(samples)
}
HEADER = ["start", "end", "caption"]
EVENT = {"start": 1, "end": 2, "caption": "x"}


@pytest.mark.parametrize(("name", "sample"), SAMPLES.values(), ids=SAMPLES)
def test_a_sample_is_detected_and_read_however_it_is_saved(parse, events, name, sample):
    assert parse(sample).format == name
    variants = [sample]
    if isinstance(sample, str):
        variants += [sample.replace("\n", "\r\n").encode("utf-8-sig"), sample.encode("utf-16")]
    for variant in variants:
        assert [tuple(event) for _, *event in events(variant)] == EVENTS


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("1\n00:00:01,000 --> 00:00:02,000\n{y:i}{\\an8}<span class=a>A</span><br>b", "A\nb"),
        ("1\n00:00:01,000 --> 00:00:02,000\n<v Ann><c.red>A</c><00:00:01.500> b</v>", "A b"),
        ("1\n00:00:01,000 --> 00:00:02,000\n1 < 2, {x} and <door>", "1 < 2, {x} and <door>"),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\n{\\an8}<ruby>猫<rt>ねこ</rt></ruby>だ", "猫だ"),
        ("[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,,,0,0,0,,{\\k20}A,\\Nb", "A,\nb"),
        ('<tt><body><p begin="1s" end="2s">A<br/>&amp;<set>x</set></p></body></tt>', "A\n&"),
        ('{"segments": [{"start": 1, "end": 2, "text": "<|1.00|> A b<|2.00|>"}]}', "A b"),
        ("start,end,caption\n1,2,<b>A</b> {b}", "<b>A</b> {b}"),
    ],
)  # fmt: skip
def test_markup_stays_out_of_captions_and_text_stays_in(events, content, text):
    assert events(content) == [("file", 1, 2, text)]


@pytest.mark.parametrize(
    ("name", "old", "new", "line"),
    [
        ("ass", "0:00:01.50", "soon", 11),
        ("ttml", 'end="42500000t"', "", 6),
        ("audacity-labels", "4.250000", "-4", 1),
        ("charades-sta", "##A", " A", 1),
        ("elan-text", "\t00:01:05.000", "\t", 4),
        ("qvhighlights", "[[1.5, 4.25]]", "[]", 1),
    ],
)
def test_a_bad_event_is_reported_with_its_line(parse, name, old, new, line):
    result = parse(TWO_EVENTS[name][0].replace(old, new))
    assert [item.line for item in result.skipped] == [line]
    assert len(result.videos[0].captions) == 1


@pytest.mark.parametrize(
    ("settings", "body", "spans"),
    [
        ("", '<div timeContainer="seq"><p dur="2s"/><p dur="3s"/></div>', [(0, 2), (2, 5)]),
        ("", '<div begin="5s" end="9s"><div><p/></div></div>', [(5, 9)]),
        ("", '<p><span begin="1s" end="2s"/><span begin="2s" end="3s"/></p>', [(1, 3)]),
        ('frameRateMultiplier="1000 1001"', '<p begin="00:10:00:00" dur="30f"/>', [(600, 601.001)]),
        (
            'frameRateMultiplier="1000 1001" timeBase="smpte"',
            '<p begin="00:10:00:00" dur="30f"/>',
            [(600.6, 601.601)],
        ),
    ],
)  # fmt: skip
def test_the_timing_rules_of_ttml(events, settings, body, spans):
    found = events(f"<tt {settings}><body>{body}</body></tt>")
    assert [(start, end) for _, start, end, _ in found] == spans


def test_a_quotation_in_whispers_tsv_may_run_over_rows(events):
    found = events('start\tend\ttext\n0\t2480\t"Wait,\n2480\t6120\tfor me."\n')
    assert found == [("file", 0, 2.48, '"Wait,'), ("file", 2.48, 6.12, 'for me."')]


@pytest.mark.parametrize("prefix", ["", "tier\t\t"], ids=["audacity", "elan"])
def test_tabbed_text_keeps_quotations_and_survives_a_spreadsheet(events, prefix):
    cells = ['"Wait,', 'for me."', '"Go"', '"Two\nlines"', '"a ""b""\tc"']
    text = "My labels\t\t\n\n" + "".join(f"{prefix}0.5\t1.5\t{cell}\n" for cell in cells)
    expected = ['"Wait,', 'for me."', '"Go"', "Two\nlines", 'a "b"\tc']
    assert [caption for *_, caption in events(text)] == expected


def test_whispers_header_over_seconds_is_an_ordinary_table(events):
    assert events("start\tend\ttext\n0\t5\tx\n") == [("file", 0, 5, "x")]


def test_elan_text_has_tiers_and_may_hold_several_files(events):
    text = "a\t1\t0\t900\t900\t7\tone.eaf\nb\t2\t0\t800\t800\ty\ttwo.eaf\n"
    assert events(text) == [("one", 0, 0.9, "7"), ("two", 0, 0.8, "y")]
    assert events(text, tiers=("b",)) == [("two", 0, 0.8, "y")]


@pytest.mark.parametrize(
    "text", ["v1\t0\t5\tx\nv2\t0\t5\ty\n", "v1\t0.5\t5.5\tx\n", "1\t0\t5\tx\n"]
)
def test_a_table_without_a_header_is_not_taken_for_elan_or_audacity(events, text):
    with pytest.raises(UserError, match="--column"):
        events(text)


def test_each_window_of_qvhighlights_is_an_event(parse):
    row = {"qid": 1, "query": "x", "duration": 150, "vid": "a_60.0_210.0"}
    [video] = parse(json.dumps(row | {"relevant_windows": [[2, 6], [10, 12]]})).videos
    assert (video.name, video.duration_us) == ("a_60.0_210.0", 150_000_000)
    assert [caption.span.seconds for caption in video.captions] == [(2, 6), (10, 12)]


def test_ego4d_narrations_get_ends_and_lose_their_tags(parse, events):
    result = parse(EGO4D)
    assert [(*c.span.seconds, c.text, c.annotator, c.flag) for c in result.videos[0].captions] == [
        (2, 3.5, "C opens a door", "narration_pass_1", None),
        (3.5, 7.5, "A man holds", "narration_pass_1", "the narrator was unsure"),
        (2, 6, "C opens a door", "narration_pass_2", None),
    ]
    assert "instants" in result.notes[0]
    assert events(EGO4D, tiers=("summaries",)) == [("v", 0, 300, "C walks indoors.")]


@pytest.mark.parametrize(
    ("document", "names"),
    [
        ({"v1": [EVENT], "v2": [EVENT]}, "v1 v2"),
        ({"annotations": [{"video_id": "v1", **EVENT}]}, "v1"),
        ({"annotations": [{"video": "v1", "timestamp": [1, 2], "sentence": "x"}]}, "v1"),
        ({"events": [{"timestamp": [1, 2], "sentence": "x"}]}, "file"),
        ({"anything": [{"video_id": "v1", **EVENT}], "categories": [{"id": 1}]}, "v1"),
        ({"results": {"v1": [EVENT]}}, "v1"),
        ({"results": [{"video_id": "v1", **EVENT}]}, "v1"),
        ({"database": {"v1": {"annotations": [EVENT]}}}, "v1"),
        ({"v1": {"duration": 9, "sentences": [EVENT]}}, "v1"),
        ({"v1": {"moves": [EVENT]}, "v2": {"moves": [EVENT]}}, "v1 v2"),
        ({"train": {"v1": [EVENT]}, "val": {"v2": [EVENT]}}, "v1 v2"),
        ({"video": "v1.mp4", "segments": [{"id": 0, "start": 1, "end": 2, "text": "x"}]}, "v1"),
        ({"video": {"id": "v1"}, "events": [EVENT]}, "v1"),
        ({"meta": {"file": "v1.mp4"}, "transcript": [EVENT]}, "v1"),
        ([{"id": 1, "events": [EVENT]}, {"id": 2, "events": [EVENT]}], "1 2"),
        ([{"id": "v1", "events": [EVENT]}], "v1"),
        ({"text": "All of it.", "timestamp": "2024-01-01", "events": [EVENT]}, "file"),
        ({"id": "v1", "moves": [EVENT]}, "v1"),
        ([{"path": "a.mp4", "events": [EVENT]}, {"path": "b.mp4", "events": [EVENT]}], "a b"),
        ({"speakers": {"Ann": [EVENT], "Bob": [EVENT]}}, "file file"),
        ({"video": "v1", "tiers": [{"name": "Ann", "items": [EVENT]}]}, "v1"),
        ({"data": [{"video": "v1", "time": {"start": 1, "end": 2}, "text": "x"}]}, "v1"),
        ([{"video": "v1", "time": {"start": 1, "end": 2}, "text": "x"}], "v1"),
        ({"videos": [{"video_id": "v1", "timestamps": [[1, 2]], "sentences": ["x"]}]}, "v1"),
        ({"events": {"1": EVENT, "2": EVENT}}, "file file"),
        (
            {
                "videos": [{"id": 7, "file_name": "a.mp4"}],
                "annotations": [{"video_id": 7, **EVENT}],
            },
            "7",
        ),
    ],
)
def test_lists_of_events_inside_other_json(events, document, names):
    assert events(json.dumps(document)) == [(name, 1, 2, "x") for name in names.split()]


def test_each_line_of_json_may_hold_a_list_of_events(events):
    lines = [json.dumps({"video_id": name, "events": [EVENT]}) for name in "ab"]
    assert events("\n".join(lines)) == [("a", 1, 2, "x"), ("b", 1, 2, "x")]


def test_nested_json_asks_which_keys_are_videos_and_which_lists_to_read(parse, events):
    by_person = json.dumps({"ann": {"a": [EVENT]}, "bob": {"b": [EVENT]}})
    with pytest.raises(UserError, match='--column video="key 1"'):
        events(by_person)
    assert [name for name, *_ in events(by_person, columns={"video": "key 2"})] == ["a", "b"]
    two_lists = json.dumps({"labels": [EVENT], "predictions": [EVENT | {"caption": "y"}]})
    assert '"labels", "predictions"' in parse(two_lists).notes[0]
    assert events(two_lists, tiers=("predictions",)) == [("file", 1, 2, "y")]


def test_an_incomplete_event_in_nested_json_is_reported(parse):
    result = parse(json.dumps({"v": [EVENT, {"start": 3, "caption": "y"}]}, indent=1))
    assert [str(item) for item in result.skipped] == ["line 10: it has no end"]


@pytest.mark.parametrize(
    ("start", "end", "span"),
    [
        (1.234, 5.678, (1.234, 5.678)),
        ((datetime.time(0, 5), "h:mm"), (datetime.time(1, 10), "h:mm"), (5, 70)),
        (
            (datetime.time(23, 50), "h:mm"),
            (datetime.timedelta(hours=24, minutes=10), "[h]:mm:ss"),
            (1430, 1450),
        ),
        ((datetime.time(0, 0, 5), "h:mm:ss"), (datetime.time(0, 1, 10), "h:mm:ss"), (5, 70)),
        ((datetime.time(0, 0, 5, 500_000), "mm:ss.0"), (datetime.time(0, 1), "mm:ss.0"), (5.5, 60)),
    ],
)  # fmt: skip
def test_a_workbooks_times_are_read_as_it_shows_them(events, start, end, span):
    assert events(workbook(Sheet=[HEADER, [start, end, 7]])) == [("file", *span, "7")]


def test_sheets_that_name_no_video_are_asked_about(events):
    book = workbook(a=[HEADER, [0, 1, "x"]], b=[HEADER, [0, 1, "y"]], Notes=[["Be brief."]])
    with pytest.raises(UserError, match="--column video=sheet"):
        events(book)
    assert events(book, columns={"video": "sheet"}) == [("a", 0, 1, "x"), ("b", 0, 1, "y")]
    assert events(book, sheets=("b",)) == [("file", 0, 1, "y")]


def test_a_damaged_or_huge_workbook_is_explained(events, monkeypatch):
    book = TWO_EVENTS["xlsx"][0]
    with pytest.raises(UserError, match="not a workbook that can be read"):
        events(book[:-30])
    padded = io.BytesIO(book)
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(2_000_000))
    monkeypatch.setattr(limits, "MAX_ANNOTATION_BYTES", 1_000_000)
    with pytest.raises(UserError, match="unpacks to over 1 MB"):
        events(padded.getvalue())


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "一位厨师把洋葱切成小块。"),
        ("cp932", "猫がソファで寝ている"),
        ("cp1251", "Кошка спит на диване"),
        ("cp1250", "Mężczyzna kroi cebulę"),
        ("cp1252", "Er sagt „Öl“ und grüßt"),
    ],
)
def test_the_encoding_is_guessed_and_shown_with_a_sample(parse, encoding, text):
    result = parse(f"1\n00:00:01,000 --> 00:00:03,000\n{text}\n".encode(encoding))
    assert result.videos[0].captions[0].text == text
    assert f'Line 3 has "{text}"' in result.notes[0]
