import json

import pytest
from helpers import add_run, add_video, draft, record, span

from dvcapp.core.annotation import edits

AWKWARD = 'A <b> & "piñata" --> here.'


@pytest.fixture
def reviewed(project):
    video = add_video(project)
    add_run(project, video, [draft(n, n + 1.2346, f"Draft {n}.") for n in (3, 2, 1, 0)])
    a, b, c, _ = project.load_events(video.id, "me")
    for revision in (edits.reword(b, AWKWARD), edits.accept(a), edits.reject(c)):
        record(project, "me", video.id, "Edit", [revision])
    record(project, "me", video.id, "Add", [edits.add(span(8, 9))])
    add_run(project, add_video(project, "w"), [draft(0, 3700, "Only a draft.")])
    return project.path


def test_jsonl_holds_only_what_a_person_vouched_for(dvcapp, reviewed):
    status, out, err = dvcapp("export", "-p", reviewed, "-f", "jsonl", "-o", "-")
    common = {"video_id": "v", "annotator": "me"}
    assert status == 0
    assert [json.loads(line) for line in out.splitlines()] == [
        {**common, "start": 0, "end": 1.235, "caption": "Draft 0.", "status": "accepted"},
        {**common, "start": 1, "end": 2.235, "caption": AWKWARD, "status": "edited"},
    ]
    assert "Unreviewed drafts left out: 2" in err
    assert "no caption: 1" in err


def test_activitynet_labels(dvcapp, reviewed, tmp_path):
    assert dvcapp("export", "-p", reviewed, "-f", "activitynet", "-o", tmp_path / "o.json")[0] == 0
    assert json.loads((tmp_path / "o.json").read_text()) == {
        "v": {
            "duration": 12,
            "timestamps": [[0, 1.235], [1, 2.235]],
            "sentences": ["Draft 0.", AWKWARD],
        }
    }


def test_activitynet_results_of_drafts_ignore_edits(dvcapp, reviewed):
    _, out, _ = dvcapp("export", "-p", reviewed, "-f", "activitynet-results", "-o", "-", "--drafts")
    assert json.loads(out) == {
        "version": "VERSION 1.0",
        "results": {
            "v": [
                {"timestamp": [n, (n * 1000 + 1235) / 1000], "sentence": f"Draft {n}."}
                for n in range(4)
            ],
            "w": [{"timestamp": [0, 3700], "sentence": "Only a draft."}],
        },
        "external_data": {},
    }


def test_vtt_keeps_text_as_text(dvcapp, reviewed):
    assert dvcapp("export", "-p", reviewed, "-f", "vtt", "-o", "-")[1] == (
        "WEBVTT\n\n00:00:00.000 --> 00:00:01.235\nDraft 0.\n\n"
        '00:00:01.000 --> 00:00:02.235\nA &lt;b&gt; &amp; "piñata" --&gt; here.\n'
    )


def test_vtt_of_several_videos_needs_a_folder(dvcapp, reviewed, project, tmp_path):
    add_run(project, add_video(project, "../x"), [draft(0, 1, "Outside.")])
    command = "export", "-p", reviewed, "-f", "vtt", "--drafts", "-o"
    status, _, err = dvcapp(*command, tmp_path / "one.vtt")
    assert status == 1
    assert "--video" in err
    assert dvcapp(*command, tmp_path / "subs")[0] == 0
    assert {path.name for path in (tmp_path / "subs").iterdir()} == {
        "v.vtt",
        "w.vtt",
        "%2E.%2Fx.vtt",
    }
    assert "00:00:00.000 --> 01:01:40.000" in (tmp_path / "subs" / "w.vtt").read_text()


def test_an_export_cannot_replace_a_project_or_a_video(dvcapp, reviewed, clip, tmp_path):
    renamed = tmp_path / "project.json"
    renamed.write_bytes(reviewed.read_bytes())
    for path in (reviewed, clip, renamed):
        before = path.read_bytes()
        assert dvcapp("export", "-p", reviewed, "-f", "jsonl", "-o", path)[0] == 1
        assert path.read_bytes() == before


def test_inspect_counts_drafts_in_start_order(dvcapp, reviewed):
    command = "inspect", "-p", reviewed, "--video", "v"
    assert [each["start"] for each in json.loads(dvcapp(*command, "--json")[1])] == [0, 1, 2, 3]
    [one] = json.loads(dvcapp(*command, "--event", 1, "--json")[1])
    assert (one["caption"], one["tokens"], one["end"]) == ("Draft 1.", ["Draft", " 1."], 2.235)
    assert one["layers"][1] == {"name": "upper", "alpha": [0.5, 0.51]}
    assert "0.510" in dvcapp(*command)[1]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("inspect --video nope", 1, "Choose one of: v, w"),
        ("inspect --video v --event 4", 1, "from 0 to 3"),
        ("export -f jsonl -o - --annotator you", 1, "Choose one of: me"),
        ("export -f docx -o -", 2, "jsonl"),
        ("export -o -", 2, "--format"),
    ],
)
def test_mistakes_are_explained(dvcapp, reviewed, arguments, status, message):
    result = dvcapp(*arguments.split(), "-p", reviewed)
    assert result[0] == status
    assert message in result[2]


def test_reading_does_not_create_a_project(dvcapp, tmp_path):
    status, _, err = dvcapp("export", "-p", tmp_path / "typo.dvcproj", "-f", "vtt", "-o", "-")
    assert status == 1
    assert "typo.dvcproj: there is no such project" in err
    assert not list(tmp_path.iterdir())


def test_inspect_says_that_an_imported_draft_has_no_trace(dvcapp, project, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("video,start,end,caption\nv,0.5,2.5,A dog runs.\n")
    assert dvcapp("import", labels, "--drafts", "-p", project.path)[0] == 0
    heading, note = dvcapp("inspect", "-p", project.path, "--video", "v")[1].splitlines()
    assert "A dog runs." in heading
    assert "has no trace" in note
