"""`dvcapp verify` and `dvcapp find`, on videos of plain colours."""

import json

import pytest
from helpers import add_run, add_video, draft, ffmpeg, record, write_video

from dvcapp.core.annotation import edits
from dvcapp.core.errors import ModelError
from dvcapp.media.probe import probe
from dvcapp.workflows.videos import register_video

RED, GREEN, BLUE = (200, 30, 30), (30, 200, 30), (30, 30, 200)


@pytest.fixture
def video(project, clip):
    """Red, green and blue for 4 s each."""
    return register_video(project, probe(clip), "clip", print)


@pytest.fixture
def run(dvcapp, project, siglip):
    def run_for_json(*arguments):
        status, out, err = dvcapp(*arguments, "-p", project.path, "--json")
        assert status == 0, err
        return json.loads(out)

    return run_for_json


@pytest.fixture
def import_rows(dvcapp, project, tmp_path):
    def import_them(*rows):
        path = tmp_path / "captions.jsonl"
        keys = "video_id", "start", "end", "caption"
        path.write_text("\n".join(json.dumps(dict(zip(keys, row, strict=True))) for row in rows))
        assert dvcapp("import", path, "-p", project.path)[0] == 0

    return import_them


def test_imported_captions_get_support_weak_words_and_a_better_span(run, video, import_rows):
    import_rows(
        ("clip", 0, 4, "A red wall."), ("clip", 4, 8, "A blue wall."), ("clip", 8, 12, "Purple")
    )
    true, misplaced, false = run("verify")
    assert list(true)[:5] == ["video_id", "start", "end", "caption", "support"]
    assert (true["video_id"], true["start"], true["end"]) == ("clip", 0, 4)
    assert 0 <= misplaced["support"] < 0.1 < 0.9 < true["support"] <= 1
    assert [row["doubtful"] for row in (true, misplaced, false)] == [False, True, True]
    assert [each["word"] for each in misplaced["least_supported_words"]] == ["blue", "wall"]
    assert misplaced["better_span"] == {"start": 8, "end": 12}
    assert true["better_span"] is false["better_span"] is None
    assert {row["caption"] for row in run("verify", "--doubtful")} == {"A blue wall.", "Purple"}


def test_drafts_and_annotators_are_chosen_as_in_an_export(run, dvcapp, project, video):
    add_run(project, video, [draft(0, 4, "All is red."), draft(4, 8, "All is green.")])
    assert run("verify") == []
    assert "--drafts" in dvcapp("verify", "-p", project.path)[2]
    first, _ = project.load_events(video.id, "ann")
    record(project, "ann", video.id, "Edit", [edits.reword(first, "It is blue.")])
    record(project, "bob", video.id, "Accept", [edits.accept(first)])

    def captions(*options):
        return [(row["annotator"], row["caption"]) for row in run("verify", *options)]

    assert captions() == [("ann", "It is blue."), ("bob", "All is red.")]
    assert captions("--annotator", "ann") == [("ann", "It is blue.")]
    assert captions("--drafts") == [(None, "All is red."), (None, "All is green.")]
    assert captions("--drafts", "--annotator", "ann") == [(None, "All is green.")]
    status, _, err = dvcapp("verify", "-p", project.path, "--annotator", "nobody")
    assert (status, "Choose one of: ann, bob" in err) == (1, True)


def test_results_stay_in_the_cache_and_out_of_the_project(run, siglip, project, video):
    add_run(project, video, [draft(0, 4, "All is red."), draft(4, 8, "All is blue.")])
    version = project.database.data_version()
    first = run("verify", "--drafts")
    assert run("verify", "--drafts") == first
    assert run("find", "red")
    assert len(siglip.jobs) == 1
    assert project.database.data_version() == version


def test_an_event_between_the_indexed_frames_is_verified_by_its_own(
    run, project, tmp_path, import_rows
):
    flash = write_video(tmp_path / "flash.mp4", [RED] * 7 + [BLUE] + [RED] * 12, 13)
    register_video(project, probe(flash), "flash", print)
    import_rows(("flash", 3.7, 4.1, "Blue"))
    assert run("verify")[0]["support"] > 0.9


