"""Fixtures shared by all tests. Nothing touches the user's own settings, cache or display."""

import gc
import os
import socketserver
import tempfile
import threading
from pathlib import Path

import awkward_media
import hypothesis
import pytest
import toys
from captioner_plugins import analyze_with, installed_plugins  # noqa: F401
from filelock import FileLock
from helpers import write_video
from simulated_gpu import gpu, gpu_process  # noqa: F401

from dvcapp.__main__ import main
from dvcapp.runner.local import LocalRunner
from dvcapp.store import database
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled

os.environ["QT_QPA_PLATFORM"] = os.environ.get("DVCAPP_TEST_PLATFORM", "offscreen")
if os.name == "nt":  # there, the offscreen platform finds no fonts by itself
    os.environ.setdefault("QT_QPA_FONTDIR", str(Path(os.environ["WINDIR"], "Fonts")))
os.environ["HF_DATASETS_OFFLINE"] = "1"
os.environ.pop("DVCAPP_PRETRAINED", None)
# The same examples each time. For a longer search: --hypothesis-profile=thorough
hypothesis.settings.register_profile("thorough", max_examples=2000, deadline=None, database=None)
hypothesis.settings.register_profile(
    "seeded",
    max_examples=50,
    derandomize=True,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Import the test files, and with them torch and transformers, without scanning for garbage."""
    with gc_disabled():
        result = yield
        freeze_heap()
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item, nextitem):
    result = yield
    if nextitem is None or nextitem.path != item.path:
        freeze_heap()
    return result


def freeze_heap():
    """Free the garbage, and hide the rest from later collections, which would take a second."""
    gc.collect()
    gc.freeze()


def pytest_collection_modifyitems(items):
    """Start the slow files first, so that no process is left alone with one at the end."""
    slow = {item.path for item in items if item.get_closest_marker("model")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    os.environ["DVCAPP_CACHE"] = str(folder)
    return folder


@pytest.fixture(scope="session")
def data_folders(tmp_path_factory):
    """The parent of each test's `user_data`. `mktemp` would list all earlier folders each time."""
    return tmp_path_factory.mktemp("data")


@pytest.fixture(autouse=True)
def user_data(data_folders, monkeypatch):
    monkeypatch.setenv("DVCAPP_DATA", tempfile.mkdtemp(dir=data_folders))


@pytest.fixture(autouse=True)
def unsynced_commits(monkeypatch):
    """Do not wait for the disk at each commit of this process, which only a power cut would show.

    Child processes, including those that tests kill, commit as they do for users.
    """
    monkeypatch.setattr(database, "_PRAGMAS", (*database._PRAGMAS, "synchronous = OFF"))


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """Return a folder that all of xdist's processes share. The first to ask for it fills it."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def get(name, fill):
        folder, stamp = root / name, root / f"{name}.filled"
        with FileLock(root / f"{name}.lock"):
            if not stamp.exists():
                folder.mkdir(exist_ok=True)
                fill(folder)
                stamp.touch()
        return folder

    return get


@pytest.fixture(scope="session")
def datasets():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("DVCAPP_DATASETS", default))
    if not folder.is_dir():
        reason = "the evaluation datasets are not here; name their folder in DVCAPP_DATASETS"
        if os.environ.get("DVCAPP_REQUIRE_DATA") == "1":
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


@pytest.fixture(scope="session")
def awkward(shared_folder):
    return shared_folder("awkward", awkward_media.generate)


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    return toys.write_dataset(tmp_path_factory.mktemp("toys"))


@pytest.fixture(scope="session")
def toy_models(toy_data, shared_folder):
    """A BMT that has learnt the toy dataset, and a proposer on its encoder."""
    from dvcapp.engine.papers.training.train import train

    def paths_in(folder):
        return folder / "boxes.safetensors", folder / "spans.safetensors"

    def train_both(folder):
        captioner, proposer = paths_in(folder)
        train(toys.job(toy_data, captioner, "bmt", epochs=8, post_attention="qm"), toys.Notices())
        train(toys.job(toy_data, proposer, "bmt-proposer", encoder=captioner), toys.Notices())

    return paths_in(shared_folder("models", train_both))


@pytest.fixture
def toy_video(tmp_path):
    """A video with features beside it: a blue box clicks, a red one hums, a green one clicks."""
    toys.write_features(tmp_path, "boxes", [(2, 1), (0, 0), (1, 1)], seed=99)
    return write_video(tmp_path / "boxes.mp4", [(0, 0, 200), (200, 0, 0), (0, 200, 0)], 192)


@pytest.fixture
def clip(tmp_path):
    """A silent video of three one-colour shots, 4 s each."""
    return write_video(tmp_path / "clip.mp4", [(200, 30, 30), (30, 200, 30), (30, 30, 200)], 100)


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path / "work.dvcproj", create=True) as opened:
        yield opened


@pytest.fixture
def dvcapp(capfd, cache):
    """Run the command line, and return its exit status, output and messages."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        assert "Traceback" not in err
        assert "something unexpected" not in err, (cache / "dvcapp.log").read_text()[-3000:]
        return ending.value.code or 0, out, err

    return run


@pytest.fixture
def in_process(monkeypatch):
    """Run each command's jobs in this process, with a new worker as a new process would have."""
    from dvcapp.engine.worker import Worker

    def replies(runner, job):
        sent = []
        worker = vars(runner).setdefault("worker", Worker())
        outcome = worker.run(job, sent.append, lambda: False)
        return [*sent, outcome]

    monkeypatch.setattr(LocalRunner, "start", lambda runner: None)
    monkeypatch.setattr(LocalRunner, "replies", replies)


@pytest.fixture
def blank_curves(monkeypatch):
    """Leave the learning curves' picture empty, since it takes longer than a toy model's epoch."""
    from matplotlib.figure import Figure

    monkeypatch.setattr("dvcapp.figures.curves._draw_panels", lambda *_: Figure(figsize=(1, 1)))


@pytest.fixture
def listener():
    """A server on this machine, at `url`, which keeps in `calls` whoever connects to it."""

    class Noting(socketserver.BaseRequestHandler):
        def handle(self):
            self.server.calls.append(self.client_address)

    with socketserver.TCPServer(("127.0.0.1", 0), Noting) as server:
        server.calls, server.url = [], f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
