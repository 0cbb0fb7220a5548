"""Scores against those of the official evaluators, and what a result says about itself."""

import json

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
def two_people(datasets, tmp_path):
    """300 videos as one person captioned them, to be scored against another's captions."""
    first, second = (
        json.loads((datasets / f"annotations/activitynet/val_{n}.json").read_text()) for n in (1, 2)
    )
    for name, labels in (("references", first), ("predictions", second)):
        chosen = {key: labels[key] for key in sorted(first)[:300] if key in labels}
        (tmp_path / name).write_text(json.dumps(chosen))
    return tmp_path / "predictions", "-r", tmp_path / "references"


def close_to(expected):
    return pytest.approx(expected, abs=1e-5)


def test_dense_scores_of_imperfect_segments(evaluate, two_people, official):
    """Nothing is written beside the scorer's own files, so a read-only install will do."""
    folders = [path for path in java._PYCOCOEVALCAP_DIR.rglob("") if path.name != "__pycache__"]
    before = [folder.stat().st_mtime_ns for folder in folders]
    found, expected = evaluate(*two_people), official["b"]
    assert (found["protocol"], found["videos"], found["missing"]) == ("dense", 300, [])
    for metric in found["scores"].keys() - {"F1"}:
        by_tiou = [found["by_tiou"][str(t)][metric] for t in expected["tious"]]
        assert by_tiou == close_to(expected[metric])
        assert found["scores"][metric] == close_to(sum(expected[metric]) / 4)
    assert len(found["scores"]) == 10
    assert before == [folder.stat().st_mtime_ns for folder in folders]


def test_soda(evaluate, two_people, official):
    found, expected = evaluate(*two_people, "--protocol", "soda"), official["b"]["SODA_c"]
    scores = [found["scores"][name] for name in ("Precision", "Recall", "SODA_c")]
    assert scores == close_to([expected[name] for name in ("precision", "recall", "f")])
    assert found["videos"] == 297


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
    scores = evaluate(
        folder / "predictions/captioning_results_val_1_e26.json",
        *(f"--references={folder / name}" for name in PARAGRAPHS),
        "--protocol=paragraph",
        *["--only-predicted"] * (videos == "predicted"),
        *["--file-order"] * (order == "file_order"),
    )["scores"]
    expected = official["c"][f"{videos}_{order}"]
    assert scores == close_to({name.replace("re", "R@"): x for name, x in expected.items()})


def test_without_java_what_is_exact_is_given(evaluate, two_people, official, dvcapp, no_java):
    found = evaluate(*two_people)
    assert found["scores"].keys() == {"Precision", "Recall", "F1"}
    assert found["scores"]["Recall"] == close_to(sum(official["b"]["Recall"]) / 4)
    assert "CIDEr" in found["missing"]
    assert "Install Java" in found["warnings"][-1]
    code, _, err = dvcapp("evaluate", *two_people, "--protocol", "soda")
    assert (code, "Java is missing" in err) == (1, True)


def test_paragraphs_and_clips_by_hand(evaluate, tmp_path, no_java, dvcapp):
    said = {"a": "A dog runs far. A dog runs far.", "b": "Two cats sleep here."}
    (tmp_path / "said").write_text(json.dumps(said))
    known = {name: {"captions": [text], "category": name} for name, text in said.items()}
    (tmp_path / "known").write_text(json.dumps(known | {"c": {"captions": ["It is gone."]}}))
    (tmp_path / "ids.txt").write_text("a\nb\n")
    both = tmp_path / "said", "-r", tmp_path / "known", "--available", tmp_path / "ids.txt"
    found = evaluate(*both, "--protocol", "paragraph")
    assert (found["videos"], found["missing"]) == (2, ["METEOR"])
    assert [found["scores"][name] for name in ("R@4", "CIDEr")] == close_to([0.25, 10])
    assert evaluate(*both[:3], "--protocol", "clips")["scores"]["ROUGE_L"] == close_to(2 / 3)
    out = dvcapp("evaluate", *both, "--protocol", "clips", "--by-category")[1]
    assert "Protocol clips; videos: 2;" in out
    assert [line.split()[:2] for line in out.splitlines()[-2:]] == [["a", "1"], ["b", "1"]]
    assert "without times" in dvcapp("evaluate", *both)[2]


def test_references_corrected_from_the_scored_drafts_are_warned_of(evaluate, project, no_java):
    video = add_video(project)
    add_run(project, video, [draft(0, 4, "A dog runs."), draft(4, 8, "It stops.")])
    change = edits.reword(project.load_events(video.id, "me")[0], "A cat runs.")
    record(project, "me", video.id, "Edit", [change])
    found = evaluate(project.path, "-r", project.path)
    assert [found["scores"][name] for name in ("Precision", "Recall")] == [0.5, 1]
    assert "corrected from the drafts of test" in found["warnings"][0]


def test_a_final_initial_is_tokenised_in_its_context_as_the_evaluators_do():
    texts = ["A capital T.", "The end.", "A capital T.", "the end."]
    assert java.ptb_tokenise(texts) == ["a capital t", "the end", "a capital t.", "the end"]


def test_digits_below_a_microsecond_decide_a_tie(evaluate, tmp_path, no_java):
    (tmp_path / "known").write_text('{"v": {"timestamps": [[7.41, 11.21]], "sentences": ["A."]}}')
    for times, expected in (([7.6, 14.63], 0), ([7.599999904632568, 14.630000114440918], 1)):
        results = {"results": {"v": [{"timestamp": times, "sentence": "B."}]}}
        (tmp_path / "said").write_text(json.dumps(results))
        found = evaluate(tmp_path / "said", "-r", tmp_path / "known", "--tiou", 0.5)
        assert found["scores"]["Recall"] == expected
