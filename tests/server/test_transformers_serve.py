"""A real server, `transformers serve` with SmolVLM2-256M, drafts a video over the loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import write_video

from dvcapp.core.progress import NullReporter
from dvcapp.system import hub_models

REPOSITORY = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
START_TIMEOUT_S = 600


def link_model_without_tiling(folder):
    """Lay out the model with a processor that makes one tile of a frame, and not seventeen."""
    folder.mkdir()
    for file in hub_models.find_or_download(REPOSITORY, None, NullReporter()).iterdir():
        if file.name == "preprocessor_config.json":
            settings = json.loads(file.read_bytes()) | {"do_image_splitting": False}
            (folder / file.name).write_text(json.dumps(settings))
        else:
            (folder / file.name).symlink_to(file.resolve())
    return folder


def is_listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def served_model(tmp_path):
    """Yield the options that choose the model on a running server."""
    folder = link_model_without_tiling(tmp_path / "SmolVLM2-256M")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    program = Path(sys.executable).with_name("transformers")
    command = [program, "serve", folder, "--host", "127.0.0.1", "--port", str(port)]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
    log = tmp_path / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--device", "cpu", "--dtype", "float32"],
            env=os.environ | offline,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not is_listening(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield "--model", f"openai:{folder}", "--server", f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


@pytest.mark.model
def test_a_real_server_drafts_a_video(served_model, in_process, dvcapp, project, tmp_path, runs):
    video = write_video(tmp_path / "clip.mp4", [(220, 20, 20), (20, 20, 220)], 25)
    segments = tmp_path / "two.json"
    segments.write_text(json.dumps({"clip": {"timestamps": [[0, 1], [1, 2]]}}))
    options = "--segments", segments, "--frames", 1, "--prompt", "What color is it? Answer briefly."
    status, _, err = dvcapp("analyze", video, "-p", project.path, *served_model, *options)
    assert status == 0, err
    assert "dropped" not in err
    [run] = runs()
    assert (run.model, run.finished) == ("openai:SmolVLM2-256M", True)
    first, second = (draft.text.lower() for draft in run.drafts)
    assert "red" in first
    assert "blue" in second
