"""What the second release wrote. The files in format-2/ are never changed.

The project's drafts come from a toy VTransformer and a mock server, and a script made its edits.
adapted.safetensors and hf-pam.safetensors have untrained weights.
"""

import csv
import json
import shutil
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from colour_siglip import siglip  # noqa: F401
from compatibility.contents import columns_after_a_write, contents_of, lacks, plain, query
from compatibility.interface import keys_of

from dvcapp import api
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.engine.checkpoint import load_checkpoint, load_weights_strict
from dvcapp.engine.hf.adapter import HfAdapter
from dvcapp.formats.models.sweep_file import read_sweep_file
from dvcapp.ui.inference.model_settings import model_from_settings
from dvcapp.ui.main_window import MainWindow
from dvcapp.workflows.models import ModelSelection

FORMAT_2 = Path(__file__).with_name("format-2")
EXPECTED = json.loads((FORMAT_2 / "expected.json").read_bytes())
PROJECT = Path("project.dvcproj")
MODEL = "--model vtransformer.safetensors --features features.h5"
HEARING_MODEL = "--model format-1/bmt.safetensors --features format-1/features.h5"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_2, tmp_path / "old"))


@pytest.fixture
def run(dvcapp, in_process):
    def run_line(line):
        status, out, messages = dvcapp(*line.split())
        assert status == 0, messages
        return out

    return run_line


def test_the_project_and_the_package_open_whole():
    assert query(PROJECT, "PRAGMA user_version") == [(2,)]
    before = PROJECT.read_bytes()
    assert lacks(contents_of(PROJECT), EXPECTED["project"]) == []
    assert lacks(contents_of(Path("package.dvcproj")), EXPECTED["package"]) == []
    assert PROJECT.read_bytes() == before


def test_its_tables_are_those_of_a_new_project(project):
    """So the tables cannot change without a new format and a migration."""
    assert columns_after_a_write(PROJECT) == columns_after_a_write(project.path)


def test_the_package_merges_although_a_track_and_a_choice_were_renamed(run):
    before = api.events(PROJECT, annotator="b")
    run(f"merge package.dvcproj -p {PROJECT}")
    [added] = [event for event in api.events(PROJECT, annotator="b") if event not in before]
    assert (added["start"], added["track"], added["fields"]) == (12, "lens", {"move": "static"})


def test_settled_cases_stay_settled(run):
    cases = json.loads(run(f"settle -p {PROJECT} --json"))
    assert lacks([case["case"] for case in cases], EXPECTED["open cases"]) == []


def test_a_stored_edit_can_be_undone_and_redone():
    with api.open_project("package.dvcproj") as package:
        assert package.undo()
        assert [event.start for event in package.events() if event.track == "camera"] == [0]
        assert package.redo()
        assert [event.start for event in package.events() if event.track == "camera"] == [0, 12]


@pytest.mark.parametrize("name", ["labels.jsonl", "labels.csv"])
def test_an_export_is_read_and_still_written_with_its_keys(name, run):
    run(f"import {name} -p new.dvcproj")
    assert lacks(api.events("new.dvcproj"), EXPECTED[name]) == []
    run(f"export -p {PROJECT} --annotator a -f {Path(name).suffix[1:]} -o new-{name}")
    assert lacks(read_rows(Path(f"new-{name}")), read_rows(Path(name))) == []


