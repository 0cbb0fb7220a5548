"""Imports can be repeated and undone, are atomic, and keep what the file said."""

import json
import threading

import pytest
from helpers import add_run, add_video, draft, record, span

from dvcapp.core.annotation import edits
from dvcapp.store import edit_log
from dvcapp.store.project import Project

LABELS = {"v": {"duration": 200, "timestamps": [[0, 5], [5, 9]], "sentences": ["One.", "Two."]}}


@pytest.fixture
def import_json(dvcapp, project, tmp_path):
    def run(content, *options):
        (tmp_path / "in.json").write_text(json.dumps(content))
        return dvcapp("import", tmp_path / "in.json", "-p", project.path, *options)

    return run


def caption_texts(project, name="imported"):
    return [event.text for event in project.load_events(project.require_video("v").id, name)]


def test_importing_again_changes_nothing_and_keeps_corrections(import_json, project):
    assert "Nothing was written" in import_json(LABELS, "--dry-run")[1]
    assert not project.path.exists()
    summary = 'adds 2 events and 1 video. The events go under the annotator name "imported".'
    assert summary in import_json(LABELS)[1]
    video = project.require_video("v")
    first = project.load_events(video.id, "imported")[0]
    record(project, "imported", video.id, "Edit", [edits.reword(first, "First.")])
    before = project.load_annotations()
    assert "It skips 2 events that the project already has." in import_json(LABELS)[1]
    assert project.load_annotations() == before
    assert caption_texts(project) == ["First.", "Two."]


def test_a_newer_file_adds_or_replaces_and_can_be_undone(import_json, project, dvcapp):
    newer = {"v": LABELS["v"] | {"sentences": ["One.", "Second."]}}
    import_json(LABELS)
    assert "already has other events" in import_json(newer)[2]
    assert sorted(caption_texts(project)) == ["One.", "Second.", "Two."]
    import_json(newer, "--replace")
    assert caption_texts(project) == ["One.", "Second."]
    for _ in range(3):
        assert dvcapp("undo", "-p", project.path)[0] == 0
    assert project.load_annotations() == []
    import_json(LABELS)
    assert caption_texts(project) == ["One.", "Two."]


def test_odd_spans_are_kept_as_they_are_and_flagged(import_json, project):
    odd = [[0, 0], [0.01, 0.02], [1, 2], [173.44, 150.31]]
    assert "flagged: 3." in import_json({"v": {"timestamps": odd, "sentences": ["A."] * 4}})[2]
    events = project.load_events(project.require_video("v").id, "imported")
    assert [event.span for event in events] == [span(*pair) for pair in odd]
    assert [event.flag is not None for event in events] == [True, True, False, True]


def test_an_import_is_all_or_nothing(import_json, project, dvcapp, tmp_path, monkeypatch):
    add_video(project, "other")
    before = project.load_annotations()
    assert (
        import_json(LABELS | {"w": {"timestamps": [[0]], "sentences": ["x"]}}, "--strict")[0] == 1
    )
    (tmp_path / "bad.json").write_text("{")
    assert dvcapp("import", tmp_path / "in.json", tmp_path / "bad.json", "-p", project.path)[0] == 1

    def interrupt(*_):
        raise KeyboardInterrupt

    # This is the last thing that an import writes.
    monkeypatch.setattr(edit_log, "record_intake", interrupt)
    assert import_json(LABELS)[0] != 0
    assert project.load_annotations() == before


def test_reading_goes_on_during_an_import_and_an_edit_lands(import_json, project, monkeypatch):
    video = add_video(project, "mine")
    record_intake = edit_log.record_intake
    seen = []
    add_run(project, video, [draft(0, 1, "Mine.")])

    def edit():
        with Project(project.path) as own:
            record(own, "me", video.id, "Accept", [edits.accept(seen[0])])

    def read_and_edit_meanwhile(*arguments):
        seen.extend(project.load_events(video.id, "me"))
        editing.start()
        record_intake(*arguments)

    editing = threading.Thread(target=edit)
    monkeypatch.setattr(edit_log, "record_intake", read_and_edit_meanwhile)
    assert import_json(LABELS)[0] == 0
    editing.join()
    assert project.load_events(video.id, "me")[0].status == "accepted"
    assert caption_texts(project) == ["One.", "Two."]


def test_activitynet_comes_back_as_it_went_in(datasets, dvcapp, project):
    file = datasets / "annotations" / "activitynet" / "train.json"
    assert "37,421 events" in dvcapp("import", file, "-p", project.path)[1]
    original = json.loads(file.read_text())
    exported = json.loads(dvcapp("export", "-p", project.path, "-f", "activitynet", "-o", "-")[1])
    assert list(exported) == list(original)
    for name, video in original.items():
        assert exported[name] == video | {"duration": pytest.approx(video["duration"], abs=6e-4)}
    problems = json.loads(dvcapp("check", "-p", project.path, "--json")[1])["problems"]
    assert {(p["kind"], p["video_id"]) for p in problems if p["kind"] != "cut-off"} == {
        *(("reversed", name) for name in ("v_rhOtqArO-3Y", "v_0bosp4-pyTM")),
        *(("empty", name) for name in ("v_N7ppHQNikv8", "v_4rKTw99bM8g")),
    }


def test_the_two_validation_sets_agree_as_counted_elsewhere(datasets, dvcapp, project):
    for name in ("val_1", "val_2"):
        file = datasets / "annotations" / "activitynet" / f"{name}.json"
        dvcapp("import", file, "-p", project.path, "--annotator", name)
    [agreement] = json.loads(dvcapp("agreement", "-p", project.path, "--json")[1])
    assert (agreement["videos"], agreement["same_count"], agreement["events"][0]) == (
        4885,
        1804,
        17398,
    )
    assert round(agreement["best_iou"][0], 3) == 0.474
    shares = [round(share, 3) for share in agreement["reaching"][0].values()]
    assert shares == [0.716, 0.464, 0.223, 0.067]
