"""Naming, downloading and showing `hf:` models, none of which loads one."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
from helpers import add_video, span
from huggingface_hub import constants
from PySide6.QtGui import QFontMetricsF

from dvcapp.core.annotation.records import Draft, LayerTrace, Run, Trace
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import RunStarted, RuntimeConfig
from dvcapp.core.models.hf_adapter import HfAdapterConfig
from dvcapp.core.progress import NullReporter
from dvcapp.core.traces.attention import TraceDetail
from dvcapp.core.traces.heatmaps import (
    ColourScale,
    alpha_explanation,
    alpha_matrix,
)
from dvcapp.core.traces.layers import axis_labels
from dvcapp.core.traces.trials import TracedDraft
from dvcapp.system import hub_models
from dvcapp.ui.widgets.heatmap import Heatmap
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.traces import trace_to_dict
from dvcapp.workflows.research.trials import check_comparable

REPOSITORY = "someone/small-vl"
COMMIT = "a" * 40
SHARDS = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
NEEDED_FILES = {
    "config.json": b"{}",
    "preprocessor_config.json": b"{ }",
    "tokenizer_config.json": b"{  }",
    "chat_template.jinja": b"template",
    "model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))}).encode(),
    SHARDS[0]: bytes(2_000_000),
    SHARDS[1]: bytes(1_000_000),
}
OTHER_FILES = dict.fromkeys(["modeling.py", "pytorch_model.bin", "onnx/config.json"], b"other")


class Hub(BaseHTTPRequestHandler):
    """Serves one repository, which is gated if the server has a `token`."""

    def do_HEAD(self):
        hub = self.server
        hub.requests.append(self.path)
        name = self.path.split("/", maxsplit=5)[-1]
        is_listing = self.path.startswith(f"/api/models/{REPOSITORY}/tree/")
        listing = [{"type": "file", "path": each, "size": 1, "oid": ""} for each in hub.files]
        body = json.dumps(listing).encode() if is_listing else hub.files.get(name, b"")
        if REPOSITORY not in self.path or self.headers.get("Authorization") != hub.token:
            body = b"{}"
            self.send_response(401)
        else:
            self.send_response(400 if name == hub.broken_file and self.command == "GET" else 200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for huggingface.co on this machine, with an empty download cache."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.files = [], NEEDED_FILES | OTHER_FILES
        server.token = server.broken_file = None
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setenv("HF_TOKEN", "mine")
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        assert huggingface_hub.HfApi().endpoint == url
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def select(name):
    return ModelSelection.from_names([name], RuntimeConfig())


def write_folder(folder):
    folder.mkdir(parents=True)
    for name, content in NEEDED_FILES.items():
        (folder / name).write_bytes(content[:1000])
    return folder


def run_of(model, drafts=()):
    provenance = json.loads(json.dumps(model.provenance))
    return Run("run", model.name, "CPU", provenance, finished=True, drafts=tuple(drafts))


def download():
    return hub_models.find_or_download(REPOSITORY, None, NullReporter())


@pytest.mark.parametrize(
    "typed",
    [REPOSITORY, f" {REPOSITORY}/ ", f"https://huggingface.co/{REPOSITORY}/tree/main?x=1"],
)
def test_a_repository_is_chosen_without_the_network_and_pointed_to_without_hf(typed, hub):
    assert select(f"hf:{typed}").captioner_text == f"hf:{REPOSITORY}"
    with pytest.raises(ModelError, match=f"write hf:{REPOSITORY}$"):
        select(typed)
    assert hub.requests == []


@pytest.mark.parametrize("typed", ["hf", "hf:", "hf:a b/c", "hf:../x", "hf:/no/such/folder"])
def test_what_names_no_model_is_refused_with_an_example(typed):
    with pytest.raises(ModelError, match="such as Qwen/"):
        select(typed)


def test_a_missing_checkpoint_is_not_taken_for_a_repository():
    with pytest.raises(ModelError) as raised:
        select("models/mine.safetensors")
    assert "write hf:" not in str(raised.value)


def test_a_folder_is_checked_named_by_its_last_part_and_identified_by_its_files(
    tmp_path, monkeypatch
):
    folder = write_folder(tmp_path / "models" / "mine")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))  # its name on Windows
    model = select("hf:models/mine")
    assert model == select("hf:~/models/mine")
    assert (model.name, model.captioner.location) == ("hf:mine", str(folder))
    with pytest.raises(ModelError, match="write hf:models/mine"):
        select("models/mine")
    (folder / SHARDS[0]).write_bytes(b"new weights")
    assert select("hf:models/mine").sha256 != model.sha256
    (folder / SHARDS[1]).unlink()
    with pytest.raises(ModelError, match=f"it has no {SHARDS[1]}"):
        select("hf:models/mine")


def test_a_download_takes_no_code_resumes_and_then_needs_no_network(hub):
    hub.broken_file = SHARDS[1]
    with pytest.raises(ModelError, match=r"download from huggingface\.co failed"):
        download()
    assert hub_models.find_downloaded(REPOSITORY) is None

    class Recorder(NullReporter):
        def progress(self, stage, done=0, total=0):
            reports.append((stage, done))

    reports = []
    hub.broken_file = None
    folder = hub_models.find_or_download(REPOSITORY, None, Recorder())
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == NEEDED_FILES
    assert reports[-1] == ("Downloading small-vl (1 MB, once)", 1)
    assert [done for _, done in reports] == sorted(done for _, done in reports)
    hub.requests.clear()
    assert download() == folder
    assert hub.requests == []


def test_the_users_token_is_sent_only_for_a_gated_model(hub, monkeypatch):
    hub.token = "Bearer another"  # whereas the other tests' hub refuses every token
    with pytest.raises(ModelError, match=r"HTTP 401.*hf auth login"):
        download()
    monkeypatch.setenv("HF_TOKEN", "another")
    assert hub_models.is_complete(download())


def test_a_repository_without_usable_weights_is_refused_before_any_download(hub):
    hub.files = {"config.json": b"{}", "model-q4.gguf": b""}
    with pytest.raises(ModelError, match="no weights for transformers"):
        download()
    assert not any("/resolve/" in path for path in hub.requests)


def test_a_run_gives_its_model_only_if_this_user_has_it(hub, tmp_path, monkeypatch):
    from_hub = select(f"hf:{REPOSITORY}")
    with pytest.raises(UserError, match="only when you choose it"):
        ModelSelection.from_run(run_of(from_hub), RuntimeConfig())
    assert hub.requests == []
    download()
    assert ModelSelection.from_run(run_of(from_hub), RuntimeConfig()) == from_hub

    from_folder = select(f"hf:{write_folder(tmp_path / 'mine')}")
    assert ModelSelection.from_run(run_of(from_folder), RuntimeConfig()) == from_folder
    monkeypatch.setenv("DVCAPP_DATA", str(tmp_path / "someone-else"))
    with pytest.raises(UserError, match="only when you choose it"):
        ModelSelection.from_run(run_of(from_folder), RuntimeConfig())


def test_pretrained_names_a_folder_to_use_instead_of_a_download(hub, tmp_path):
    with pytest.raises(ModelError, match="missing or incomplete there"):
        hub_models.find_or_download(REPOSITORY, tmp_path, NullReporter())
    folder = write_folder(tmp_path / "small-vl")
    assert hub_models.find_or_download(REPOSITORY, tmp_path, NullReporter()) == folder
    assert hub.requests == []


def test_measured_alpha_is_labelled_and_can_be_compared_with_a_built_in_model():
    model = select(f"hf:{REPOSITORY}")
    check_comparable([select("fast"), model])
    names = ["decoder.0.linear_attention", "decoder.1.attention"]
    layers = tuple(LayerTrace(name, (0.1, 0.2)) for name in names)
    draft = Draft(span(0, 1), "猫だ", 0.5, Trace(("猫", "だ"), (0.5, 0.5), layers))
    result = TracedDraft(run_of(model, [draft]), draft)
    matrix = alpha_matrix(draft)
    assert [word.text for word in matrix.words] == ["猫", "だ"]
    assert axis_labels(names) == ["0", "1"]
    record = trace_to_dict(result, TraceDetail(), attention=False)
    for text in (result.title, str(model.info), alpha_explanation([matrix]), record["alpha"]):
        assert "measured, no PAM" in text


@pytest.mark.parametrize(
    "change", [{"width": 10**9}, {"heads": 5}, {"layers": [-1]}, {"base": 3}, {"frames": "2"}]
)
def test_a_checkpoints_settings_are_not_taken_on_trust(change):
    fields = {"base": REPOSITORY, "layers": [1]}
    assert HfAdapterConfig.from_fields(fields).layers == (1,)
    with pytest.raises(ValueError, match="its "):
        HfAdapterConfig.from_fields(fields | change)


def test_thirty_measured_layers_fit_the_table_the_figure_and_the_heatmap(
    dvcapp, project, tmp_path, qapp
):
    model = select(f"hf:{REPOSITORY}")
    layers = tuple(LayerTrace(f"decoder.{n}.attention", (n / 40, -n / 40)) for n in range(30))
    draft = Draft(span(0, 1), "A dog", 0.5, Trace(("A", " dog"), (0.5, 0.5), layers))
    started = RunStarted("CPU", model.provenance)
    run_id = project.runs.start(add_video(project).id, "", model.name, started, suggests=False)
    project.runs.add_draft(run_id, draft)
    project.runs.end(run_id, "finished")

    _, table, _ = dvcapp("inspect", "-p", project.path, "--video", "v")
    heading, header, *rows = table.splitlines()
    assert "measured, no PAM" in heading
    assert header.split() == [*map(str, range(30)), "probability"]
    assert rows[1].split()[-2:] == ["-0.725", "0.500"]

    figure = tmp_path / "figure.svg"
    assert dvcapp("figure", "-p", project.path, "--video", "v", "--event", 0, "-o", figure)[0] == 0
    text = figure.read_text(encoding="utf-8")
    assert all(
        part in text for part in ("no PAM", "decoder.29.attention", ">0.36<")
    )  # which is the mean
    assert "layer 15" not in text

    heatmap = Heatmap(alpha_matrix(draft), ColourScale(-1, 1, "fixed scale"))
    metrics = QFontMetricsF(qapp.font())
    assert heatmap.row_labels[1:] == ["Probability"]  # which takes a line and a half
    assert heatmap.bounding_rect(metrics, 400).height() < 11.5 * metrics.height()
