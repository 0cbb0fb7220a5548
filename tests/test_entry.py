"""The window gets the same arguments whether or not they pass through the option parser."""

from pathlib import Path

import pytest

from dvcapp import __main__ as entry
from dvcapp.core.jobs import RuntimeConfig


@pytest.mark.parametrize("arguments", [["a.mp4"], ["open", "a.mp4"], ["--", "a.mp4"]])
def test_paths_and_the_environment_reach_the_window(dvcapp, monkeypatch, arguments):
    calls = []
    monkeypatch.setenv("DVCAPP_PRETRAINED", "models")
    monkeypatch.setattr(entry, "show_window", lambda *given: calls.append(given) or 0)
    assert dvcapp(*arguments)[0] == 0
    assert calls == [
        ([Path("a.mp4")], None, None, (), RuntimeConfig(pretrained_dir=Path("models")))
    ]
