"""Files as people save them give what clean ones give, or a message that names the cause."""

import pytest
from helpers import span

from dvcapp.core.errors import UserError
from dvcapp.formats.context import ReadOptions
from dvcapp.formats.registry import read_file

CLEAN = "video_id,start,end,caption\nv,1.5,62.25,A café.\nv,3600,3601,Two.\n"
SRT = "1\n00:00:01,500 --> 00:01:02,250\nA café.\n\n2\n01:00:00 --> 01:00:01\nTwo.\n"
LINES = (
    '{"Video": "v", "Start": "1,5", "End": "1:02.25", "Text": "A café."}\n\n'
    '{"video_id": "v", "timestamp": [3600, "3601"], "sentence": "Two."}\n'
)
EVENTS = [("v", span(1.5, 62.25), "A café."), ("v", span(3600, 3601), "Two.")]


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        (tmp_path / "v.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        result = read_file(tmp_path / "v.txt", ReadOptions(**options))
        events = [(v.name, c.span, c.text) for v in result.videos for c in v.captions]
        return events, [str(skip) for skip in result.skipped]

    return run


@pytest.mark.parametrize("text", [CLEAN, SRT, LINES], ids=["csv", "srt", "jsonl"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encodings_and_line_ends(read, text, end, encoding):
    assert read(text.replace("\n", end).encode(encoding)) == (EVENTS, [])


@pytest.mark.parametrize(
    "text",
    [
        "video_id;start;end;caption\nv;1,5;62,25;A café.\nv;3600;3601;Two.",
        "sep=;\nVideo ID;Start (s);End (s);Caption;;\nv;1,5;62,25;A café.;;\nv;3.600,0;3601;Two.\n",
        "My captions\n\nText\tEnd\tBegin\tFile\nA café.\t1:02.25\t0:01.5\tv.mp4\n\t\t\t\n"
        "Two.\t01:00:01\t01:00:00\tv.mp4\n",
        'video, start_ms, end_ms, text\nv, 1500, 62250, "A café."\nv, 3600000, 3601000, Two.\n',
        '"start","duration","caption"\n"1.5","60.75","A café."\n"3600","1","Two."\n',
        "id,start,end,caption\n1,1.5 s,62.25 s,A café.\nid,start,end,caption\n2,3600,3601,Two.\n",
    ],
)
def test_tables(read, text):
    assert read(text) == (EVENTS, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('start,end,caption\n1,"1,234",x\n', "line 2.*decimals or thousands"),
        ('start,end,caption\n1,2,"open\n3,4,x\n', "line 2.*quote opens"),
        ("video,start,caption\nv,1,x\n", "line 1.*no end"),
        ("start,start,end,caption\n1,2,3,x\n", "both called"),
        ("start,end,caption\n00:00:01:12,00:00:02:00,x\n", "no frame rate"),
        ("Dear diary,\nnothing.\n", "no format that dvcapp knows"),
        ('<?xml version="1.0"?><ANNOTATION_DOCUMENT>', "not valid XML"),
    ],
)
def test_what_is_ambiguous_is_refused(read, text, cause):
    with pytest.raises(UserError, match=rf"v\.txt: .*{cause}"):
        read(text)


def test_bad_rows_are_listed_with_their_lines(read):
    events, skipped = read(CLEAN + "v,soon,2,x\nv,1,2,one, two\nv,-1,2,x\n,1,2,x\n")
    assert events == EVENTS
    causes = "not a time", "5 cells", "negative", "no id"
    for line, (text, cause) in enumerate(zip(skipped, causes, strict=True), 4):
        assert text.startswith(f"line {line}: ")
        assert cause in text


def test_another_encoding_can_be_named(read):
    content = "start,end,caption\n0,1,Кошка спит\n".encode("cp1251")
    assert read(content, encoding="cp1251")[0] == [("v", span(0, 1), "Кошка спит")]


def test_what_is_pasted_or_added_around_the_events(read):
    assert read(f"```json\n{LINES}```\n") == read(f"// by hand\n{LINES}") == (EVENTS, [])
    assert read(CLEAN.replace("1.5", "\uff11\uff0e\uff15")) == (EVENTS, [])
    assert read(CLEAN + "Total,3601.5,3663.25,\n") == (EVENTS, ["line 4: it is a row of totals"])
