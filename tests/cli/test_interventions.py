"""Drops, interventions and layer numbers, from the command line and from Python."""

import json

import numpy as np
import pytest
from helpers import span

from dvcapp import api
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.traces.heatmaps import colour_scale
from dvcapp.core.traces.layers import matching_layers
from dvcapp.engine.worker import Worker
from dvcapp.media.probe import probe
from dvcapp.runner.local import LocalRunner
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import register_video

BMT_LAYERS = ["encoder.1.audio", "decoder.1.audio", "decoder.1.visual", "decoder.10.visual"]


@pytest.fixture(autouse=True)
def jobs(monkeypatch):
    """Run the model in this process, and list its jobs."""
    worker, started = Worker(), []

    def replies(_runner, job):
        started.append(job)
        sent = []
        outcome = worker.run(job, sent.append, lambda: False)
        yield from (*sent, outcome)

    monkeypatch.setattr(LocalRunner, "start", lambda runner: None)
    monkeypatch.setattr(LocalRunner, "replies", replies)
    return started


@pytest.fixture
def inspect(dvcapp, project, toy_video, toy_models):
    """Run `inspect` on the second event of a video that a trained BMT has drafted."""
    video = register_video(project, probe(toy_video), "boxes", print)
    model = ModelSelection.from_names([str(toy_models[0])], RuntimeConfig("cpu"))
    task = DraftTask(project.settings, video, model, (span(0, 7.68), span(7.68, 15.36)))
    for reply in LocalRunner().replies(task.job):
        task.save_reply(project, reply)
    where = "-p", project.path, "--video", "boxes", "--event", 1
    return lambda *options, command="inspect": dvcapp(command, *where, *options)


@pytest.mark.parametrize(
    ("text", "indices"),
    [
        ("decoder.1.visual", [2]),
        ("10", [3]),
        ("Layer 10", [3]),
        ("1", [0, 1, 2]),
        ("1.audio", [0, 1]),
        ("0", []),
        ("", []),
    ],
)
def test_a_layer_is_found_by_its_name_its_number_or_an_older_label(text, indices):
    assert matching_layers(text, BMT_LAYERS) == [BMT_LAYERS[index] for index in indices]


def test_the_colour_needs_the_picture_and_the_verb_needs_the_sound(inspect, jobs):
    [draft] = json.loads(inspect("--json")[1])
    assert (draft["drops"], len(jobs)) == ({}, 1)
    [trace] = json.loads(inspect("--drops", "--json")[1])
    assert trace["tokens"] == draft["tokens"]
    colour, verb = 1, 3
    assert np.argmax(trace["drops"]["picture"]) == colour
    assert np.argmax(trace["drops"]["sound"]) == verb
    _, header, *rows = inspect("--drops")[1].splitlines()
    assert header.split()[-4:] == ["picture", "drop", "sound", "drop"]
    assert rows[colour].split()[-2] == f"{trace['drops']['picture'][colour]:+.3f}"
    assert len(jobs) == 2  # the second request was answered from the project


def test_a_tiny_difference_in_alpha_is_not_written_as_zero():
    values = [-0.0004, 0, 0.002]
    narrow = colour_scale(values, stretched=True, centred=True)
    assert [narrow.format(value) for value in values] == ["-4e-4", "0.00", "2e-3"]
    fixed = colour_scale(values, stretched=False, centred=True)
    assert [fixed.format(value) for value in values] == ["0.00"] * 3


def test_a_figure_has_the_drops_that_inspect_prints(inspect, dvcapp, tmp_path):
    output = tmp_path / "drops.svg"
    assert inspect("-o", output, command="figure")[0] == 0
    assert "Picture drop" not in output.read_text(encoding="utf-8")
    assert inspect("--drops", "-o", output, command="figure")[0] == 0
    assert ">Picture drop<" in output.read_text(encoding="utf-8")
    [trace] = json.loads(inspect("--drops", "--json")[1])
    with np.load(output.with_suffix(".npz")) as arrays:
        assert arrays["0/word_sound_drop"][3] == pytest.approx(trace["drops"]["sound"][3], abs=1e-3)
    assert "word_picture_drop" in output.with_suffix(".csv").read_text(encoding="utf-8")
    status, _, messages = dvcapp("figure", output.with_suffix(".recipe.json"))
    assert (status, "Warning" in messages) == (0, False)


def test_interventions_are_stored_under_the_layers_names(inspect, jobs, tmp_path):
    others = "--mask", "8-9.5", "--shuffle", 0, "--json"
    by_number = "--knock-out", "1:0", "--fix-alpha", "0.visual=-0.5", "--off", "1"
    [trace] = json.loads(inspect(*by_number, *others)[1])
    assert trace["off"] == ["decoder.1.audio", "decoder.1.visual"]
    assert trace["knock_out"] == [["decoder.1.audio", 0], ["decoder.1.visual", 0]]
    assert trace["fix_alpha"] == {"decoder.0.visual": -0.5}
    assert (trace["mask"], trace["shuffle"]) == ([[8, 9.5]], 0)

    by_name = ["--fix-alpha", "decoder.0.visual=-.5"]
    for name in trace["off"]:
        by_name += ["--off", name, "--knock-out", f"{name}:0"]
    assert json.loads(inspect(*by_name, *others)[1]) == [trace]
    assert len(jobs) == 2
    [plain] = json.loads(inspect("--shuffle", 0, "--json")[1])
    assert plain["probabilities"] != trace["probabilities"]

    drawing = "--word", 0, "-o", tmp_path / "figure.svg", "--layer"
    assert inspect(*drawing, "1.visual", command="figure")[0] == 0
    assert "fits several layers" in inspect(*drawing, "1", command="figure")[2]


def test_a_bad_intervention_says_what_to_type(inspect):
    for options, remedy in {
        ("--knock-out", "1"): "LAYER:HEAD",
        ("--knock-out", "1:99"): "Choose a head from 0 to",
        ("--knock-out", "7:0"): "Choose among: decoder.0.",
        ("--knock-out", "encoder.7:0"): "Choose among: encoder.0.",
        ("--fix-alpha", "high"): "such as 0.5",
        ("--fix-alpha", "nan"): "from -1 to 1",
        ("--fix-alpha", "7=0"): "Choose among: decoder.0.",
        ("--fix-alpha", "0.5", "--off", "1"): "two values of α",
        ("--mask", "0:02"): "START-END",
        ("--mask", "4-2"): "a later end",
    }.items():
        status, _, message = inspect(*options)
        assert (status, remedy in message) == (1, True), message


def test_a_script_gets_x_y_and_z(toy_video, toy_models):
    spans = [span(8, 15).seconds]
    with api.load_model(toy_models[0]) as model:
        [trace] = model.trace(toy_video, spans, fix_alpha=0.25, vectors=True, drops=True)
        for layer in trace["layers"]:
            assert len(layer["z"]) == len(trace["tokens"]) == len(trace["drops"]["sound"])
            assert layer["z"] == pytest.approx(0.75 * layer["x"] + 0.25 * layer["y"], abs=1e-5)
        [trace] = model.trace(toy_video, spans, off=0, knock_out=[(1, 1)], mask=[(0, 9)])
        assert (len(trace["off"]), len(trace["knock_out"]), trace["mask"]) == (2, 2, [[0, 9]])
        for mistake in ({"knock_out": (1, 1)}, {"mask": (2, 4)}, {"shuffle": True}):
            with pytest.raises(api.UserError):
                model.trace(toy_video, spans, **mistake)
