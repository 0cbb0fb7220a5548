"""The feature cache and checkpoints."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from dvcapp.core.errors import ModelError
from dvcapp.core.features import Features, second_spans
from dvcapp.engine.cache import load_or_compute
from dvcapp.engine.checkpoint import load_checkpoint
from dvcapp.engine.devices import choose_device
from dvcapp.media.probe import probe
from dvcapp.system.paths import checkpoint_path


def test_features_are_computed_once_for_each_setting_and_again_after_damage(clip, cache):
    media = probe(clip)
    calls = []

    def compute():
        calls.append(1)
        return Features(np.full((2, 3), len(calls), np.float32), second_spans(2_000_000))

    def value(size):
        return load_or_compute(media, "counting", {"size": size}, compute).rows[0, 0]

    assert [value(1), value(1), value(2), value(1)] == [1, 1, 2, 1]
    for path in cache.rglob("counting-*.h5"):
        path.write_bytes(path.read_bytes()[:100])
    assert [value(1), value(1)] == [3, 3]


def test_the_starter_weights_are_small_and_trained():
    path = checkpoint_path("fast")
    checkpoint = load_checkpoint(path)
    assert path.stat().st_size < 10_000_000
    assert len(checkpoint.settings.layers) >= 2
    for layer in checkpoint.settings.layers:  # these start as zeros
        assert checkpoint.tensors[f"blocks.{layer}.out.weight"].abs().mean() > 1e-3


@pytest.mark.parametrize(
    ("header", "cause"),
    [(None, "not a dvcapp checkpoint"), ({"format": 2}, "newer"), ({"format": 1}, "damaged")],
)
def test_unusable_checkpoints_are_explained(tmp_path, header, cause):
    path = tmp_path / "x.safetensors"
    metadata = None if header is None else {"dvcapp": json.dumps(header)}
    save_file({"w": torch.zeros(1)}, path, metadata)
    with pytest.raises(ModelError, match=cause):
        load_checkpoint(path)


@pytest.mark.parametrize(
    ("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_devices_are_tried_in_order(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr("dvcapp.engine.devices.run_small_operation", lambda device: None)
    assert choose_device(None).type == chosen


@pytest.mark.parametrize("name", ["cuda:99", "toaster"])
def test_a_device_that_is_not_there_is_refused_and_not_swapped(name):
    with pytest.raises(ModelError, match=name):
        choose_device(name)
