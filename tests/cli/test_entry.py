"""The entry point tells commands from paths, and hands the window its arguments."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from dvcapp import __main__ as entry
from dvcapp.cli.program import build_app
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.plugins import COMMANDS


@pytest.mark.parametrize("arguments", [["a.mp4"], ["open", "a.mp4"], ["--", "a.mp4"]])
def test_paths_and_the_environment_reach_the_window(dvcapp, monkeypatch, arguments):
    """The arguments are the same whether or not they pass through the option parser."""
    calls = []

    def show_window(*window_arguments):
        calls.append(window_arguments)
        return 0

    monkeypatch.setenv("DVCAPP_PRETRAINED", "models")
    monkeypatch.setattr(entry, "show_window", show_window)
    assert dvcapp(*arguments)[0] == 0
    runtime = RuntimeConfig(pretrained_dir=Path("models"))
    assert calls == [([Path("a.mp4")], None, None, (), runtime)]


def test_every_command_and_option_has_help():
    commands = get_command(build_app(None, None)).commands
    for name, command in commands.items():
        assert command.help, name
        for parameter in command.params:
            assert parameter.help, (name, parameter.name)


def test_help_lists_every_command_once_and_the_daily_ones_first(dvcapp):
    _, text, _ = dvcapp("--help")
    listed = re.findall(r"^│ ([a-z][a-z-]+)  ", text, re.MULTILINE)
    assert sorted(listed) == sorted(["open", *COMMANDS.built_in])
    assert listed[:4] == ["open", "analyze", "import", "export"]


def test_a_long_list_of_options_starts_with_those_that_are_needed(dvcapp):
    _, text, _ = dvcapp("export", "--help")
    landmarks = ["--output", "--bom", "Which events", "--split", "Publishing", "--shard-size"]
    assert sorted(landmarks, key=text.index) == landmarks


def test_a_mistyped_command_is_named_unless_it_is_a_folder(dvcapp, monkeypatch, tmp_path):
    opened = []
    monkeypatch.setattr("dvcapp.__main__.show_window", lambda paths, *_: opened.extend(paths))
    monkeypatch.chdir(tmp_path)
    status, _, messages = dvcapp("analyse", "videos", "-p", "work.dvcproj")
    assert (status, "`dvcapp analyze`" in messages, opened) == (2, True, [])
    Path("exports").mkdir()
    dvcapp("exports")
    assert opened == [Path("exports")]
