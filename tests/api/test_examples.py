"""The examples run as a user would run them, with the real model."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ffmpeg

from dvcapp import api
from dvcapp.system.paths import sample_video

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"

pytestmark = pytest.mark.model


def test_a_short_script_without_a_main_guard_goes_from_videos_to_training_data(tmp_path):
    script = EXAMPLES / "prepare_dataset.py"
    assert len(script.read_text().splitlines()) <= 20
    (tmp_path / "videos").mkdir()
    ffmpeg("-ss 5 -i {} -t 2 -an -s 320x180 {}", sample_video(), tmp_path / "videos" / "trees.mp4")
    command = [sys.executable, script, "videos", "train"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout.count("Wrote")) == (0, 1), result.stderr

    events = api.events(tmp_path / "train.dvcproj")
    [table] = (tmp_path / "train").glob("*.jsonl")
    rows = [json.loads(line) for line in table.read_text().splitlines()]
    assert [row["messages"][-1]["content"] for row in rows] == [e["caption"] for e in events] != []
    assert {event["annotator"] for event in events} == {"script"}
    assert all((tmp_path / "train" / row["videos"][0]).stat().st_size for row in rows)


def test_the_notebook_runs_and_draws_its_plots(tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))  # so that the kernel is this Python
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(EXAMPLES / "inspect_alpha.ipynb", as_version=4)
    resources = {"metadata": {"path": tmp_path}}
    NotebookClient(notebook, timeout=900, startup_timeout=300, resources=resources).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    text = "".join(output.get("text", "") for output in outputs)
    own, forced = re.search(r"own caption: (\S+)\. Of this one: (\S+)\.", text).groups()
    assert float(own) > float(forced)
    assert float(re.search(r"largest change is (\S+)\.", text)[1]) > 0
