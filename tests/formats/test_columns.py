"""Which column is read as what: the report, the user's choices, and the column of videos."""

import json

import pytest

from dvcapp.core.errors import UserError


def table(header, *rows):
    return "\n".join([f"{header},start,end,caption", *(f"{row},x" for row in rows)])


def test_the_report_names_each_column_and_unit(parse):
    [report] = parse("Take,File,In (ms),Out (ms),Text,Mood\n1,a.mp4,0,900,x,calm\n").columns
    assert list(report.lines()) == [
        'Columns: video from "File", start from "In (ms)" (milliseconds), '
        'end from "Out (ms)" (milliseconds), caption from "Text".',
        'Not used: "Take", "Mood".',
    ]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("who,t0_ms,t1_ms,what\nv,1000,2000,x", "video=who start=t0_ms end=t1_ms caption=WHAT"),
        ("a,b,c,d\nv,1,2,x", "video=1 start=2 end=3 caption=4"),
        ("v;1,0;2,0;x", "video=1 start=2 end=3 caption=4"),
        ("video,start,end,caption,label\nv,1,2,no,x", "caption=label"),
        ("video,start,end,length,caption\nv,1,9,1,x", "duration=length"),
        ("video,start,end,when,caption\nv,7,9,1-2,x", "span=when"),
        ('[{"k": "v", "a": 1, "b": 2, "t": "x"}]', "video=k start=a end=b caption=t"),
        ('{"k": "v", "rows": [{"a": 1, "b": 2, "t": "x"}]}', "video=k start=a end=b caption=t"),
    ],
)
def test_the_user_can_choose_columns(events, content, columns):
    choices = dict(choice.split("=") for choice in columns.split())
    assert events(content, columns=choices) == [("v", 1, 2, "x")]


def test_a_chosen_column_must_exist(events):
    with pytest.raises(UserError, match=r'no column "nope". Choose among "video", "start"'):
        events(table("video", "v,0,1"), columns={"caption": "nope"})


def test_the_user_can_name_one_video_but_not_join_two_by_accident(events):
    assert events(table("video", "a,0,1"), video="talk.mp4") == [("talk", 0, 1, "x")]
    two = table("video", "a,0,1", "b,1,2")
    with pytest.raises(UserError, match="holds 2 videos"):
        events(two, video="talk")
    assert {name for name, *_ in events(two, video="talk", columns={"video": ""})} == {"talk"}


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (table("video_url", "https://e.org/a.mp4?dl=1,0,5", "https://e.org/b.mp4,0,5"), "a b"),
        (table("url", "https://e.org/1/v.mp4,0,5", "https://e.org/2/v.mp4,5,9"), "1/v 2/v"),
        (table("url", "s3://e/w?v=a,0,5", "s3://e/w?v=b,5,9"), "s3://e/w?v=a s3://e/w?v=b"),
        (
            table("video", "https://e.org/v.mp4?id=1,0,5", "https://e.org/v.mp4?id=2,0,5"),
            "id=1/v id=2/v",
        ),
        (table("video", "https://e.org/v.mp4?t=1,0,5", "https://e.org/v.mp4?t=5,5,9"), "v v"),
        (table("Quelle", "a.mp4,0,5", "b.mp4,5,9"), "a b"),
        (table("video_path", "day1/G1.MP4,0,5", "day2/G1.MP4,0,5"), "day1/G1 day2/G1"),
        (table("file", r"C:\d1\cam\a.mp4,0,5", r"C:\d2\cam\a.mp4,0,5"), "d1/cam/a d2/cam/a"),
        (table("file", "a.mp4,0,5", "old/a.mp4,0,5"), "a old/a"),
        (table("file", "a.mp4,0,5", "a.mov,0,5"), "a_mp4 a_mov"),
        (table("folder,file", "d1,a.mp4,0,5", "d2,a.mp4,0,5", "d2,b.mp4,0,5"), "d1/a d2/a b"),
        (table("file", "a,0,5", "/data/a.mp4,5,7", "a.MP4,7,9"), "a a a"),
        (table("Clip,File", "1,a.mp4,0,5", "2,a.mp4,5,9", "1,b.mp4,0,4"), "a a b"),
        (table("clip_id,file", "c1,a.mp4,0,5", "c2,b.mp4,0,5"), "c1 c2"),
        (table("file_name,video_id", "v_0.mp4,v,0,5", "v_1.mp4,v,0,5"), "v v"),
        (table("Video #", "1,0,5", "2,5,9"), "1 2"),
        (table("clip", "1,0,5", "2,0,5"), "1 2"),
        (table("id", "7,0,5", "7,5,9", "8,0,5"), "7 7 8"),
        (table("id", "v1,0,5", "v2,5,9"), "v1 v2"),
        (table("id", "xHr8X2,0,5", "bQ3_kd,0,5"), "xHr8X2 bQ3_kd"),
        (table("name", "day_1,0,5", "day_1,5,9", "day_2,0,5"), "day_1 day_1 day_2"),
        (table("video", "a,0,5", ",5,9", "b,0,5", ",5,9"), "a a b b"),
    ],
)
def test_two_videos_never_become_one(events, content, names):
    assert [name for name, *_ in events(content)] == names.split()


