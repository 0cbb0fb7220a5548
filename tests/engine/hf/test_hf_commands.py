"""The commands with `hf:` models, through the real model process."""

import json

import pytest
import tiny_hf_models

from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.workflows import editing

pytestmark = pytest.mark.long


@pytest.fixture
def model(tmp_path):
    def write(family):
        return f"hf:{tiny_hf_models.write_model(family, tmp_path / family, stops_early=True)}"

    return write


def test_a_draft_is_traced_with_its_own_prompt_and_compared_with_the_projects(
    dvcapp, project, clip, model
):
    qwen, gemma = model("qwen3_vl"), model("gemma3")
    in_project = "-p", project.path
    status, _, err = dvcapp(
        "analyze", clip, *in_project, "--model", qwen, "--prompt", "Name it.", "--frames", 2
    )
    assert status == 0, err
    editing.update_settings(project, prompt="Say what happens.", frames_per_event=4)

    def inspect(*options):
        status, out, err = dvcapp(
            "inspect", *in_project, "--video", "clip", "--event", 0, "--json", *options
        )
        assert status == 0, err
        [trace] = json.loads(out)
        return trace

    drafted = inspect()
    forced = inspect("--text", drafted["caption"], "--attention")
    assert (forced["forced"], forced["prompt"]) == (True, "Name it.")
    assert forced["alpha"] == "measured, no PAM"
    assert len(forced["attention"]) == tiny_hf_models.LAYERS
    for layer, drafted_layer in zip(forced["layers"], drafted["layers"], strict=True):
        assert layer["alpha"] == pytest.approx(drafted_layer["alpha"], abs=1e-3)

    status, out, err = dvcapp("compare", *in_project, "--model", qwen, "--model", gemma, "--json")
    assert status == 0, err
    segments = json.loads(out)["segments"]
    assert {len(segment["captions"]) for segment in segments} == {2}
    compared = project.load_annotations()[0].runs[-2:]
    assert [run.provenance["model_type"] for run in compared] == ["qwen3_vl", "gemma3"]
    assert {run.provenance["prompt"] for run in compared} == {"Say what happens."}


def test_a_model_is_asked_for_events_and_fields(dvcapp, project, clip, model):
    editing.save_schema(project, TEMPLATES["two-languages"])
    status, _, err = dvcapp(
        "analyze", clip, "-p", project.path, "--model", model("internvl"), "--model-events"
    )
    assert status == 0, err
    assert "the model gave no usable times" in err  # its weights are random
    [run] = project.load_annotations()[0].runs
    assert run.finished
    assert "Divide that stretch" in run.provenance["proposer"]["prompt"]
    assert any(draft.fields.get("translation") for draft in run.drafts)
