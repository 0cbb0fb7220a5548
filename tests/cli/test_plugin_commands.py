"""Other packages add commands through the entry-point group `dvcapp.commands`."""

import importlib.metadata
import sys
from pathlib import Path

import pytest
from helpers import add_video

from dvcapp import __main__ as entry
from dvcapp.plugins import COMMANDS

MODULES = {
    "example_commands": '''
from pathlib import Path

from dvcapp import api

NOT_A_FUNCTION = 3


def count(project: Path, label: str = "Events") -> None:
    """Count the events of a project."""
    print(f"{label}: {len(api.events(project))}")


def unsupported(value: int | str) -> None:
    pass
''',
    "example_raising": "raise RuntimeError('no licence')",
    "example_exiting": "raise SystemExit('no GPU')",
}
BROKEN = {
    "absent": "example_absent:main",
    "raising": "example_raising:main",
    "exiting": "example_exiting:main",
    "constant": "example_commands:NOT_A_FUNCTION",
    "unsupported": "example_commands:unsupported",
}
ENTRY_POINTS = {
    "count": "example_commands:count",
    "cache": "example_commands:count",
    "open": "example_commands:count",
    **BROKEN,
}


@pytest.fixture(autouse=True)
def installed_package(tmp_path, monkeypatch):
    """Lay a package out as pip would, and make the registry scan for it."""
    site = tmp_path / "site"
    metadata = site / "example-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: example\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in ENTRY_POINTS.items()]
    (metadata / "entry_points.txt").write_text("\n".join(["[dvcapp.commands]", *lines]))
    for name, source in MODULES.items():
        (site / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(site)
    monkeypatch.chdir(tmp_path)
    vars(COMMANDS).pop("installed", None)
    yield
    vars(COMMANDS).pop("installed", None)
    for name in MODULES:
        sys.modules.pop(name, None)


@pytest.fixture
def opened_paths(monkeypatch):
    """The paths that the window is asked to open. No window appears."""
    opened = []

    def show_window(paths, *_):
        opened.extend(paths)
        return 0

    monkeypatch.setattr(entry, "show_window", show_window)
    return opened


def test_a_plugin_command_runs_beside_broken_ones(dvcapp, project):
    add_video(project)
    assert dvcapp("count", project.path, "--label", "Total") == (0, "Total: 0\n", "")


def test_a_user_error_in_a_plugin_is_printed_like_any_other(dvcapp):
    status, _, err = dvcapp("count", "typo.dvcproj")
    assert status == 1
    assert err.startswith("Error: typo.dvcproj: ")


def test_help_lists_working_plugins_and_warns_about_broken_ones(dvcapp):
    status, out, err = dvcapp("--help")
    assert status == 0
    assert "analyze" in out
    assert out.count("Count the events of a project.") == 1  # not as "cache" or "open"
    for name in BROKEN:
        assert f'Warning: The plug-in "{name}"' in err
        assert name not in out


@pytest.mark.parametrize("name", BROKEN)
def test_running_a_broken_plugin_names_it_and_fails(dvcapp, name):
    status, _, err = dvcapp(name)
    assert status == 1
    assert err.startswith(f'Error: The plug-in "{name}": {BROKEN[name]} ')


def test_a_folder_does_not_hide_a_plugin_command(dvcapp, project, opened_paths):
    add_video(project)
    Path("count").mkdir()
    assert dvcapp("count", project.path)[1] == "Events: 0\n"
    dvcapp("./count")
    assert opened_paths == [Path("count")]


def test_an_unknown_name_goes_to_the_window(dvcapp, opened_paths):
    dvcapp("missing.mp4")
    assert opened_paths == [Path("missing.mp4")]


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "a.mp4",
        "a.mp4 --annotator me",
        "--sample",
        "open .",
        ".",
        "--version",
        "cache",
        "undo -h",
    ],
)
def test_built_in_commands_and_the_window_do_not_scan(dvcapp, opened_paths, monkeypatch, arguments):
    scans = []

    def entry_points(**selection):
        scans.append(selection)
        return []

    monkeypatch.setattr(importlib.metadata, "entry_points", entry_points)
    Path("a.mp4").touch()
    status, _, err = dvcapp(*arguments.split())
    assert (status, err, scans) == (0, "", [])
