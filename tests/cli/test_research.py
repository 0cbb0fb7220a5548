"""Trials, plots and recipes from the command line, and reading a project from Python."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import add_run, add_video, draft, record

from dvcapp import api
from dvcapp.core.annotation import edits
from dvcapp.core.features import strided_spans
from dvcapp.core.traces.attention import (
    DETAIL_BUDGET_BYTES,
    AttentionMap,
    TraceDetail,
    pack_detail,
    unpack_detail,
)
from dvcapp.formats.figure_spec import FigureSpec


@pytest.fixture
def reviewed(project):
    """Six drafts, of which each longer one has a higher α and had one more word replaced."""
    video = add_video(project)
    words = ["A", "b", "c", "d", "e", "f", "g", "h"]
    add_run(project, video, [draft(n, n + 1, " ".join(words[: n + 2])) for n in range(6)])
    for n, event in enumerate(project.load_events(video.id, "me")):
        text = " ".join([*words[:2], *["$x$"] * n])
        record(project, "me", video.id, "Edit", [edits.reword(event, text)])
    return project


def test_alpha_against_the_size_of_the_edit(reviewed, dvcapp, tmp_path):
    assert (
        dvcapp("figure", "-p", reviewed.path, "--plot", "edits", "-o", tmp_path / "e.svg")[0] == 0
    )
    arrays = np.load(tmp_path / "e.npz")
    assert arrays["y"].tolist() == [2.5, 0, 1, 2, 3, 4, 5]
    assert (arrays["low"][0], arrays["count"][0]) == (pytest.approx(0.536, abs=1e-3), 6)
    assert "r = 1.00" in (tmp_path / "e.svg").read_text()
    reviewed.history.undo("me")
    assert "numbers differ" in dvcapp("figure", tmp_path / "e.recipe.json")[2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--video", "v", "-o", "f.gif"], "cannot be saved as this type of file"),
        (["--video", "v", "-o", "f.pdf", "--event", 9], "no draft 9"),
        (["--video", "v", "-o", "f.pdf", "--word", 0], "no attention for word 0"),
        (["--video", "v", "-o", "f.pdf", "--text", "A dog."], "--model"),
        (
            ["--video", "v", "-o", "f.pdf", "--model", "fast", "--mute", "sound"],
            "has no sound input",
        ),
        (["--video", "v", "-o", "f.pdf", "--model", "fast", "--off", "3"], "decoder.24.visual"),
        (["--video", "v", "-o", "f.pdf", "--model", "fast", "--text", " "], "has no words"),
        (["--video", "v", "-o", "f.pdf", "--model", "fast"], "file is missing"),
        (["--video", "v", "-o", "mine.pdf"], "mine.csv: it exists"),
        (["--plot", "margins", "-o", "f.pdf"], "QM or KM"),
        (["--plot", "edits", "-o", "f.pdf", "--model", "other"], "there are none"),
        (["mine.csv"], "not valid JSON"),
    ],
)
def test_what_cannot_be_drawn_says_why(reviewed, dvcapp, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("Someone's own table.")
    code, _, err = dvcapp("figure", "-p", reviewed.path, *options)
    assert code == 1
    assert cause in err
    assert not list(tmp_path.glob("*.pdf"))


@pytest.mark.usefixtures("in_process")
def test_forcing_and_muting_from_the_command_line(toy_models, toy_video, dvcapp, project, tmp_path):
    labels = {
        "boxes": {
            "timestamps": [[0, 7.68], [7.68, 15.36]],
            "sentences": ["A blue box clicks.", "A red box hums."],
        }
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    dvcapp("import", tmp_path / "labels.json", "-p", project.path)
    dvcapp("relink", tmp_path, "-p", project.path)
    model = "-p", project.path, "--model", toy_models[0], "--json"
    found = json.loads(dvcapp("compare", *model, "--mute", "sound")[1])
    assert found["models"] == ["boxes", "boxes, sound muted"]
    assert found["segments"][0]["scores"][0] == pytest.approx(1000)
    assert found["segments"][-1]["scores"][1] < 1000
    [forced] = json.loads(
        dvcapp("inspect", *model, "--video", "boxes", "--event", 1, "--text", "A blue box hums.")[1]
    )
    assert (forced["caption"], forced["forced"]) == ("A blue box hums.", True)
    assert forced["runners_up"][1][0][0] == "red"
    out = dvcapp(
        "export", "-p", project.path, "-f", "jsonl", "-o", "-", "--drafts", "--model", "boxes"
    )[1]
    assert [json.loads(line)["caption"] for line in out.splitlines()] == labels["boxes"][
        "sentences"
    ]
    dvcapp("merge", project.path, "-p", tmp_path / "other.dvcproj")
    assert all(each["attention"] for each in api.traces(tmp_path / "other.dvcproj", every_run=True))
    assert api.traces(project.path) == []  # A trial's captions are not drafts to review.


def test_the_api_gives_plain_data_and_needs_neither_qt_nor_torch(reviewed):
    event = api.events(reviewed.path, "v")[0]
    trace = api.traces(str(reviewed.path))[0]
    assert (event["caption"], event["status"], event["annotator"]) == ("A b", "accepted", "me")
    assert trace["layers"][1]["alpha"].tolist() == [0.5, 0.51]
    with pytest.raises(api.UserError, match="no video"):
        api.traces(reviewed.path, "w")
    script = "import sys, dvcapp.api; sys.exit('torch' in sys.modules or 'PySide6' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("rows", "full_resolution", "note", "error"),
    [
        (20, False, "", 5e-4),
        (90, False, "", 4e-3),
        (900, True, "", 4e-3),
        (2000, False, "heads averaged, every 2 rows joined", None),
    ],
)
def test_attention_is_coarsened_only_as_far_as_it_must_be(rows, full_resolution, note, error):
    weights = np.random.default_rng(0).dirichlet(np.ones(rows), (30, 12)).astype(np.float32)
    packed = pack_detail(
        TraceDetail((AttentionMap("a", "audio", strided_spans(rows, 1000), weights),)),
        full_resolution=full_resolution,
    )
    detail = unpack_detail(packed)
    [attention] = detail.attention_maps
    assert detail.compression_note == note
    if not full_resolution:
        assert len(packed) <= DETAIL_BUDGET_BYTES
    assert attention.spans_us[-1, 1] == 1000 * rows
    assert attention.weights.sum(axis=2) == pytest.approx(1, abs=0.01)
    if error:
        largest_errors = abs(attention.weights - weights).max(axis=2)
        assert (largest_errors <= 1.2 * error * weights.max(axis=2)).all()


@pytest.mark.parametrize("plot", ["layers", "edits"])
def test_a_plot_shows_the_chosen_layer(reviewed, dvcapp, tmp_path, plot):
    def alphas(*options):
        arguments = "-p", reviewed.path, "--plot", plot, "-o", tmp_path / "f.svg"
        assert dvcapp("figure", *arguments, *options)[0] == 0
        return np.load(tmp_path / "f.npz")["x" if plot == "edits" else "y"].astype(float)

    lower, upper = alphas("--layer", "lower"), alphas("--layer", "upper")
    assert upper - lower == pytest.approx(0.3)
    assert alphas().mean() == pytest.approx(lower.mean() + 0.15)
    status, _, error = dvcapp("figure", tmp_path / "f.recipe.json", "--layer", "middle")
    assert (status, "Choose among: lower, upper" in error) == (1, True)
    assert "--head is ignored" in dvcapp("figure", tmp_path / "f.recipe.json", "--head", 0)[2]


@pytest.mark.parametrize("suffix", [".svg", ".pdf"])
def test_control_characters_do_not_break_a_figure(project, dvcapp, tmp_path, suffix):
    caption = draft(0, 4, "A\x1b[31m dog\x00 \x08runs\uffff")
    add_run(project, add_video(project), [caption])
    spec = FigureSpec(project.path, tmp_path / f"f{suffix}", video="v", drafts=(caption.id,))
    spec.path.write_text(spec.to_json())
    status, _, messages = dvcapp("figure", spec.path)
    assert (status, "\x1b" in messages) == (0, False)
    if suffix == ".svg":
        assert "dog\ufffd" in "".join(ElementTree.parse(spec.output).getroot().itertext())


def test_evaluate_scores_every_model_that_is_named(project, dvcapp, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # without Java, the slow metrics are left out
    for name, end in (("right", 4), ("wrong", 1)):
        (tmp_path / f"{name}.csv").write_text(f"video_id,start,end,caption\nv,0,{end},A dog runs.")
        options = "-p", project.path, "--drafts", "--annotator", name
        dvcapp("import", tmp_path / f"{name}.csv", *options)
    options = "-r", tmp_path / "right.csv", "--model", "right", "--model", "wrong"
    reports = json.loads(dvcapp("evaluate", project.path, *options, "--json")[1])
    recalls = [(report["model"], report["scores"]["Recall"]) for report in reports]
    assert recalls == [("right", 1), ("wrong", 0)]
    assert json.loads(dvcapp("evaluate", project.path, *options[:4], "--json")[1]) == reports[0]
    table = dvcapp("evaluate", project.path, *options)[1]
    rows = [line.split() for line in table.splitlines()]
    assert ["Score", "right", "wrong"] in rows
    assert ["Recall", "100.00", "0.00"] in rows
    monkeypatch.chdir(tmp_path)
    of_files = dvcapp("evaluate", "right.csv", "wrong.csv", "-r", "right.csv")[1].splitlines()
    assert of_files[1].split() == ["Score", "right.csv", "wrong.csv"]
    assert [line.split() for line in of_files[2:]] == rows[2:]
    assert dvcapp("evaluate", tmp_path / "right.csv", *options)[0] == 2
