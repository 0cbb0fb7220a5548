"""The example package of docs/extending.md is installed with pip, and used as the page says."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dvcapp import api

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLE = DOCS / "example_plugin"


@pytest.fixture
def run_with_example(tmp_path):
    """Install the example in a folder, and return a function that runs dvcapp with it."""
    source = shutil.copytree(EXAMPLE, tmp_path / "source")  # building leaves files in the source
    site = tmp_path / "site"
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"
    pip = sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", site, source
    subprocess.run(pip, check=True)
    search_path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))

    def run(*arguments):
        result = subprocess.run(
            [sys.executable, "-m", "dvcapp", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": search_path},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result

    return run


def test_the_example_drafts_exports_and_imports(run_with_example, clip, tmp_path):
    segments = {"clip": {"duration": 12, "timestamps": [[8, 12], [0, 4], [4.5, 8]]}}
    (tmp_path / "segments.json").write_text(json.dumps(segments))
    options = "--model", "colours:sky", "--segments", "segments.json"
    run_with_example("analyze", clip, "-p", "first.dvcproj", *options)

    run_with_example(
        "export", "-p", "first.dvcproj", "-f", "audacity", "--drafts", "-o", "clip.txt"
    )
    labels = tmp_path / "clip.txt"
    assert labels.read_text().splitlines() == [
        "0.0\t4.0\tThe sky is mostly red.",
        "4.5\t8.0\tThe sky is mostly green.",
        "8.0\t12.0\tThe sky is mostly blue.",
    ]

    labels.write_text(labels.read_text() + "no times\n")
    assert "line 4" in run_with_example("import", labels, "-p", "second.dvcproj").stderr
    events = api.events(tmp_path / "second.dvcproj")
    assert [(each["video_id"], each["start"], each["end"], each["caption"]) for each in events] == [
        ("clip", 0, 4, "The sky is mostly red."),
        ("clip", 4.5, 8, "The sky is mostly green."),
        ("clip", 8, 12, "The sky is mostly blue."),
    ]


def test_the_page_shows_the_example_as_it_is():
    page = (DOCS / "extending.md").read_text(encoding="utf-8")
    shown = dict(re.findall(r"\]\(example_plugin/(\S+)\):\n\n```\w+\n(.*?)```", page, re.DOTALL))
    names = "pyproject.toml", "dvcapp_example/colours.py", "dvcapp_example/audacity.py"
    names += ("dvcapp_example/gru.py",)
    assert shown == {name: (EXAMPLE / name).read_text(encoding="utf-8") for name in names}


def test_the_example_imports_only_the_public_api():
    modules = set()
    for path in (EXAMPLE / "dvcapp_example").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                modules.add(node.module)
            elif isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
    third_party = {name for name in modules if name.split(".")[0] not in sys.stdlib_module_names}
    assert third_party == {"dvcapp.api", "torch"}


def test_every_public_name_is_on_the_api_page():
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    assert [name for name in api.__all__ if not re.search(rf"`{name}\b", page)] == []
