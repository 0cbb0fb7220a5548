"""Files that fit several detectors go to the format with the strongest evidence."""

import json

import pytest

from dvcapp.core.errors import UserError
from dvcapp.formats.registry import read_file

EVENT = {"timestamp": [0, 1], "sentence": "A cat."}
LABELS = {"timestamps": [[0, 1]], "sentences": ["A cat."]}


@pytest.fixture
def read(tmp_path):
    def run(content):
        path = tmp_path / "file"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return read_file(path)

    return run


@pytest.mark.parametrize(
    ("content", "format_name"),
    [
        ({}, "activitynet"),
        ({"results": LABELS}, "activitynet"),
        ({"database": LABELS}, "activitynet"),
        ({"v": LABELS, "w": [EVENT]}, "activitynet"),
        ({"w": [EVENT]}, "activitynet-results"),
        ({"results": {"w": [EVENT]}, "start": 0, "end": 1}, "activitynet-results"),
        ({"start": 0, "end": 1, "text": "A cat.", "objects": [{"name": "cat"}]}, "jsonl"),
        ({"id": "v", **LABELS}, "jsonl"),
        ({"v": "A cat.", "w": {"captions": ["A dog."]}}, "paragraphs"),
        ('start,end,caption\n0,1,"Says\n00:01.000 --> 00:02.000"\n', "csv"),
        ("00:01.000 --> 00:02.000\nA cat.\n", "srt"),
    ],
)
def test_the_strongest_evidence_wins(read, content, format_name):
    assert read(content).format == format_name


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"_via_settings": {}, "_via_img_metadata": {}}, "VIA 2"),
        ({"colour": 3}, "it is JSON, but"),
        ({"colour": None}, "it is JSON, but"),
        ('{"v": [\n00:01.000 --> 00:02.000\n', "not valid JSON"),
    ],
)
def test_json_that_fits_no_format_is_explained(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


def test_a_null_paragraph_is_skipped_and_the_others_are_read(read):
    result = read({"v": None, "w": "A dog."})
    assert [caption.text for video in result.videos for caption in video.captions] == ["A dog."]
    assert [str(item) for item in result.skipped] == ['line 1: "v": the caption is missing']
