"""Files in the layouts of BMT and MART, built here from the golden weights."""

import json
import sys
import types
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from comparing import find_golden_folder
from safetensors.torch import load_file

from dvcapp.core.errors import ModelError
from dvcapp.core.jobs import ConvertJob
from dvcapp.core.progress import NullReporter
from dvcapp.engine.checkpoint import load_checkpoint
from dvcapp.engine.papers.convert.convert import convert
from dvcapp.engine.papers.convert.key_map import convert_state_dict


@pytest.fixture
def read_golden():
    def read(name):
        stem = find_golden_folder() / name
        config = json.loads(stem.with_suffix(".config.json").read_text())
        return config, load_file(stem.with_suffix(".weights.safetensors"))

    return read


@pytest.fixture
def authors_class(monkeypatch):
    """Make a class that pickles under a name which the authors' code has."""

    def make(module, name, base):
        for part in {module.partition(".")[0], module} - set(sys.modules):
            monkeypatch.setitem(sys.modules, part, types.ModuleType(part))
        new_class = type(name, (base,), {"__module__": module})
        monkeypatch.setattr(sys.modules[module], name, new_class, raising=False)
        return new_class

    return make


@pytest.fixture
def convert_content(tmp_path):
    def run(content, words=None, visual=None):
        source, output = tmp_path / "theirs.pt", tmp_path / "ours.safetensors"
        torch.save(content, source, _use_new_zipfile_serialization=False)
        vocabulary = tmp_path / "words.json" if words else None
        if words:
            vocabulary.write_text(json.dumps(words))
        convert(ConvertJob(source, output, vocabulary, visual), NullReporter())
        return load_checkpoint(output)

    return run


def bmt_file(config_class, config, weights, **more):
    holder = config_class()
    vars(holder).update(config)
    metrics = {"Average across tIoUs": {"METEOR": np.float64(0.1)}}
    return {"config": holder, "model_state_dict": weights, "val_1_metrics": metrics, **more}


@pytest.mark.parametrize("module", ["__main__", "utilities.config_constructor"])
def test_bmts_captioner_gets_the_released_vocabulary(
    read_golden, authors_class, convert_content, module
):
    config, weights = read_golden("bmt_captioner")
    for name in (name for name in weights if "emb_C" in name or "generator" in name):
        weights[name] = torch.randn(10_172, *weights[name].shape[1:])
    checkpoint = convert_content(bmt_file(authors_class(module, "Config", object), config, weights))
    assert len(checkpoint.vocabulary) == 10_172
    assert checkpoint.settings.features == {"audio": "vggish", "visual": "i3d"}
    assert checkpoint.training["converted_from"] == "theirs.pt"
    torch.testing.assert_close(checkpoint.tensors, convert_state_dict("bmt", weights))


def test_bmts_proposer_keeps_its_own_anchors(read_golden, authors_class, convert_content):
    config, weights = read_golden("bmt_proposals")
    anchors = {name: [*map(np.float64, each)] for name, each in config.pop("anchors").items()}
    content = bmt_file(
        authors_class("__main__", "Config", object), config, weights, anchors=anchors
    )
    model_config = convert_content(content).settings
    assert (model_config.audio_anchors, model_config.window) == ((1.5, 5.0, 12.0), 23.04)


@pytest.mark.parametrize("name", ["mart", "vtransformer", "transformer-xl", "transformer-xlrg"])
def test_marts_files(read_golden, authors_class, convert_content, name):
    config, weights = read_golden("transformer_xl" if "-xl" in name else name)
    config["xl_grad"] = name == "transformer-xlrg"
    easy_dict_class = authors_class("easydict", "EasyDict", dict)
    easy_config = easy_dict_class(config)
    vars(easy_config).update(config)  # an EasyDict keeps everything twice
    content = {"model": weights, "model_cfg": easy_config, "opt": easy_config, "epoch": 3}
    words = {f"word{n}": n for n in reversed(range(29))}
    checkpoint = convert_content(content, words, "dinov2")
    assert checkpoint.settings.architecture == name
    assert checkpoint.vocabulary[:2] == ("word0", "word1")
    for arguments, message in (
        ((None, "dinov2"), "does not contain its vocabulary"),
        ((["few"], "dinov2"), "its vocabulary has 29 words, but words.json has 1"),
        ((words, None), "no published features are 14 wide"),
    ):
        with pytest.raises(ModelError, match=message):
            convert_content(content, *arguments)


def test_a_missing_tensor_is_never_left_random(read_golden, convert_content):
    config, weights = read_golden("mart")
    del weights["embeddings.LayerNorm.bias"]
    with pytest.raises(ModelError, match=r"embedding\.norm\.bias is missing"):
        convert_content({"model": weights, "model_cfg": config}, [*map(str, range(29))], "coot")


@dataclass
class CreatesFileWhenUnpickled:
    path: Path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_in_a_file_is_run(convert_content, tmp_path):
    with pytest.raises(ModelError, match="could run code"):
        convert_content({"config": CreatesFileWhenUnpickled(tmp_path / "touched")})
    assert [path.name for path in tmp_path.iterdir()] == ["theirs.pt"]


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"PK\x03\x04 cut off"])
def test_other_files_are_refused(tmp_path, content):
    source = tmp_path / "theirs.pt"
    source.write_bytes(content)
    with pytest.raises(ModelError, match="not a PyTorch file"):
        convert(ConvertJob(source, tmp_path / "ours.safetensors"), NullReporter())
