"""Reading only the spans of an annotation file, as `analyze --segments` does."""

import json

import pytest
from helpers import span

from dvcapp.core.errors import UserError
from dvcapp.formats.registry import read_segments

LABELS = {"café": {"duration": 99, "timestamps": [[0, 1.5], [61.29, 60.71]], "sentences": ["a"]}}
SPANS = {"café": [span(0, 1.5), span(61.29, 60.71)]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_any_unicode_encoding_reads_alike(tmp_path, encoding):
    text = json.dumps(LABELS, ensure_ascii=False, indent=1).replace("\n", "\r\n")
    (tmp_path / "s.json").write_bytes(text.encode(encoding))
    assert read_segments(tmp_path / "s.json") == SPANS


@pytest.mark.parametrize(
    "content",
    [
        {"café": {"timestamps": [["0", "1,5"], ["1:01.29", " 00:01:00,710"]]}},
        {"results": {"café": [{"timestamp": [0, 1.5]}, {"timestamp": [61.29, 60.71]}]}},
        {"cafe\u0301 ": LABELS["café"]},
    ],
)
def test_other_spellings_read_alike(tmp_path, content):
    (tmp_path / "s.json").write_text(json.dumps(content))
    assert read_segments(tmp_path / "s.json") == SPANS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ('{"v": {"timestamps": [[0, 1]', "not valid JSON.*line 1"),
        ("[1, 2]", "no videos with events"),
        ('{"v": {"sentences": []}}', '"v" has no list of "timestamps"'),
        ('{"v": {"timestamps": [[0]]}}', "not a start and an end"),
        ('{"v": {"timestamps": [[0, NaN]]}}', "not a time"),
        ('{"v": {"timestamps": [[0, true]]}}', "not a time"),
        ('{"v": {"timestamps": [[-1, 2]]}}', "negative"),
        ('{"v": {"timestamps": [[0, "1,234"]]}}', "decimals or thousands"),
        ('{"v": {"timestamps": []}, "v": {"timestamps": []}}', "twice"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, cause):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(UserError, match=rf"s\.json: .*{cause}"):
        read_segments(tmp_path / "s.json")


def test_the_published_files_read_whole(datasets):
    segments = read_segments(datasets / "annotations" / "activitynet" / "val_1.json")
    assert (len(segments), sum(map(len, segments.values()))) == (4917, 17505)