def test_what_cannot_be_verified_is_named_and_the_rest_is_done(
    dvcapp, siglip, project, video, tmp_path, import_rows
):
    broken = write_video(tmp_path / "broken.mp4", [RED], 25)
    register_video(project, probe(broken), "broken", print)
    import_rows(
        ("clip", 0, 4, "Red \x1b[2J"),
        ("clip", 9, 5, "Reversed"),
        ("clip", 20, 30, "Late"),
        ("broken", 0, 1, "Red"),
        ("absent", 0, 1, "Red"),
    )
    broken.write_bytes(b"not a video")
    status, out, err = dvcapp("verify", "-p", project.path)
    assert status == 1
    [line] = out.splitlines()
    assert line.startswith("1.00\tclip\t0:00.000–0:04.000\t")
    assert "\x1b" not in line
    assert 'the file of "absent" is missing' in err
    assert "2 events with a reversed span, or outside the video" in err
    assert "Error: " in err
    assert "broken.mp4" in err


@pytest.mark.parametrize("arguments", [["verify"], ["find", "red"]])
def test_a_project_without_files_says_how_to_link_them(
    arguments, dvcapp, siglip, project, import_rows
):
    import_rows(("absent", 0, 1, "Red"))
    status, _, err = dvcapp(*arguments, "-p", project.path)
    assert (status, "dvcapp relink" in err, siglip.jobs) == (1, True, [])


def test_find_ranks_the_moments_of_all_videos_or_of_one(run, project, video, tmp_path):
    other = write_video(tmp_path / "other.mp4", [GREEN, GREEN, RED, BLUE], 100)
    register_video(project, probe(other), "other", print)
    add_video(project, "no file")
    hits = run("find", "Something green")
    assert list(hits[0]) == ["video_id", "start", "end", "score"]
    assert [tuple(hit.values())[:3] for hit in hits] == [("other", 0, 8), ("clip", 4, 8)]
    assert run("find", "green", "--limit", 1) == hits[:1]
    assert run("find", "green", "--video", "clip") == hits[1:]


def test_find_says_when_nothing_is_likely(dvcapp, siglip, project, video):
    status, out, err = dvcapp("find", "purple", "-p", project.path)
    assert (status, out[:3]) == (0, "0.0")
    assert "No moment is likely" in err


def test_a_replaced_file_is_indexed_again(run, siglip, video, clip, tmp_path):
    assert run("find", "blue")[0]["start"] == 8
    ffmpeg("-i {} {}", write_video(tmp_path / "new.mp4", [BLUE, RED], 100), clip)
    assert run("find", "blue")[0]["start"] == 0
    assert run("find", "red")[0]["start"] == 4
    assert len(siglip.jobs) == 2


def test_a_damaged_index_is_built_again(run, video, tmp_path):
    hits = run("find", "blue")
    [entry] = tmp_path.glob("cache/media/*/siglip-frames*")
    entry.write_bytes(entry.read_bytes()[:200])
    assert run("find", "blue") == hits


def test_find_needs_a_cache_that_can_be_written(dvcapp, siglip, project, video, monkeypatch):
    monkeypatch.setattr("dvcapp.media.cache.store", lambda *_: None)
    status, _, err = dvcapp("find", "red", "-p", project.path)
    assert (status, "DVCAPP_CACHE" in err) == (1, True)


def test_a_model_that_cannot_load_ends_the_command(dvcapp, siglip, project, video, tmp_path):
    register_video(project, probe(write_video(tmp_path / "b.mp4", [RED], 25)), "b", print)
    siglip.load_error = ModelError("The model", "the download failed", "Try again.")
    status, _, err = dvcapp("find", "red", "-p", project.path)
    assert (status, "the download failed" in err, len(siglip.jobs)) == (1, True, 1)


@pytest.mark.parametrize("text", ["  ", "red " * 6000], ids=["empty", "long"])
def test_an_unusable_search_is_refused_before_any_work(text, dvcapp, siglip, project, video):
    assert (dvcapp("find", text, "-p", project.path)[0], siglip.jobs) == (2, [])
