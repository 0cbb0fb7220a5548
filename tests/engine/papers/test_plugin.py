"""A plug-in's network trains, drafts and traces, and its mistakes are explained."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import toys
from helpers import span

from dvcapp import api
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.models.model_info import ModelInfo
from dvcapp.core.models.presets import configure_preset
from dvcapp.core.progress import NullReporter
from dvcapp.core.traces.attention import unpack_detail
from dvcapp.core.traces.trials import InferenceOptions, Trial
from dvcapp.engine.papers.plugin import PluginNetwork
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.formats.models.checkpoints import read_header
from dvcapp.media.probe import probe
from dvcapp.plugins import NETWORKS
from dvcapp.store.project import Project
from dvcapp.workflows.models import ModelSelection

EXAMPLE = Path(__file__).parents[3] / "docs" / "example_plugin"
EVENTS = tuple(span(n * toys.EVENT_S, (n + 1) * toys.EVENT_S) for n in range(3))
SOURCE = """
from dvcapp_example.gru import GruCaptioner


class Remembering(GruCaptioner):
    def __init__(self, config, vocabulary_size):
        super().__init__(config, vocabulary_size)
        self.head.weight = self.words.weight

    def encode(self, features, masks, memory):
        video = super().encode(features, masks)
        if memory is not None:
            video["rows"] = video["rows"] + memory
        return video

    def next_memory(self, video, token_ids, token_mask):
        return video["rows"][:, :1]


class Peeking(GruCaptioner):
    def decode(self, video, token_ids, token_mask):
        logits, pam = super().decode(video, token_ids, token_mask)
        return logits + logits[:, -1:], pam


class Misnamed(GruCaptioner):
    def __init__(self, config, vocabulary_size):
        super().__init__(config, vocabulary_size)
        self.layer_names[0] = "first"


class Unbatched(GruCaptioner):
    def encode(self, features, masks):
        return super().encode(features, masks) | {"table": self.words.weight}


class Crashing(GruCaptioner):
    def encode(self, features, masks):
        return features["depth"]
