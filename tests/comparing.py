"""Finds the golden files, compares with their values, and captures a network's inner outputs."""

import os
from pathlib import Path

import pytest
import torch

from dvcapp.engine.papers.convert.key_map import convert_state_dict


def find_golden_folder():
    """Return the folder of the authors' outputs, which lies beside the datasets' folder.

    Without it the calling test is skipped, or fails if DVCAPP_REQUIRE_DATA is 1, as it is in CI.
    """
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("DVCAPP_DATASETS", default)).parent / "reference" / "goldens"
    if folder.is_dir():
        return folder
    reason = f"the golden files are not in {folder}; name the datasets' folder in DVCAPP_DATASETS"
    if os.environ.get("DVCAPP_REQUIRE_DATA") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


def assert_matches(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def load_golden_weights(network, weights):
    network.load_state_dict(convert_state_dict(network.config.architecture, weights))
    return network.eval()


def capture_outputs(modules):
    """Return a list that each module adds its output to whenever it runs."""
    outputs = []
    for module in modules:
        module.register_forward_hook(lambda _module, _inputs, output: outputs.append(output))
    return outputs


def ids_until_stop(stop_id, ids):
    """Drop the start token, and whatever the authors' code generated after the stop token."""
    ids = ids.tolist()[1:]
    return tuple(ids[: ids.index(stop_id) + 1] if stop_id in ids else ids)
