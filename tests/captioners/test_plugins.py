"""Other packages add captioners through the entry-point group `dvcapp.captioners`."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from captioner_plugins import forget_plugins
from helpers import span, write_talk

from dvcapp import api
from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import RuntimeConfig, SuggestJob
from dvcapp.core.models.model_info import ModelInfo
from dvcapp.core.progress import NullReporter
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.media.probe import probe
from dvcapp.plugins import CAPTIONERS
from dvcapp.store.project import Project
from dvcapp.workflows.model_catalog import list_captioners
from dvcapp.workflows.models import ModelSelection

pytestmark = pytest.mark.usefixtures("installed_plugins")

BMT = Path(__file__).parents[1] / "compatibility" / "format-1" / "bmt.safetensors"


def select(*names):
    return ModelSelection.from_names([str(name) for name in names], RuntimeConfig())


def runs_of(project):
    return project.runs.for_video(project.require_video("clip").id)


def test_a_plugin_drafts_and_its_identity_decides_what_is_done(analyze_with, project, monkeypatch):
    status, out, _ = analyze_with("plain:Shot")
    assert (status, out) == (0, "clip\t0.000\t4.000\tShot at 0.\nclip\t8.000\t12.000\tShot at 8.\n")
    [run] = runs_of(project)
    assert ModelInfo.from_run(run) == select("plain:Shot").info
    assert str(ModelInfo.from_run(run)) == "plain:Shot: Plain; v1"
    assert "1 already done" in analyze_with("plain:Shot")[2]
    monkeypatch.setenv("PLAIN_VERSION", "v2")
    assert "1 drafted" in analyze_with("plain:Shot")[2]
    assert "Scene at 0." in analyze_with("plain:Scene")[1]


def test_the_hash_of_a_plugin_never_changes():
    assert (
        select("plain:é").sha256
        == "68ef548e5d7eeb361bb4e8ee7d4fd4909ae22fe720d74d60d9ddc7af45fc09d8"
    )


@pytest.mark.model
def test_a_plugin_captions_the_proposed_events(dvcapp, project, clip):
    status, out, _ = dvcapp("analyze", clip, "-p", project.path, "--model", "plain")
    assert status == 0
    assert "clip\t4.000\t8.000\tEvent at 4.\n" in out


def test_a_name_that_is_shared_holds_no_absolute_path(tmp_path):
    model = select(f"plain:{tmp_path / 'weights'}")
    assert model.name == "plain:weights"
    shared = {key: value for key, value in model.provenance.items() if key != "paths"}
    assert tmp_path.name not in json.dumps(shared)
    assert select(model.captioner_text) == model


def test_prompt_context_goes_only_to_a_captioner_that_supports_it(analyze_with, project):
    _, out, err = analyze_with("able", "--topic", "paint", "--glossary", "hue")
    assert "\tpaint ('hue',) '' [(6, 8, 3), (6, 8, 3)]\n" in out
    assert "It is dark." in err
    assert "does not use" not in err
    _, out, err = analyze_with("plain")
    assert "paint" not in out
    assert "This model does not use the project's topic, glossary or speech." in err
    assert ["hints" in run.provenance for run in runs_of(project)] == [True, False]


@pytest.mark.long
@pytest.mark.model
def test_a_plugin_gets_the_speech_of_each_span(tmp_path):
    media = probe(write_talk(tmp_path / "talk.mp4", 10, (1, "Good morning, and welcome.")))
    model = select("able")
    pipeline = CaptionPipeline(model.captioner, model.runtime, NullReporter())
    spans = span(0, 5), span(8, 10)
    drafts = pipeline.caption(media, spans, NullReporter(), PromptContext(speech="tiny"))
    assert ["morning" in draft.text for draft in drafts] == [True, False]


def test_suggestions_are_few_and_new(clip):
    model = select("able")
    pipeline = CaptionPipeline(model.captioner, model.runtime, NullReporter())
    job = SuggestJob(clip, model.captioner, model.runtime, span(0, 4), ("Known.",))
    drafts = pipeline.suggest(probe(clip), job, NullReporter())
    assert [draft.text for draft in drafts] == ["Another."]


def test_what_a_model_cannot_do_is_said(analyze_with, dvcapp, project):
    analyze_with("plain")
    video = "-p", project.path, "--video", "clip"
    assert "Event at 0.  (plain)\nThis model has no α." in dvcapp("inspect", *video)[1]
    assert [trace["layers"] for trace in api.traces(project.path)] == [[], []]
    for arguments in (
        ["inspect", *video, "--model", "plain", "--text", "A dog."],
        ["inspect", *video, "--model", "plain", "--mute", "sound"],
        ["figure", *video, "--event", 0, "-o", "figure.svg"],
    ):
        status, _, err = dvcapp(*arguments)
        assert (status, "plain: this model has no α" in err) == (1, True), err
    status, _, err = dvcapp("train", "-p", project.path, "--model", "plain")
    assert (status, "plain: this model cannot be fine-tuned" in err) == (1, True), err


def test_models_without_tracing_can_be_compared(analyze_with, dvcapp, project):
    analyze_with("plain:A")
    models = "--model", "plain:A", "--model", "plain:B"
    status, out, _ = dvcapp("compare", "-p", project.path, *models, "--json")
    assert status == 0
    captions = [segment["captions"] for segment in json.loads(out)["segments"]]
    assert captions == [["A at 0.", "B at 0."], ["A at 8.", "B at 8."]]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("plian", "The installed plug-ins are: able, absent, boastful,"),
        ("absent", "an_absent_module:BACKEND could not be loaded"),
        ("mistyped", "it is not a dvcapp.api.CaptionerBackend"),
        ("able:x", "this captioner takes no location"),
        ("papers", "this captioner needs a location"),
        ("papers:fast", "it is not a checkpoint of BMT"),
        ("plain:refused", "refused: there is no such model"),
        ("plain:crash", "its captioner could not identify it"),
        ("boastful", "its captioner has no `suggest` method"),
        ("faulty:import", "could not be loaded (No module named 'a_missing_library')"),
        ("faulty:refusal", "The weights: they are missing"),
        ("faulty:few", "its captioner gave 1 caption for 2 spans"),
        ("faulty:many", "more captions than there are spans"),
        ("faulty:text", "gave the type str instead of several captions"),
        ("faulty:none", "gave the type NoneType instead of several captions"),
        ("faulty:number", "gave the type int instead of a caption's text"),
    ],
)
def test_a_fault_is_named_and_finishes_no_run(analyze_with, project, model, message):
    status, _, err = analyze_with(model)
    assert status == 1
    assert message in err
    assert not any(run.finished for runs in project.runs.by_video().values() for run in runs)


def test_a_listing_warns_of_broken_plugins_and_keeps_the_others():
    entries = list_captioners(None)[-len(CAPTIONERS.installed) :]
    working = [entry.name for entry in entries if entry.backend is not None]
    assert working == ["able", "boastful", "fast:", "faulty:", "obedient", "plain:"]
    absent, mistyped = (entry.note for entry in entries if entry.backend is None)
    assert 'The plug-in "absent"' in absent
    assert 'The plug-in "mistyped"' in mistyped


def test_built_in_names_and_files_come_before_plugins():
    assert select("fast").captioner.backend == "smolvlm"
    assert select("smolvlm:fast") == select("fast")
    assert select(f"papers:{BMT}") == select(BMT)
    shutil.copy(BMT, "plain")
    assert select("plain").captioner.backend == "papers"
    assert select("plain:").captioner.backend == "plain"
    Path("able").mkdir()
    assert select("able").captioner.backend == "able"
    with pytest.raises(UserError, match="able: it is a captioner, and so is fast"):
        select("fast", "able")


def test_a_project_never_loads_the_plugin_that_it_names(analyze_with, dvcapp, project):
    analyze_with("plain")
    [run] = runs_of(project)
    forget_plugins()
    video = "-p", project.path, "--video", "clip"
    assert dvcapp("inspect", *video)[0] == 0
    assert "name one with --model" in dvcapp("inspect", *video, "--text", "A dog.")[2]
    # The same holds for a run that gives the plug-in's name as that of a checkpoint.
    provenance = {"checkpoint_sha256": "0", "paths": {"checkpoint": "plain:x"}}
    with pytest.raises(UserError, match="gone or changed"):
        ModelSelection.from_run(replace(run, provenance=provenance), RuntimeConfig())
    assert "test_backends" not in sys.modules
    assert "installed" not in vars(CAPTIONERS)


def test_a_checkpoint_is_recorded_as_the_first_release_recorded_it(tmp_path):
    with Project(shutil.copy(BMT.with_name("project.dvcproj"), tmp_path / "old.dvcproj")) as old:
        runs = [run for runs in old.runs.by_video().values() for run in runs]
    model = select(BMT)
    stored = [run.provenance for run in runs if ModelInfo.from_run(run).sha256 == model.sha256]
    assert stored
    for provenance in stored:
        assert json.dumps(model.provenance["card"]) == json.dumps(provenance["card"])


def test_built_in_descriptions_need_no_engine_and_no_scan():
    script = f"""
import sys
import dvcapp.api
assert not {{"numpy", "av", "sqlalchemy"}} & set(sys.modules)

from dvcapp.captioners.registry import get_backend
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.plugins import CAPTIONERS
from dvcapp.store.project import Project
from dvcapp.workflows.models import ModelSelection

for name in CAPTIONERS.built_in:
    assert get_backend(name).title
for names in ([], ["fast"], [{str(BMT)!r}]):
    assert ModelSelection.from_names(names, RuntimeConfig()).backend.supports_tracing
assert not {{"torch", "transformers", "dvcapp.engine"}} & set(sys.modules)
assert "installed" not in vars(CAPTIONERS)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
