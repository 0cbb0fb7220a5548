"""Tracks and fields go out and come back, and a format that cannot hold them says so."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvcapp import api
from dvcapp.formats.field_values import value_from_cell, value_to_cell
from dvcapp.store.project import Project

ROWS = [
    {"start": 0, "end": 4, "caption": "It grips.", "fields": {"ok": True, "force": -1.5, "n": 7}},
    {"start": 1, "end": 3, "caption": "Plain."},
    {"start": 0, "end": 4, "caption": "", "track": "camera", "fields": {"move": "pan"}},
    {"start": 2, "end": 6, "caption": "", "track": "camera", "fields": {"move": "true"}},
    {
        "start": 0,
        "end": 4,
        "caption": "It grips.",
        "track": "动作",
        "fields": {"tags": ["a;b", "c"]},
    },
    {
        "start": 0,
        "end": 9,
        "caption": "",
        "track": "qa",
        "fields": {"q": '=Who, "me"?\n', "a": "2"},
    },
    {"start": 0, "end": 9, "caption": "", "track": "qa", "fields": {"q": "Why?", "a": "007"}},
]


@pytest.fixture
def run(dvcapp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_on(project, *arguments):
        status, out, err = dvcapp(*arguments, "-p", f"{project}.dvcproj")
        assert status == 0, err
        return out + err

    return run_on


@pytest.fixture
def rich(run, tmp_path):
    lines = [json.dumps({"video_id": "v"} | row) for row in ROWS]
    (tmp_path / "rich.jsonl").write_text("\n".join(lines))
    assert 'the track "camera"' in run("rich", "import", "rich.jsonl")


def contents(project):
    keys = "start", "end", "caption", "track", "fields"
    rows = [{k: row[k] for k in keys if k in row} for row in api.events(f"{project}.dvcproj")]
    return as_text(rows)


def as_text(rows):
    """Return JSON, in which true differs from 1 and 7 from 7.0."""
    timed = [row | {"start": float(row["start"]), "end": float(row["end"])} for row in rows]
    return sorted(json.dumps(row, sort_keys=True) for row in timed)


@pytest.mark.parametrize("name", ["jsonl", "csv", "tsv", "huggingface", "eaf"])
def test_a_format_carries_tracks_and_fields_out_and_back(name, rich, run):
    output = "out" if name == "huggingface" else f"out.{name}"
    assert "has no" not in run("rich", "export", "-f", name, "-o", output)
    run("back", "import", output)
    assert contents("back") == contents("rich") == as_text(ROWS)
    assert "adds 0 events" in run("back", "import", output)


def test_another_format_says_what_it_leaves_out(rich, run, tmp_path):
    messages = run("rich", "export", "-f", "srt", "-o", "v.srt")
    assert 'leaves out the track names "camera", "qa", "动作"' in messages
    assert 'leaves out "ok", "force", "n", "move"' in messages
    assert "only fields: 4" in messages
    assert (tmp_path / "v.srt").read_text().count("-->") == 3
    assert "adds 0 events" in run("rich", "import", "v.srt")


def test_an_elan_file_with_fields_is_valid(rich, run, datasets):
    import xmlschema

    run("rich", "export", "-f", "eaf", "-o", "v.eaf")
    document = xmlschema.XMLSchema(datasets / "formats/eaf/EAFv3.0.xsd").to_dict("v.eaf")
    assert {"camera", "camera 2", "camera: move"} < {tier["@TIER_ID"] for tier in document["TIER"]}


def test_elans_own_tiers_become_tracks_and_come_back_as_tiers(run, tmp_path):
    tiers = "".join(
        f'<TIER TIER_ID="{name}" LINGUISTIC_TYPE_REF="lt"><ANNOTATION><ALIGNABLE_ANNOTATION '
        f'ANNOTATION_ID="{name}" TIME_SLOT_REF1="a" TIME_SLOT_REF2="b"><ANNOTATION_VALUE>x'
        "</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>"
        for name in ("default", "camera", "action")
    )
    slots = (
        '<TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="b" TIME_VALUE="900"/>'
    )
    (tmp_path / "v.eaf").write_text(f"<ANNOTATION_DOCUMENT>{slots}{tiers}</ANNOTATION_DOCUMENT>")
    run("p", "import", "v.eaf")
    assert [row.get("track") for row in api.events("p.dvcproj")] == [None, "camera", "action"]
    written = run("p", "export", "-f", "eaf", "-o", "-")
    assert all(f'TIER_ID="{name}"' in written for name in ("imported 1", "camera", "action"))


TABLE = """video,start,end,caption,Camera,status,force,code,good
v,0,1,One.,pan,success,"1,5",007,yes
v,1,2,Two.,pan,failure,2,8,No
v,2,3,Three.,zoom,success,,9,
"""


def test_unknown_columns_are_offered_and_complete_the_events_later(run, tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    assert 'left out: "Camera", "status", "force", "code", "good"' in run("p", "import", "t.csv")
    assert "get their track and fields: 3" in run("p", "import", "t.csv", "--all-fields")
    first, _, last = api.events("p.dvcproj")
    expected = {"Camera": "pan", "status": "success", "force": 1.5, "code": "007", "good": True}
    assert (first["fields"], first["status"]) == (expected, "imported")
    assert last["fields"] == {"Camera": "zoom", "status": "success", "code": "9"}
    with Project(tmp_path / "p.dvcproj") as project:
        types = [field.type for field in project.settings.schema.tracks[0].fields]
    assert types == ["choice", "choice", "number", "text", "yes/no"]
    assert "adds 0 events" in run("p", "import", "t.csv")


def test_a_column_fills_the_field_of_its_name(run, tmp_path):
    (tmp_path / "t.csv").write_text(TABLE.replace("pan,failure", "PAN,x").replace("zoom", "dolly"))
    run("p", "schema", "--template", "video-generation")
    assert "choices are kept as they are: 1" in run("p", "import", "t.csv")
    assert [row["fields"]["camera"] for row in api.events("p.dvcproj")] == ["pan", "pan", "dolly"]


texts = (
    st.sampled_from(["true", "1", "1.10", '"a"', '"1"', '["a"]', "[]", "-0", "null"]) | st.text()
)


@settings(max_examples=200)
@given(
    texts.filter(str.strip)
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.lists(texts, min_size=1).map(tuple)
)
def test_a_cell_keeps_any_value_and_its_type(value):
    assert repr(value_from_cell(value_to_cell(value))) == repr(value)