@pytest.mark.parametrize(
    "content",
    [
        table("Name", "Ann,0,5", "Bob,4.5,9", "Ann,9,12"),
        table("Name", "Host,0,5", "Guest,5,9"),
        table("name", "SPEAKER_00,0,5", "SPEAKER_01,0,5"),
        table("Speaker", "Ann,0,5", "Ann,5,9", "Bob,0,9"),
        table("id", "1,0,5", "2,0,5"),
        table("id", "e1,0,5", "e2,5,9"),
        table("Clip", "1,0,5", "2,5,9"),
        table("Name", "Marker 01,0,5", "Marker 02,5,9"),
        table("", "0,0,5", "1,5,9"),
        table("Title", "Intro,0,5", "Ending,5,9"),
    ],
)
def test_a_speaker_or_a_row_number_never_becomes_a_video(events, content):
    assert {name for name, *_ in events(content)} == {"file"}


@pytest.mark.parametrize(
    ("column", "rows"),
    [
        ("name", ["kitchen,0,5", "garden,0,5"]),
        ("name", ["day_1,0,5", "day_7,5,9"]),
        ("id", ["1,0,5", "2,5,9", "1,0,4"]),
        ("id", ["9f1c,0,5", "03ab,5,9"]),
        ("id", ["Ann,0,5", "Bob,5,9", "Ann,9,12"]),
        ("clip", ["clip_1,0,5", "clip_2,5,9"]),
        ("session", ["s1,0,5", "s2,6,9"]),
        ("episode", ["1,0,5", "2,0,5"]),
        ("Aufnahme", ["A,0,5", "A,5,9", "B,0,7"]),
    ],
)
def test_an_unclear_column_is_asked_about(events, column, rows):
    content = table(column, *rows)
    with pytest.raises(UserError, match=f'--column video="{column}".*--video ID'):
        events(content)
    assert len({name for name, *_ in events(content, columns={"video": column})}) == 2
    assert {name for name, *_ in events(content, video="one")} == {"one"}


def test_two_columns_that_disagree_on_the_videos_are_asked_about(events):
    with pytest.raises(UserError, match='"video" and "file" divide its rows'):
        events(table("video,file", "1,a.mp4,0,5", "1,b.mp4,0,5"))


def test_label_studio_names_are_decoded_and_kept_apart(events):
    region = {"id": "a", "value": {"start": 1, "end": 2.5, "labels": ["Pouring"]}}
    urls = [
        "/data/upload/3/1a2b3c4d-caf%C3%A9.mp4",
        "/data/local-files/?d=clips/day%201.mp4",
        "/data/upload/3/aaaaaaaa-take.mp4",
        "/data/upload/3/bbbbbbbb-take.mp4",
        "https://e.org/stream/1",
        "https://e.org/stream/2",
    ]
    tasks = [{"data": {"video": url}, "annotations": [{"result": [region]}]} for url in urls]
    names = [name for name, *_ in events(json.dumps(tasks))]
    assert names == ["café", "day 1", "aaaaaaaa/take", "bbbbbbbb/take", "file-5", "file-6"]


def test_a_status_is_recognised_however_it_is_typed(parse):
    [video] = parse(table("status", " Rejected.,0,1", "DRAFT,1,2", "done,2,3")).videos
    assert [caption.status for caption in video.captions] == ["rejected", "draft", None]
