"""Sweeps on the toy dataset, and every command on the page of the papers' tables and figures."""

import csv
import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path
from statistics import fmean, stdev
from unittest.mock import Mock

import pytest
import toys
from helpers import write_video

from dvcapp.core.errors import UserError
from dvcapp.core.markup import latex_table, markdown_table
from dvcapp.engine.papers.training.train import train
from dvcapp.formats.models.sweep_file import read_sweep_file
from dvcapp.workflows.research import evaluation_inputs

DOCS = Path(__file__).parents[2] / "docs"
SWEEP = """
seeds = [0, 1]

[data]
train = "train.json"
validation = "val.json"
test = "test.json"
features = "features"

[settings]
recipe = "vtransformer"
{settings}

[[variants]]
name = "=KM | 100%"
post_attention = "km"
learning_rate = [1e-7, 0.01]
"""


def write_labels(path, toy_data, numbers):
    labels = json.loads((toy_data / "labels.json").read_text())
    chosen = {f"v_{number}": labels[f"v_{number}"] for number in numbers}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(chosen))
    return chosen


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def sweep_file(toy_data, tmp_path):
    shutil.copytree(toy_data, tmp_path / "features")
    for name, numbers in (("train", range(20)), ("val", range(20, 25)), ("test", range(25, 30))):
        write_labels(tmp_path / f"{name}.json", toy_data, numbers)
    settings = toys.SETTINGS["vtransformer"] | {"epochs": 4}
    lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
    path = tmp_path / "sweep.toml"
    path.write_text(SWEEP.format(settings="\n".join(lines)))
    return path


