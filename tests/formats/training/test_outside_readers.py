"""Other people's libraries load the training exports."""

import io
import json
from pathlib import Path

import pytest
from formats.training.outputs import numbers_in
from helpers import add_run, draft, record

from dvcapp.core.annotation import edits

FIRST_CAPTION = "A fox sits by a <video> sign."


@pytest.fixture
def load(tmp_path):
    from datasets import load_dataset

    return lambda *arguments, **options: load_dataset(*arguments, **options, cache_dir="cache")


@pytest.fixture
def two_splits(run, project, reviewed, add_numbered):
    run("split", "train", reviewed.name)
    video = add_numbered("other", splits=("val",))
    add_run(project, video, [draft(0, 1, "It snows.")])
    [event] = project.load_events(video.id, "zoe")
    record(project, "zoe", video.id, "Edit", [edits.reword(event, "It hails.")])


def undecoded(dataset, column):
    from datasets import Video

    return dataset.cast_column(column, Video(decode=False))


def test_datasets_loads_clip_pairs_as_a_videofolder(run, reviewed, load):
    """The video is called "test", which in a file's name would make a split of that name."""
    run("export", "-f", "clip-pairs", "-o", "out", "--license", "mit")
    for loaded in (load("videofolder", data_dir="out"), load("./out")):
        assert loaded.num_rows == {"train": 5}
        row = undecoded(loaded["train"], "video")[0]
        clip = Path(row["video"]["path"])
        assert row["caption"] == clip.with_suffix(".txt").read_text() == FIRST_CAPTION
        assert numbers_in(clip) == list(range(25))
    ltx_rows = json.loads(Path("out/dataset.json").read_bytes())
    assert ltx_rows[0] == {"caption": FIRST_CAPTION, "media_path": clip.name}


@pytest.mark.parametrize(
    ("name", "train_rows", "columns"),
    [
        ("sharegpt", 5, {"messages", "videos"}),
        ("preferences", 2, {"messages", "chosen", "rejected", "videos"}),
        ("llava", 5, {"id", "video", "conversations"}),
        ("clip-pairs", 5, {"video", "caption", "video_id", "start", "end", "status"}),
        ("webdataset", 5, {"__key__", "__url__", "mp4", "txt", "json"}),
    ],
)
def test_datasets_finds_each_split_through_the_card(
    run, two_splits, load, name, train_rows, columns
):
    run("export", "-f", name, "-o", "out")
    loaded = load("./out")
    assert loaded.num_rows == {"train": train_rows, "validation": 1}
    assert set(loaded["train"].column_names) == columns


@pytest.mark.parametrize("name", ["sharegpt", "preferences"])
def test_the_registry_names_files_and_columns_that_exist(run, two_splits, load, name):
    run("export", "-f", name, "-o", "out")
    registry = json.loads(Path("out/dataset_info.json").read_bytes())
    assert list(registry) == ["dvcapp_validation", "dvcapp_train"]
    for entry in registry.values():
        rows = load("json", data_files=f"out/{entry['file_name']}", split="train")
        assert set(entry["columns"].values()) == set(rows.column_names)
        assert entry["ranking"] == (name == "preferences")
        for row in rows:
            assert json.dumps(row).count("<video>") == len(row["videos"]) == 1
            assert Path("out", row["videos"][0]).is_file()


def test_both_readers_of_webdataset_get_whole_samples(run, reviewed, load):
    import av
    import webdataset

    run("export", "-f", "webdataset", "-o", "out", "--shard-size", 2)
    shards = sorted(map(str, Path("out").glob("*.tar")))
    assert len(shards) == 3
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode())
    assert [sample["json"]["start"] for sample in samples] == [0, 1, 2, 3, 5.1]
    assert samples[0]["txt"] == FIRST_CAPTION
    with av.open(io.BytesIO(samples[0]["mp4"])) as clip:
        assert len(list(clip.decode(video=0))) == 25
    rows = undecoded(load("webdataset", data_files=shards, split="train"), "mp4")
    assert [(row["txt"], row["mp4"]["bytes"]) for row in rows] == [
        (sample["txt"], sample["mp4"]) for sample in samples
    ]
