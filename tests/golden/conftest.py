"""Tiny networks with random weights, and what their authors' code computed with them."""

import json
from types import SimpleNamespace

import pytest
import torch
from comparing import find_golden_folder
from safetensors.torch import load_file


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="session")
def goldens():
    return find_golden_folder()


@pytest.fixture(scope="session")
def golden(goldens):
    def load(name):
        return SimpleNamespace(
            config=json.loads((goldens / f"{name}.config.json").read_text()),
            weights=load_file(goldens / f"{name}.weights.safetensors"),
            io=load_file(goldens / f"{name}.io.safetensors"),
        )

    return load