@pytest.mark.usefixtures("in_process", "blank_curves")
def test_a_sweep_chooses_on_val_and_resumes(sweep_file, dvcapp, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # without Java, the slow metric is left out
    read_references = Mock(wraps=evaluation_inputs.read_references)
    monkeypatch.setattr(evaluation_inputs, "read_references", read_references)
    out = tmp_path / "out"
    status, table, _ = dvcapp("sweep", sweep_file, "-o", out)
    assert status == 0
    assert read_references.call_count == 1  # for four runs
    assert not list(out.rglob("test*"))
    untrained, trained = read_csv(out / "val.csv")
    assert (trained["variant"], trained["learning_rate"]) == ("'=KM | 100%", "0.01")
    assert float(trained["CIDEr-D mean"]) > float(untrained["CIDEr-D mean"]) + 20
    assert (trained["seeds"], trained["METEOR mean"]) == ("2", "")
    assert len(read_csv(out / "val-learning_rate.csv")) == 2 + 4  # the means and the runs
    curves = read_csv(next(out.glob("runs/*/*.curves.csv")))
    assert all(0 < float(row["modulation_loss"]) < float(row["validation_loss"]) for row in curves)
    assert all(-1 <= float(row["alpha decoder.1.visual"]) <= 1 for row in curves)

    checkpoints = {path: path.stat().st_mtime_ns for path in out.rglob("*.safetensors")}
    status, again, messages = dvcapp("sweep", sweep_file, "-o", out, "--test", "best")
    assert (status, len(checkpoints)) == (0, 4)
    assert again.startswith(table)
    assert "on val" not in messages
    assert checkpoints == {path: path.stat().st_mtime_ns for path in out.rglob("*.safetensors")}

    # The table holds what `evaluate` gives for the saved predictions.
    [tested] = read_csv(out / "test.csv")
    predictions = [path for path in out.glob("runs/*/test-*.json") if "scores" not in path.name]
    options = "-r", tmp_path / "test.json", "--protocol", "paragraph", "--json"
    reports = json.loads(dvcapp("evaluate", *predictions, *options)[1])
    scores = [100 * report["scores"]["CIDEr"] for report in reports]
    assert tested["learning_rate"] == "0.01"
    assert float(tested["CIDEr-D mean"]) == pytest.approx(fmean(scores))
    assert float(tested["CIDEr-D sd"]) == pytest.approx(stdev(scores))
    assert f"{fmean(scores):.1f} ± {stdev(scores):.1f}" in (out / "test.md").read_text("utf-8")


def test_a_test_video_that_is_trained_on_is_refused(sweep_file, toy_data, dvcapp, tmp_path):
    write_labels(tmp_path / "val.json", toy_data, [0, 21])
    status, _, messages = dvcapp("sweep", sweep_file, "-o", tmp_path / "out")
    assert status == 1
    assert '"v_0" is a training video too' in messages
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('post_attention = "km"', "gama = 1", "did you mean gamma"),
        ('post_attention = "km"', "gamma = [1, -1]", "gamma must be a number from 0"),
        ('post_attention = "km"', "gamma = []", "gamma is an empty list"),
        ('post_attention = "km"', "seed = 3", "the seeds belong at the top"),
        ('post_attention = "km"', 'proposals = "learned"', "need the recipe bmt"),
        ('post_attention = "km"', "only_available = true", "needs a list of the videos"),
        ('post_attention = "km"', f"gamma = {list(range(3000))}", "over 10,000 runs"),
        ('"vtransformer"', '"lstm"', "recipe must be one of"),
        ('"test.json"', '"gone.json"', "gone.json, which does not exist"),
        ('validation = "val.json"', "", "both train and validation"),
        ("seeds = [0, 1]", 'seeds = "0, 1"', "seeds must be a list"),
        ("seeds = [0, 1]", "sedes = [0, 1]", "and not sedes"),
        ('name = "=KM | 100%"', "", "needs a name"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_before_anything_is_trained(sweep_file, old, new, cause):
    sweep_file.write_text(sweep_file.read_text().replace(old, new))
    with pytest.raises(UserError, match=cause):
        read_sweep_file(sweep_file)


def test_the_manuals_sweep_has_the_runs_that_it_says(tmp_path):
    [example] = re.findall(r"```toml\n(.*?)```", (DOCS / "sweeps.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "msrvtt").mkdir()
    (tmp_path / "km.toml").write_text(example)
    sweep = read_sweep_file(tmp_path / "km.toml")
    assert len(sweep.settings) * len(sweep.seeds) == 21
    assert sweep.settings[-1].title == "KM, gamma 1, margins 0.55"


def test_names_stay_text_in_tables():
    row = [r"[a_b] & 5% \input{x} | y"]
    assert r"{[}a\_b] \& 5\% \textbackslash{}input\{x\} \textbar{} y \\" in latex_table(
        ["h"], [row]
    )
    assert markdown_table(["h"], [row]).endswith(r"| \[a\_b\] \& 5% \\input{x} \| y |")


def test_statistics_are_those_of_the_pam_papers_table(datasets, dvcapp):
    path = datasets / "annotations" / "youcook2" / "yc2_annotations_trainval.json"
    train_split = next(
        split
        for split in json.loads(dvcapp("statistics", path, "--json")[1])
        if split["split"].startswith("train")
    )
    assert train_split["videos"] == 1333
    assert train_split["events_per_video"] == pytest.approx(7.7, abs=0.06)


def shrink_sweep(path):
    """Return a sweep with toy networks, one seed and at most two values on each axis."""
    sweep = tomllib.loads(path.read_text("utf-8"))
    shared = sweep.pop("settings", {})
    variants = []
    for variant in sweep["variants"]:
        if "predictions" in variant:
            variants.append(variant)
            continue
        variant = shared | variant
        recipes = variant["recipe"] if isinstance(variant["recipe"], list) else [variant["recipe"]]
        first, *others = (toys.SETTINGS[recipe] for recipe in recipes)
        small = {name: first[name] for name in first if all(name in each for each in others)}
        axes = {name: value[:2] for name, value in variant.items() if isinstance(value, list)}
        variants.append(small | {"epochs": 3} | variant | axes)
    proposer = toys.SETTINGS["bmt-proposer"]
    return sweep | {"seeds": [0], "variants": variants, "proposer": proposer}


def write_paper_data(folder, toy_data):
    """Lay the toy dataset out as the page's commands expect ActivityNet."""
    shutil.copytree(toy_data, folder / "features")
    labels = folder / "activitynet"
    write_labels(labels / "train.json", toy_data, range(18))
    for annotator in (1, 2):
        write_labels(labels / f"ae_val_{annotator}.json", toy_data, range(18, 24))
        write_labels(labels / f"ae_test_{annotator}.json", toy_data, range(24, 30))
        videos = write_labels(labels / f"val_{annotator}.json", toy_data, range(18, 30))
        events = [
            {"video_id": name, "start": start, "end": end, "caption": sentence}
            | {"category": f"Category {number % 3}", "video_duration": video["duration"]}
            for number, (name, video) in enumerate(videos.items())
            for (start, end), sentence in zip(video["timestamps"], video["sentences"], strict=True)
        ]
        lines = "\n".join(map(json.dumps, events))
        (labels / f"val_{annotator}_categories.jsonl").write_text(lines)
    (labels / "available.txt").write_text("\n".join(f"v_{number}" for number in range(18, 28)))
    for method in ("wang", "zhou"):
        write_labels(folder / "predictions" / f"{method}.json", toy_data, range(18, 26))

    shutil.copytree(toy_data, folder / "videos")
    for number in range(24, 30):
        colours = [(200, 0, 0), (0, 200, 0), (0, 0, 200)]
        write_video(folder / "videos" / f"v_{number}.mp4", colours, 192)
    for name, recipe, changes in (
        ("mart", "mart", {}),
        ("mart-km", "mart", {"post_attention": "km"}),
        ("audio", "bmt", {"visual": "none"}),
        ("visual", "bmt", {"audio": "none"}),
        ("bmt", "bmt", {}),
    ):
        job = toys.job(toy_data, folder / f"{name}.safetensors", recipe, epochs=6, **changes)
        train(job, toys.Notices())
    for path in (DOCS / "examples" / "sweeps").glob("*.toml"):
        (folder / path.name).write_text(json.dumps(shrink_sweep(path)))


@pytest.mark.long
def test_every_table_and_figure_of_the_papers_has_a_command(
    toy_data, dvcapp, tmp_path, monkeypatch
):
    write_paper_data(tmp_path, toy_data)
    monkeypatch.chdir(tmp_path)
    page = (DOCS / "reproducing.md").read_text("utf-8")
    rows = [line for line in page.splitlines() if line.startswith(("dvcapp ", "| Table", "| Fig"))]
    assert len(rows) == 3 + 10 + 5
    folder_by_table = {}
    for row in rows:
        command = re.search(r"(?:^|`)dvcapp ([^`]+)", row)
        if command is None:
            output = folder_by_table[re.search(r"command of (table \w+)", row)[1].lower()]
        else:
            arguments = shlex.split(command[1].replace("--video ID", "--video v_24"))
            with monkeypatch.context() as patch:
                if "pam-" in row:
                    patch.setenv("PATH", "")  # starting Java for each run would take minutes
                status, _, messages = dvcapp(*arguments)
            assert status == 0, (row, messages)
            if "-o" not in arguments:
                continue
            output = Path(arguments[arguments.index("-o") + 1])
            if arguments[0] == "sweep":
                folder_by_table[row.split("|")[1].strip().lower()] = output
        files = [output / name for name in re.findall(r"`([\w-]+\.(?:md|pdf))`", row)]
        for path in files or [output]:
            assert path.stat().st_size > 0, row

    strip = read_csv(tmp_path / "figure-7.csv")
    assert [row["title"] for row in strip[3:]] == 3 * ["mart"] + 3 * ["mart-km"]
    assert strip[0]["title"].startswith("Reference")
