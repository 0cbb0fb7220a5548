"""Scores against those of the official evaluators, and the warnings that come with them."""

import json
from unittest.mock import Mock

import pytest
from helpers import add_run, add_video, draft, record

from dvcapp.core.annotation import edits
from dvcapp.scoring import java

PARAGRAPHS = [f"activitynet/anet_entities_test_{n}_para.json" for n in (1, 2)]


@pytest.fixture
def official(datasets):
    return json.loads((datasets.parent / "reference" / "eval_numbers.json").read_text())


@pytest.fixture
def evaluate(dvcapp):
    def run(*arguments):
        code, out, err = dvcapp("evaluate", *arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def no_java(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def two_annotators(datasets, tmp_path):
    """300 videos as one person captioned them, to be scored against another's captions."""
    first = json.loads((datasets / "annotations/activitynet/val_1.json").read_text())
    second = json.loads((datasets / "annotations/activitynet/val_2.json").read_text())
    for name, labels in (("references", first), ("predictions", second)):
        chosen = {key: labels[key] for key in sorted(first)[:300] if key in labels}
        (tmp_path / name).write_text(json.dumps(chosen))
    return tmp_path / "predictions", "-r", tmp_path / "references"


def close_to(expected):
    return pytest.approx(expected, abs=1e-5)


def test_dense_scores_of_imperfect_segments(evaluate, two_annotators, official):
    """Nothing is written beside the scorer's own files, so a read-only install will do."""
    folders = [path for path in java._PYCOCOEVALCAP_DIR.rglob("") if path.name != "__pycache__"]
    before = [folder.stat().st_mtime_ns for folder in folders]
    result = evaluate(*two_annotators)
    expected = official["b"]
    assert (result["protocol"], result["videos"], result["missing"]) == ("dense", 300, [])
    for metric in result["scores"].keys() - {"F1"}:
        by_tiou = [result["by_tiou"][str(t)][metric] for t in expected["tious"]]
        assert by_tiou == close_to(expected[metric])
        assert result["scores"][metric] == close_to(sum(expected[metric]) / 4)
    assert len(result["scores"]) == 10
    assert before == [folder.stat().st_mtime_ns for folder in folders]


def test_soda(evaluate, two_annotators, official):
    result = evaluate(*two_annotators, "--protocol", "soda")
    expected = official["b"]["SODA_c"]
    scores = [result["scores"][name] for name in ("Precision", "Recall", "SODA_c")]
    assert scores == close_to([expected[name] for name in ("precision", "recall", "f")])
    assert result["videos"] == 297


@pytest.mark.long
@pytest.mark.parametrize("name", ["val_1", "val_2", "val_1_no_missings", "val_2_no_missings"])
def test_the_table_that_bmt_published(evaluate, datasets, official, name):
    folder = datasets / "annotations"
    predictions = folder / f"predictions/captioning_results_{name[:5]}_e26.json"
    options = "--tiou", 0.5, "--max-proposals", 100
    scores = evaluate(predictions, "-r", folder / f"activitynet/{name}.json", *options)["scores"]
    assert {metric: scores[metric] for metric in official["a"][name]} == close_to(
        official["a"][name]
    )


@pytest.mark.long
@pytest.mark.parametrize("videos", ["all", "predicted"])
@pytest.mark.parametrize("order", ["by_start", "file_order"])
def test_paragraphs(evaluate, datasets, official, videos, order):
    folder = datasets / "annotations"
    options = ["--protocol=paragraph", *(f"--references={folder / name}" for name in PARAGRAPHS)]
    if videos == "predicted":
        options.append("--only-predicted")
    if order == "file_order":
        options.append("--file-order")
    predictions = folder / "predictions/captioning_results_val_1_e26.json"
    scores = evaluate(predictions, *options)["scores"]
    expected = official["c"][f"{videos}_{order}"]
    assert scores == close_to({name.replace("re", "R@"): score for name, score in expected.items()})


def test_without_java_only_the_spans_are_scored(
    evaluate, two_annotators, official, dvcapp, no_java
):
    result = evaluate(*two_annotators)
    assert result["scores"].keys() == {"Precision", "Recall", "F1"}
    assert result["scores"]["Recall"] == close_to(sum(official["b"]["Recall"]) / 4)
    assert "CIDEr" in result["missing"]
    assert "Install Java" in result["warnings"][-1]
    code, _, err = dvcapp("evaluate", *two_annotators, "--protocol", "soda")
    assert code == 1
    assert "Java is missing" in err


def test_paragraphs_and_clips_by_hand(evaluate, tmp_path, no_java, dvcapp):
    predicted = {"a": "A dog runs far. A dog runs far.", "b": "Two cats sleep here."}
    (tmp_path / "predicted").write_text(json.dumps(predicted))
    references = {name: {"captions": [text], "category": name} for name, text in predicted.items()}
    (tmp_path / "references").write_text(
        json.dumps(references | {"c": {"captions": ["It is gone."]}})
    )
    (tmp_path / "ids.txt").write_text("a\nb\n")
    arguments = (
        tmp_path / "predicted",
        "-r",
        tmp_path / "references",
        "--available",
        tmp_path / "ids.txt",
    )
    result = evaluate(*arguments, "--protocol", "paragraph")
    assert (result["videos"], result["missing"]) == (2, ["METEOR"])
    assert [result["scores"][name] for name in ("R@4", "CIDEr")] == close_to([0.25, 10])
    assert evaluate(*arguments[:3], "--protocol", "clips")["scores"]["ROUGE_L"] == close_to(2 / 3)
    out = dvcapp("evaluate", *arguments, "--protocol", "clips", "--by-category")[1]
    assert "Protocol clips; videos: 2;" in out
    assert [line.split()[:2] for line in out.splitlines()[-2:]] == [["a", "1"], ["b", "1"]]
    assert "without times" in dvcapp("evaluate", *arguments)[2]


def test_references_corrected_from_the_scored_drafts_give_a_warning(evaluate, project, no_java):
    video = add_video(project)
    add_run(project, video, [draft(0, 4, "A dog runs."), draft(4, 8, "It stops.")])
    change = edits.reword(project.load_events(video.id, "me")[0], "A cat runs.")
    record(project, "me", video.id, "Edit", [change])
    result = evaluate(project.path, "-r", project.path)
    assert [result["scores"][name] for name in ("Precision", "Recall")] == [0.5, 1]
    assert "corrected from the drafts of test" in result["warnings"][0]


def test_a_final_initial_is_tokenised_in_its_context_as_the_evaluators_do():
    texts = ["A capital T.", "The end.", "A capital T.", "the end."]
    assert java.ptb_tokenise(texts) == ["a capital t", "the end", "a capital t.", "the end"]


def test_digits_below_a_microsecond_decide_a_tie(evaluate, tmp_path, no_java):
    (tmp_path / "references").write_text(
        '{"v": {"timestamps": [[7.41, 11.21]], "sentences": ["A."]}}'
    )
    for times, expected in (([7.6, 14.63], 0), ([7.599999904632568, 14.630000114440918], 1)):
        results = {"results": {"v": [{"timestamp": times, "sentence": "B."}]}}
        (tmp_path / "predicted").write_text(json.dumps(results))
        result = evaluate(tmp_path / "predicted", "-r", tmp_path / "references", "--tiou", 0.5)
        assert result["scores"]["Recall"] == expected


def test_java_is_started_only_once_to_see_whether_it_runs(monkeypatch, tmp_path):
    run = Mock(return_value=Mock(returncode=0))
    monkeypatch.setattr(java.shutil, "which", lambda _name: str(tmp_path / "java"))
    monkeypatch.setattr(java.subprocess, "run", run)
    assert [java.is_available(), java.is_available()] == [True, True]
    assert run.call_count == 1
