"""The extra columns of tables, the grounding formats, Label Studio's tasks and the dataset card."""

import csv
import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from formats.training.outputs import contents, json_lines
from helpers import record, span

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.formats.registry import read_file, read_videos
from dvcapp.system.files import file_sha256
from dvcapp.workflows import editing

EVERY_EXTRA = "--include", "draft,rejected", "--include", "path"


def test_a_table_can_have_source_drafts_rejected_drafts_and_paths(run, reviewed):
    run("export", "-f", "csv", "-o", "out.csv", *EVERY_EXTRA)
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        *_, edited, rejected = csv.DictReader(file)
    columns = "start", "caption", "draft_caption", "draft_start", "draft_end", "draft_model"
    expected = "5.1", "A piñata swings.", "A man waves.", "5.0", "6.0", "test"
    assert tuple(edited[column] for column in columns) == expected
    assert (rejected["status"], rejected["caption"]) == ("rejected", "Nothing.")
    assert Path(rejected["video_path"]) == reviewed.path


@pytest.mark.parametrize("name", ["csv", "tsv", "jsonl", "huggingface"])
def test_the_extra_columns_do_not_change_what_is_read_back(run, reviewed, name):
    run("export", "-f", name, "-o", "plain")
    run("export", "-f", name, "-o", "extra", "--include", "draft,path")
    assert read_videos(Path("extra")) == read_videos(Path("plain"))


def test_the_grounding_formats_keep_their_separators_out_of_the_text(run):
    texts = " A dog\n runs. ", "#1 ## two", "A dog runs."
    rows = [
        {"video_id": "a b", "start": n, "end": n + 0.5, "caption": t} for n, t in enumerate(texts)
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run("import", "in.jsonl")
    run("export", "-f", "charades-sta", "-o", "out.txt")
    assert Path("out.txt").read_text().splitlines() == [
        "a_b 0.0 0.5##A dog runs.",
        "a_b 1.0 1.5## #1 # # two",
        "a_b 2.0 2.5##A dog runs.",
    ]
    assert "unknown length: 1." in run("export", "-f", "qvhighlights", "-o", "out.jsonl")
    assert json_lines("out.jsonl")[0] == {
        "qid": 1,
        "query": "A dog runs.",
        "duration": 2.5,
        "vid": "a b",
        "relevant_windows": [[0, 0.5], [2, 2.5]],
    }


def test_label_studio_gets_tracks_fields_and_a_config_for_them(run, project, add_numbered):
    video = add_numbered("my video")
    editing.update_settings(project, schema=TEMPLATES["robot-subtasks"])
    fields = {"action": "grasp", "success": False, "a <b>": 1.5, "tags": ("x",), "note": "Hm."}
    events = [
        replace(edits.add(span(0, 1.234)), text="Take it.", fields=fields),
        replace(edits.add(span(0, 6)), track="episode", fields={"outcome": "failure"}),
    ]
    record(project, "zoe", video.id, "Add", events)
    run("export", "-f", "label-studio", "-o", "tasks.json")
    [task] = json.loads(Path("tasks.json").read_bytes())
    assert task["data"]["video"] == f"/data/local-files/?d={Path.cwd().name}/0.mp4"
    controls = {each.get("name"): each for each in ElementTree.parse("tasks.config.xml").iter()}
    for result in task["annotations"][0]["result"]:
        control = controls[result["from_name"]]
        assert (control.tag.lower(), control.get("toName")) == (result["type"], result["to_name"])
        chosen = result["value"].get("choices", result["value"].get("labels", ()))
        assert set(chosen) <= {option.get("value") for option in control}

    [read] = read_videos(Path("tasks.json"))
    assert (read.name, read.duration_us) == ("my video", video.duration_us)
    assert [(each.span, each.text, each.track, each.fields) for each in read.captions] == [
        (each.span, each.text, each.track, each.fields) for each in events
    ]


def test_label_studio_gets_drafts_as_predictions(run, reviewed):
    run("export", "-f", "label-studio", "-o", "tasks.json", "--drafts")
    result = read_file(Path("tasks.json"))
    assert (result.videos, len(result.predictions[0].captions)) == ((), 6)


def test_a_published_card_has_a_licence_a_citation_statistics_and_the_models_share(
    run, project, reviewed
):
    from huggingface_hub import DatasetCard

    record(project, "zoe", reviewed.id, "Add", [replace(edits.add(span(4, 5)), text="Mine.")])
    Path("cite.bib").write_text("@misc{pets, title = {Pets ```}}", encoding="utf-16")
    options = "--license", "CC BY 4.0", "--citation", "cite.bib", "--title", 'Pets: "<b>"'
    for folder in ("out", "again"):
        run("export", "-f", "huggingface", "-o", folder, "--manifest", "1.0", *options)
    assert contents("out") == contents("again")
    card = DatasetCard.load("out/README.md")
    assert (card.data.license, card.data.pretty_name) == ("cc-by-4.0", 'Pets: "<b>"')
    assert card.data["configs"][0]["data_files"] == [{"split": "train", "path": "train/*"}]
    for line in (
        '# Pets: "\\<b\\>"',
        "| All | 1 | 6 | 0.1 |",
        "Events that began as a model's draft: 5 of 6, which is 83.3%.",
        "| Drafted by a model, and edited by a person | 4 | 66.7% |",
        "| test | 5 | 38.9% |",  # 5 of 7 words in the first caption, 2 of 3 in the last, of 18
        "````bibtex",
        "@misc{pets, title = {Pets ```}}",
    ):
        assert line in card.text.splitlines()
    assert "](statistics.png)" in card.text
    assert Path("out/statistics.png").read_bytes().startswith(b"\x89PNG")


def test_one_file_gets_its_card_beside_it(run, reviewed):
    run("export", "-f", "activitynet", "-o", "v 1.json", "--manifest", "1", "--license", "mit")
    assert "](v%201.statistics.png)" in Path("v 1.README.md").read_text(encoding="utf-8")
    manifest = json.loads(Path("v 1.manifest.json").read_bytes())
    assert list(manifest["sha256"]) == ["v 1.README.md", "v 1.json", "v 1.statistics.png"]


def test_a_version_with_the_short_card_can_be_published_again(run, reviewed):
    run("export", "-f", "huggingface", "-o", "out")
    assert "Statistics" not in Path("out/README.md").read_text()
    manifest = Path("out/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"version": "1"}))
    assert "states no licence" in run("export", "-f", "huggingface", "-o", "out", "--manifest", "1")
    published = file_sha256(manifest)
    arguments = "-o", "out", "--manifest", "1", "--license", "mit"
    assert "already published" in run("export", "-f", "huggingface", *arguments, code=1)
    assert file_sha256(manifest) == published
