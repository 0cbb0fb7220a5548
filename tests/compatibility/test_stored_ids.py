"""Ids and hashes that users' files hold. Every value below was computed by the first release.

If one of them changes, settled cases reopen, imports are doubled, finished videos are drafted
again, or training refuses to resume.
"""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import toys

from dvcapp.core.annotation.records import stable_id
from dvcapp.core.dataset import hash_video_name
from dvcapp.core.jobs import RunStarted, RuntimeConfig
from dvcapp.core.time import Span
from dvcapp.engine.papers.training import train
from dvcapp.media.probe import probe
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import register_video

FORMAT_1 = Path(__file__).with_name("format-1")


def column(project_path, sql):
    with closing(sqlite3.connect(project_path)) as connection:
        return [value for (value,) in connection.execute(sql)]


@pytest.fixture
def imported(tmp_path, dvcapp):
    """A project in which a model and two annotators have each captioned the same event."""
    path = tmp_path / "ids.dvcproj"
    captions = {"model": "A dog runs.", "ann": "A dog’s run.", "bo": "A fox runs."}
    for author, text in captions.items():
        labels = {"v_1": {"duration": 9, "timestamps": [[0.5, 4]], "sentences": [text]}}
        file = tmp_path / f"{author}.json"
        file.write_text(json.dumps(labels))
        options = ["--drafts"] if author == "model" else []
        assert dvcapp("import", file, "-p", path, "--annotator", author, *options)[0] == 0
    return path


def test_a_span_is_hashed_as_this_text():
    assert repr(Span(0, 1)) == "Span(start_us=0, end_us=1)"
    assert stable_id("é", 1, [(Span(0, 1), "text")]) == "c00bb06c8e7080a9f61cf929671d361a"


def test_a_checkpoint_knows_its_training_videos_by_this_hash():
    assert hash_video_name("v_é") == "fb7a6ff16dfecb9d"


def test_imported_runs_drafts_events_and_annotators_keep_their_ids(imported):
    assert column(imported, "SELECT id FROM run") == ["b8885e36817c030024ee042ffb78ad76"]
    assert column(imported, "SELECT id FROM draft") == ["09c14deeb9db9e48de3c8f0b99703ece"]
    assert column(imported, "SELECT id FROM annotator WHERE name = 'ann'") == [
        "8fc131fa5564c170a34fbb4ad0a58995"
    ]
    assert column(imported, "SELECT event_id FROM revision ORDER BY 1") == [
        "05b051f9d28a589311b60c803951f088",
        "b7a9ba3c3fa0809fd29bd338fb52012a",
    ]


def test_cases_and_their_settled_events_keep_their_ids(imported, dvcapp):
    [case] = json.loads(dvcapp("settle", "-p", imported, "--json")[1])
    assert case["case"] == "be66d0c92f"
    assert dvcapp("settle", "-p", imported, "--take", f"{case['case']}=ann")[0] == 0
    settled = """SELECT event_id FROM revision
        JOIN edit ON edit.id = edit_id JOIN annotator ON annotator.id = annotator_id
        WHERE name = 'consensus'"""
    assert column(imported, settled) == ["97dc7a933019f34df62d95c7bc6d472b"]


def test_a_spot_check_keeps_its_codes(imported, dvcapp):
    lines = dvcapp("sample", "-p", imported, "--seed", 3)[1].splitlines()
    assert [line.split("\t")[0] for line in lines] == ["2dcd09b5ce", "23e0377678"]


@pytest.mark.parametrize(
    ("settings", "request_hash"),
    [
        ({}, "bc694f69fd5752fb81c73d78521cd9e17a04f1d0a9716295de9e1d5ed4036d02"),
        (
            {"topic": "Ann's café", "glossary": ("wok", "naan")},
            "e380c4861df08a69c79ea3cc5cb491acda3175bef5d982f7702c53cc41124d48",
        ),
    ],
)
def test_a_request_for_drafts_keeps_its_hash(settings, request_hash, tmp_path):
    model = ModelSelection.from_names([str(FORMAT_1 / "bmt.safetensors")], RuntimeConfig())
    with Project(tmp_path / "ids.dvcproj", create=True) as project:
        project.settings = replace(project.settings, **settings)
        video = register_video(project, probe(FORMAT_1 / "boxes.mp4"), "boxes", pytest.fail)
        task = DraftTask(project.settings, video, model, (Span(0, 2_000_000),))
        task.save_reply(project, RunStarted("CPU", {}))
    assert column(project.path, "SELECT request FROM run") == [request_hash]


def test_a_training_run_keeps_its_identity_and_its_data_hash(toy_data, tmp_path, monkeypatch):
    class Stop(Exception):
        pass

    def report_identity(output, identity):
        raise Stop(identity)

    monkeypatch.setattr(train, "ResumeFile", report_identity)
    with pytest.raises(Stop) as stop:
        train.train(toys.job(toy_data, tmp_path / "m.safetensors", "mart"), toys.Notices())
    assert stop.value.args[0] == "721c70771e78ce232ffca70b454f94ae5d2c38975fce0040a3d876eb21b3a04f"
