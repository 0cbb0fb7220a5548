"""From `dvcapp train` to drafts."""

import json
import subprocess
import sys
import time

import pytest
import toys
from toys import EVENT_S

from dvcapp.formats.models.checkpoints import read_header


def test_a_trained_bmt_captions_given_segments(dvcapp, toy_models, toy_video, tmp_path):
    segments, project = tmp_path / "segments.json", tmp_path / "p.dvcproj"
    times = [[n * EVENT_S, (n + 1) * EVENT_S] for n in range(3)]
    segments.write_text(json.dumps({"boxes": {"timestamps": times}}))
    model = "--model", toy_models[0]
    assert dvcapp("analyze", toy_video, "-p", project, *model, "--segments", segments)[0] == 0
    drafts = json.loads(dvcapp("inspect", "-p", project, "--video", "boxes", "--json")[1])
    captions = [draft["caption"] for draft in drafts]
    assert captions == ["A blue box clicks.", "A red box hums.", "A green box clicks."]
    assert [(layer["name"], len(layer["alpha"])) for layer in drafts[0]["layers"]] == [
        (f"decoder.{n}.{modality}", 5) for n in (0, 1) for modality in ("audio", "visual")
    ]


@pytest.mark.usefixtures("in_process")
def test_a_video_without_the_models_features_says_so(dvcapp, toy_models, clip, tmp_path):
    models = [f"--model={path}" for path in toy_models]
    status, _, err = dvcapp("analyze", clip, "-p", tmp_path / "p.dvcproj", *models)
    assert status == 1
    assert "no weights to extract them with" in err


@pytest.mark.usefixtures("in_process", "blank_curves")
def test_a_killed_training_resumes(dvcapp, toy_data, tmp_path):
    output = tmp_path / "m.safetensors"
    arguments = toys.arguments(toy_data, output, "vtransformer", epochs=8)
    with subprocess.Popen([sys.executable, "-m", "dvcapp", *arguments]) as process:
        while not output.with_suffix(".resume").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    status, _, err = dvcapp(*arguments)
    assert status == 0
    assert "Resuming after step" in err
    assert len(read_header(output)["training"]["history"]) == 8
