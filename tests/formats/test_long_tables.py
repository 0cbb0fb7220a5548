"""A table reads the same whether its rows are compressed in blocks or not."""

import json

import pytest

from dvcapp.formats.context import ReadOptions
from dvcapp.formats.registry import read_file

CSV = """video,start,end,caption,score,status
,s,s,,,
a,0,1.5,One.,1,accepted
,2,3,"Two
lines.",2,
,x,4,No start.,3,
b,0,1,"Three" he said.,,

〃,1,2,Four.,5,
Total,,,,11,
c,0,2,Five.,6,
"""
RECORDS = [
    {"video": "a", "start": 0, "end": 1.5, "caption": "One.", "score": 1},
    {"caption": "Two.", "end": 3, "start": 2, "video": "a"},
    {"video": "b", "caption": "No times."},
    {"video": "b", "events": [{"start": 0, "end": 1, "text": "Three \ud83d."}]},
    {"video": "b", "timestamp": [1, 2], "caption": "Four.", "tags": ["x", "y"]},
    {"video": "c", "start": 0, "end": 2, "caption": "Five.", "score": None},
]


@pytest.mark.parametrize(
    "text",
    [CSV, "\n".join(map(json.dumps, RECORDS)), json.dumps(RECORDS, indent=1)],
    ids=["csv", "jsonl", "json"],
)
@pytest.mark.parametrize("block_size", [1, 2, 4])
def test_blocks_change_nothing(tmp_path, monkeypatch, text, block_size):
    path = tmp_path / "events.txt"
    path.write_text(text, encoding="utf-8")
    options = ReadOptions(all_fields=True)
    whole = read_file(path, options)
    assert [len(video.captions) for video in whole.videos] == [2, 2, 1]
    assert whole.skipped
    monkeypatch.setattr("dvcapp.formats.tables.storage._ROWS_PER_BLOCK", block_size)
    monkeypatch.setattr("dvcapp.system.packed_list._ITEMS_PER_PACK", block_size)
    assert read_file(path, options) == whole