def read_rows(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    return list(csv.DictReader(lines) if path.suffix == ".csv" else map(json.loads, lines))


def test_the_schema_file_means_the_same(run):
    schema = json.loads(run("schema --load schema.toml --json"))
    assert lacks(schema, EXPECTED["schema.toml"]) == []


def test_the_sweep_file_asks_for_the_same_runs():
    sweep = read_sweep_file(Path("sweep.toml"))
    runs = {
        f"{setting.title}, seed {seed}": [asdict(config) for config in setting.configure(seed)]
        for setting in sweep.settings
        for seed in sweep.seeds_of(setting)
    }
    assert lacks(plain(runs), EXPECTED["sweep.toml"]) == []


@pytest.mark.parametrize("model", ["vtransformer", "xl"])
def test_a_checkpoint_and_the_users_own_features_give_the_same_drafts(model, run):
    options = f"--model {model}.safetensors --features features.h5 --segments segments.json"
    drafts = run(f"analyze boxes.mp4 -p new.dvcproj {options}")
    assert lacks(drafts, EXPECTED[f"drafts of {model}"]) == []


@pytest.mark.parametrize("name", ["adapted", "hf-pam", "plugin", "vtransformer", "xl"])
def test_a_checkpoint_keeps_its_settings_and_its_checksum(name):
    settings = load_checkpoint(Path(f"{name}.safetensors")).settings
    assert lacks(plain(asdict(settings)), EXPECTED[f"settings of {name}"]) == []


def test_the_blocks_of_an_hf_model_take_their_weights():
    path = Path("hf-pam.safetensors")
    checkpoint = load_checkpoint(path)
    base_model = SimpleNamespace(text_config=SimpleNamespace(hidden_size=576), device="cpu")
    adapter = HfAdapter(base_model, checkpoint.settings)
    load_weights_strict(adapter, checkpoint.tensors, path)
    assert all(adapter.state_dict()[name].equal(each) for name, each in checkpoint.tensors.items())


@pytest.mark.parametrize("name", ["video", "trial"])
def test_a_recipe_draws_the_same_numbers(name, dvcapp):
    status, _, messages = dvcapp("figure", f"{name}.recipe.json")
    assert (status, "Warning" in messages) == (0, False)
    assert Path(f"{name}.svg").exists()


@pytest.mark.parametrize(
    "subject",
    [
        f"--video boxes {HEARING_MODEL} --drops --word 1",
        "--video boxes --whole-video",
        "--plot layers",
    ],
)
def test_a_figures_data_keeps_its_names(subject, run):
    shutil.copytree(FORMAT_2.with_name("format-1"), "format-1")
    run(f"figure -p {PROJECT} -o new.svg {subject}")
    rows = read_rows(Path("new.csv"))
    with np.load("new.npz") as arrays:
        names = {
            "columns": list(rows[0]),  # in this order, since a recipe has the file's hash
            "quantities": {row["quantity"]: True for row in rows if "quantity" in row},
            "arrays": dict.fromkeys(arrays, True),
            "recipe": keys_of(json.loads(Path("new.recipe.json").read_bytes())),
        }
    assert lacks(names, EXPECTED[f"names of figure {subject}"]) == []


def test_a_manifest_keeps_its_keys(run):
    run(f"export -p {PROJECT} -f jsonl -o new.jsonl --manifest 1.0")
    manifest = json.loads(Path("new.manifest.json").read_bytes())
    assert lacks(keys_of(manifest), EXPECTED["keys of a manifest"]) == []


def test_the_settings_are_taken(monkeypatch, qtbot):
    monkeypatch.setenv("DVCAPP_DATA", str(Path.cwd()))
    qtbot.addWidget(window := MainWindow(ModelSelection.from_names([], RuntimeConfig())))
    actions = window.action_collection
    assert actions.keys("find_moments") == ["F12"]
    assert actions.is_checked("researcher")
    assert not any(map(actions.is_checked, ("guidelines", "recaption", "link_boundaries")))
    model = model_from_settings(window.settings.get("model", {}), RuntimeConfig())
    server = model.runtime.server
    assert (model.name, model.runtime.device) == ("openai:mock", "cpu")
    assert (server.url, server.concurrency, server.timeout_s) == ("http://127.0.0.1:8000/v1", 3, 45)


@pytest.mark.usefixtures("siglip")
@pytest.mark.parametrize(
    "line",
    [
        f"agreement -p {PROJECT}",
        f"agreement -p {PROJECT} --team",
        f"check -p {PROJECT}",
        f"compare -p {PROJECT} {MODEL} --model xl.safetensors",
        f"diff labels.jsonl {PROJECT}",
        "evaluate labels.jsonl -r labels.csv",
        f"find blue -p {PROJECT}",
        f"inspect -p {PROJECT} --video boxes --event 0 {MODEL} --drops --attention",
        f"overview -p {PROJECT}",
        f"schema -p {PROJECT}",
        f"settle -p {PROJECT}",
        f"settle -p {PROJECT} --prefer a --dry-run",
        f"statistics {PROJECT}",
        f"verify -p {PROJECT}",
    ],
)
def test_json_output_keeps_its_keys(line, dvcapp, in_process, monkeypatch):
    monkeypatch.setenv("PATH", "")  # without Java, the slow metrics are left out
    _, out, messages = dvcapp(*line.split(), "--json")
    assert out, messages
    assert lacks(keys_of(json.loads(out)), EXPECTED[f"keys of {line}"]) == []
