"""Getting pretrained models, from a stand-in for the hub on this machine."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dvcapp.core.errors import ModelError
from dvcapp.core.progress import NullReporter
from dvcapp.engine.pretrained import find_and_verify_model

FETCH = """
from dvcapp.core.errors import ModelError
from dvcapp.engine.pretrained import find_and_verify_model

class Printer:
    progress = notice = staticmethod(print)

try:
    folder = find_and_verify_model("facebook/dinov2-small", None, Printer()).folder
    print("size", (folder / "model.safetensors").stat().st_size)
except ModelError as error:
    print("error", error)
"""
WEIGHTS_BYTES = 25_000_000


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        body = bytes(WEIGHTS_BYTES) if "safetensors" in self.path else json.dumps({}).encode()
        self.send_response(403 if self.server.broken and len(body) > 2 else 200)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", f'"{len(body)}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.broken = 0, False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_explains_failure_shows_progress_and_then_needs_no_network(hub, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}

    def run():
        command = [sys.executable, "-c", FETCH]
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    hub.broken = True
    failure = run()
    assert "error facebook/dinov2-small: the download from huggingface.co failed" in failure
    assert "--pretrained" in failure
    hub.broken = False
    success = run()
    assert "Downloading dinov2-small (88 MB, once) 25 88" in success
    assert "these are not the weights" in success
    hub.requests = 0
    assert f"size {WEIGHTS_BYTES}" in run()
    assert hub.requests == 0

    def models(*options):
        command = [sys.executable, "-m", "dvcapp", "models", *options]
        ran = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return [row.split()[0] for row in ran.stdout.splitlines() if str(tmp_path) in row]

    assert models("--fetch", "speech", "--remove", "fast") == ["dinov2-small", "whisper-tiny"]
    assert models("--remove", "facebook/dinov2-small") == ["whisper-tiny"]


def test_models_load_from_a_folder_and_a_gap_in_it_is_named(tmp_path):
    folder = tmp_path / "dinov2-small"
    folder.mkdir()
    (folder / "config.json").write_text('{"model_type": "dinov2"}')
    with pytest.raises(ModelError, match=r"dinov2-small: .*missing.*model\.safetensors"):
        find_and_verify_model("facebook/dinov2-small", tmp_path, NullReporter())
    (folder / "model.safetensors").write_bytes(b"cut short")
    found = find_and_verify_model("facebook/dinov2-small", tmp_path, NullReporter())
    assert found.folder == folder
    with pytest.raises(ModelError, match="cannot be loaded"):
        found.load_with_transformers("Dinov2Model", "cpu")
    with pytest.raises(ModelError, match="cannot be loaded"), found.open_weights("cpu"):
        pass
