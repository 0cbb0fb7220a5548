"""Getting pretrained models, from a stand-in for the hub on this machine."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import needs_posix
from huggingface_hub import constants, hf_hub_download

from dvcapp.core.dataset import VideoSource
from dvcapp.core.errors import ModelError
from dvcapp.core.jobs import ExtractJob, RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.engine.pretrained import find_and_verify_model
from dvcapp.runner.local import LocalRunner
from dvcapp.system import downloads, paths

WEIGHTS_BYTES = 25_000_000
DINOV2 = paths.pretrained_spec("facebook/dinov2-small")
NEWER_COMMIT = "b" * 40
OTHER_SHA256 = "c" * 64


class Hub(BaseHTTPRequestHandler):
    """Serves any model at any revision. Its files are zeros, under the hash that dvcapp expects."""

    def do_HEAD(self):
        hub = self.server
        repository, _, rest = self.path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        hub.requests.append((self.command, revision, name))
        body, etag = b"{}", "config"
        if name == "tokenizer.json":
            body, etag = bytes(12_000_000), "tokenizer"
        if name == "model.safetensors":
            body, etag = bytes(WEIGHTS_BYTES), paths.pretrained_spec(repository).weights_sha256
            if revision in ("main", NEWER_COMMIT) and hub.main_has_other_weights:
                etag = OTHER_SHA256
        if "Authorization" in self.headers:  # as if every token had expired
            self.send_response(401)
        elif hub.has_only_main and revision not in ("main", NEWER_COMMIT):
            self.send_response(404)
            self.send_header("X-Error-Code", "RevisionNotFound")
        else:
            self.send_response(403 if hub.broken and name == "model.safetensors" else 200)
        self.send_header("X-Repo-Commit", NEWER_COMMIT if revision == "main" else revision)
        self.send_header("ETag", f'"{etag}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        hub = self.server
        body = self.do_HEAD()
        with suppress(OSError):  # the client may have been killed
            if len(body) == WEIGHTS_BYTES and (hub.stalls or hub.drops_once):
                self.wfile.write(body[:-1000])
                if hub.drops_once:
                    hub.drops_once = False
                    return
                hub.resumed.wait()
                body = body[-1000:]
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The hub of this process and of its children, with an empty cache and an expired token."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.resumed, server.cache = [], threading.Event(), tmp_path / "hf/hub"
        server.broken = server.stalls = server.drops_once = False
        server.has_only_main = server.main_has_other_weights = False
        url = f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if name.startswith("HF_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_HOME", str(server.cache.parent))
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("HF_TOKEN", "expired")
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(server.cache))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.resumed.set()
        server.shutdown()


class Recorder:
    def __init__(self):
        self.reports, self.notices = [], []

    def progress(self, *report):
        self.reports.append(report)

    def notice(self, text):
        self.notices.append(text)


def partial_files(hub):
    return list(hub.cache.rglob("*.incomplete"))


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_for_partial_weights(hub):
    pattern = f"*/blobs/{DINOV2.weights_sha256}*.incomplete"
    wait_until(lambda: any(path.stat().st_size for path in hub.cache.glob(pattern)))


def start_fetching(hub):
    hub.stalls = True
    command = [sys.executable, "-m", "dvcapp", "models", "--fetch", DINOV2.name]
    # A shell's background jobs ignore Ctrl+C, and the command would inherit that from pytest.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    finally:
        signal.signal(signal.SIGINT, previous)
    wait_for_partial_weights(hub)
    return process


def download_as_the_last_release_did():
    for name in DINOV2.files:
        hf_hub_download(DINOV2.repository, name, token=False)


def test_a_download_explains_failure_shows_progress_and_then_needs_no_network(hub, dvcapp):
    hub.broken = True
    failure = "dinov2-small: the download from huggingface.co failed.*--pretrained"
    with pytest.raises(ModelError, match=failure):
        find_and_verify_model(DINOV2.repository, None, NullReporter())
    hub.broken = False
    recorder = Recorder()
    find_and_verify_model(DINOV2.repository, None, recorder)
    assert ("Downloading dinov2-small (88 MB, once)", 25, 88) in recorder.reports
    assert "these are not the weights" in recorder.notices[0]
    hub.requests.clear()
    folder = find_and_verify_model(DINOV2.repository, None, NullReporter()).folder
    assert (folder / "model.safetensors").stat().st_size == WEIGHTS_BYTES
    assert hub.requests == []

    def models(*options):
        status, out, _ = dvcapp("models", *options)
        assert status == 0
        return [row.split()[0] for row in out.splitlines() if str(hub.cache) in row]

    assert models("--fetch", "speech", "--remove", "fast") == ["dinov2-small", "whisper-tiny"]
    assert models("--remove", "facebook/dinov2-small") == ["whisper-tiny"]
    assert not list(hub.cache.glob("*dinov2*"))


def test_every_model_is_pinned_to_a_commit():
    for spec in paths.public_models().values():
        assert len(bytes.fromhex(spec.revision)) == 20


def test_a_model_comes_at_its_revision_despite_an_expired_token(hub):
    hub.main_has_other_weights = True
    download_as_the_last_release_did()
    assert downloads.find_downloaded(DINOV2) is None
    hub.requests.clear()
    folder = downloads.download(DINOV2, NullReporter())
    assert {revision for _, revision, _ in hub.requests} == {DINOV2.revision}
    assert folder.name == DINOV2.revision
    assert downloads.find_downloaded(DINOV2) == folder


@pytest.mark.parametrize("symlinks", [True, False])
def test_the_same_weights_from_another_revision_are_not_downloaded_again(
    hub, monkeypatch, symlinks
):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_SYMLINKS", not symlinks)
    download_as_the_last_release_did()
    folder = downloads.find_downloaded(replace(DINOV2, weights_bytes=WEIGHTS_BYTES))
    assert folder.name == NEWER_COMMIT
    assert (folder / "model.safetensors").is_symlink() == symlinks


def test_a_mirror_without_the_revision_will_do_only_if_it_has_the_same_weights(hub):
    hub.has_only_main = hub.main_has_other_weights = True
    with pytest.raises(ModelError, match=r"the download from .* failed"):
        downloads.download(DINOV2, NullReporter())
    hub.main_has_other_weights = False
    assert downloads.download(DINOV2, NullReporter()) == downloads.find_downloaded(DINOV2)


def test_progress_does_not_run_backwards_between_files_or_after_a_broken_connection(hub):
    hub.drops_once = True
    recorder = Recorder()
    downloads.download(paths.pretrained_spec("openai/whisper-tiny"), recorder)
    assert [request[::2] for request in hub.requests].count(("GET", "model.safetensors")) == 2
    counts = [done for _, done, _ in recorder.reports]
    assert counts == sorted(counts)
    assert (counts[0], counts[-1]) == (0, 25)


@needs_posix
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_download_leaves_nothing(hub, signal_number):
    with start_fetching(hub) as process:
        process.send_signal(signal_number)
    assert process.returncode != 0
    assert partial_files(hub) == []


def test_a_killed_download_is_cleared_away_and_a_running_one_is_not(hub, dvcapp):
    with start_fetching(hub) as process:
        dvcapp("models")
        files_while_running = partial_files(hub)
        process.kill()
    assert len(files_while_running) == 1
    assert partial_files(hub) == files_while_running
    dvcapp("models")
    assert partial_files(hub) == []


def test_closing_the_model_process_in_a_download_leaves_nothing(hub, clip, tmp_path):
    hub.stalls = True
    videos = (VideoSource("clip", clip, 12_000_000),)
    with LocalRunner() as runner:
        runner.submit(ExtractJob(clip, tmp_path / "f.h5", RuntimeConfig(), videos, ("dinov2",)))
        wait_for_partial_weights(hub)
    assert partial_files(hub) == []


@pytest.mark.long
def test_a_model_process_that_loses_its_parent_in_a_download_leaves_nothing(hub, clip, tmp_path):
    hub.stalls = True
    arguments = "features", clip, "--kinds", "dinov2", "-o", tmp_path / "f.h5"
    with subprocess.Popen([sys.executable, "-m", "dvcapp", *arguments]) as process:
        wait_for_partial_weights(hub)
        process.kill()
    wait_until(lambda: not partial_files(hub))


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