"""


@pytest.fixture
def networks(installed_plugins, tmp_path, monkeypatch):
    """Install the manual's example network, and variants of it. Jobs run in this process."""
    site = tmp_path / "site"
    (site / "test_networks.py").write_text(SOURCE)
    lines = ["[dvcapp.networks]", "gru = dvcapp_example.gru:GruCaptioner", "absent = absent:Net"]
    for name in ("Remembering", "Peeking", "Misnamed", "Unbatched", "Crashing"):
        lines.append(f"{name.lower()} = test_networks:{name}")
    (site / "backends-1.0.dist-info" / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    vars(NETWORKS).pop("installed", None)
    yield
    vars(NETWORKS).pop("installed", None)
    for module in ("test_networks", "dvcapp_example", "dvcapp_example.gru"):
        sys.modules.pop(module, None)


@pytest.fixture
def train_network(networks, dvcapp, toy_data, tmp_path):
    def run(name, **settings):
        output = tmp_path / f"{name}.safetensors"
        arguments = toys.arguments(toy_data, output, "vtransformer", **settings)
        arguments[arguments.index("vtransformer")] = f"plugin:{name}"
        status, _, err = dvcapp(*arguments, "--post-attention", "km", "--device", "cpu")
        assert status == 0, err
        return output

    return run


def forced_trace(model, video, context=EVENTS, **options):
    pipeline = CaptionPipeline(model.captioner, model.runtime, NullReporter())
    trial = Trial(EVENTS[2:], context, InferenceOptions(**options), "A green box hums.")
    return next(pipeline.trace(probe(video), trial, NullReporter()))


def test_the_example_learns_drafts_and_traces(train_network, dvcapp, toy_video, tmp_path):
    project = tmp_path / "work.dvcproj"
    checkpoint = train_network("gru", epochs=6, beams=2)
    segments = tmp_path / "segments.json"
    segments.write_text(json.dumps({"boxes": {"timestamps": [each.seconds for each in EVENTS]}}))
    options = "-p", project, "--model", checkpoint, "--segments", segments
    assert dvcapp("analyze", toy_video, *options)[0] == 0
    traces = api.traces(project)
    assert [trace["caption"].split()[1] for trace in traces] == ["blue", "red", "green"]

    with Project(project) as opened:
        [run] = opened.load_annotations()[0].runs
    model = ModelSelection.from_run(run, RuntimeConfig("cpu"))
    assert model.info.config_label == "plugin:gru, KM, b = 0.55"
    assert model.info.layers == ("decoder.0.visual", "decoder.1.visual")
    forced = forced_trace(model, toy_video)
    for drafted, layer in zip(traces[2]["layers"], forced.trace.layers, strict=True):
        assert list(drafted["alpha"][:3]) == pytest.approx(layer.alpha[:3], abs=1e-5)
    for attention in unpack_detail(forced.detail).attention_maps:
        assert attention.weights.shape == (5, 2, 3)
        assert attention.weights.sum(axis=2) == pytest.approx(1, abs=1e-2)
    for change in ({"off": ("decoder.0.visual",)}, {"knock_out": (("0", 1),)}):
        changed = forced_trace(model, toy_video, **change)
        assert changed.trace.probabilities != forced.trace.probabilities


def test_a_network_may_have_a_memory_and_tied_weights(train_network, toy_video):
    checkpoint = train_network("remembering", epochs=1)
    model = ModelSelection.from_names([str(checkpoint)], RuntimeConfig("cpu"))
    assert model.info.has_memory
    assert ModelInfo(**model.info.to_provenance()).has_memory
    alone = forced_trace(model, toy_video, context=())
    assert alone.trace.probabilities != forced_trace(model, toy_video).trace.probabilities


@pytest.mark.long
def test_a_sweep_scores_a_plugin_on_the_users_features(networks, dvcapp, toy_data, tmp_path):
    labels = json.loads((toy_data / "labels.json").read_text())
    for split, names in (("train", ["v_0", "v_1"]), ("val", ["v_2"])):
        (tmp_path / f"{split}.json").write_text(json.dumps({name: labels[name] for name in names}))
    (tmp_path / "sweep.toml").write_text(f"""
        seeds = [0]
        data = {{train = "train.json", validation = "val.json", features = '{toy_data}'}}
        [[variants]]
        name = "Mine"
        recipe = "plugin:gru"
        visual = "rgb"
        visual_stride = 2.56
        width = 12
        epochs = 1
        min_count = 1
    """)
    status, out, err = dvcapp("sweep", "sweep.toml", "-o", "out", "--device", "cpu")
    assert status == 0, err
    assert "Mine" in out
    [checkpoint] = (tmp_path / "out").rglob("*.safetensors")
    assert read_header(checkpoint)["architecture"] == "plugin:gru"


def test_a_checkpoint_runs_only_if_it_was_chosen_and_its_plugin_is_there(train_network, tmp_path):
    received = shutil.copy(train_network("gru", epochs=1), tmp_path / "received.safetensors")
    with pytest.raises(UserError, match="loaded only once you choose it"):
        ModelSelection.from_checkpoint(received, RuntimeConfig())
    vars(NETWORKS)["installed"] = {}
    model = ModelSelection.from_names([str(received)], RuntimeConfig("cpu"))
    assert ModelSelection.from_checkpoint(received, RuntimeConfig()).info == model.info
    with pytest.raises(ModelError, match="plugin:gru: no network of this name is installed"):
        CaptionPipeline(model.captioner, model.runtime, NullReporter())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("peeking", "needs a causal mask"),
        ("misnamed", "needs a name such as decoder.0.visual"),
        ("unbatched", '"table" from `encode` does not have the batch first'),
        ("crashing", "cannot be used .*depth"),
        ("absent", "absent:Net could not be loaded"),
    ],
)
def test_mistakes_are_explained(networks, name, message):
    config, _ = configure_preset(f"plugin:{name}", toys.SETTINGS["vtransformer"])
    with pytest.raises(ModelError, match=message):
        PluginNetwork(config, 11)


def test_an_unknown_recipe_lists_the_installed_networks(networks, dvcapp):
    status, _, err = dvcapp("train", "--recipe", "gru", "--labels", "a.json")
    assert status == 2
    assert "plugin:gru" in err


def test_the_public_layer_and_loss_match_a_hand_calculation():
    x, y, keys = torch.tensor([[[1.0, 0]]]), torch.tensor([[[3.0, 4]]]), torch.eye(2)[None]
    pam = api.PostAttention("km", 2)(x, y, keys=keys)
    assert isinstance(pam, api.PamOutput)
    assert pam.z.flatten().tolist() == pytest.approx([2.2, 2.4])
    assert api.modulation_loss("km", [pam], 0.55) == pytest.approx(0.43714, abs=1e-5)


def test_importing_the_api_does_not_import_torch():
    code = "import sys, dvcapp.api; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
