import json
import re
import shutil
import subprocess
import sys

import pytest
from helpers import record, span, write_video

from dvcapp.core.annotation import edits
from dvcapp.core.progress import NullReporter
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.pretrained import find_model
from dvcapp.media.probe import probe
from dvcapp.store.project import Project
from dvcapp.workflows import editing
from dvcapp.workflows.videos import register_video


def test_bad_files_are_each_explained_and_make_no_project(dvcapp, awkward, tmp_path):
    names = "missing.mp4", "empty.mp4", "text.mp4", "truncated_no_index.mp4", "audio_only.m4a"
    paths = [*(awkward / name for name in names), tmp_path]
    status, out, err = dvcapp("analyze", *paths, "-p", tmp_path / "p.dvcproj")
    assert (status, out) == (1, "")
    assert all(f"Error: {path}: " in err for path in paths)
    assert not list(tmp_path.iterdir())


def test_segments_for_other_videos_are_an_error(dvcapp, clip, tmp_path):
    (tmp_path / "s.json").write_text('{"other": {"timestamps": [[0, 1]]}}')
    status, _, err = dvcapp(
        "analyze", clip, "-p", tmp_path / "p", "--segments", tmp_path / "s.json"
    )
    assert status == 1
    assert 'no segments for "clip"' in err


def test_a_blind_video_is_skipped_even_when_drafting_again(dvcapp, clip, project):
    video = register_video(project, probe(clip), "clip", print)
    editing.update_settings(project, blind=(video.id,))
    status, out, err = dvcapp("analyze", clip, "-p", project.path, "--again")
    assert (status, out) == (0, "")
    assert "clip: skipped, since it was assigned to be captioned without drafts" in err
    assert project.runs.for_video(video.id) == []


def test_an_unknown_model_is_not_swapped_for_another(dvcapp, clip, tmp_path):
    status, _, err = dvcapp("analyze", clip, "-p", tmp_path / "p", "--model", "fastest")
    assert status == 1
    assert "Choose fast, accurate" in err


def test_a_model_that_cannot_load_ends_the_folder_at_once(dvcapp, clip, tmp_path):
    shutil.copy(clip, tmp_path / "second.mp4")
    status, _, err = dvcapp("analyze", tmp_path, "-p", tmp_path / "p", "--pretrained", tmp_path)
    assert status == 1
    assert err.count("the model is missing") == 1


@pytest.mark.model
@pytest.mark.usefixtures("in_process")
def test_a_folder_resumes_after_a_kill_past_a_bad_file_and_keeps_corrections(dvcapp, tmp_path):
    videos, path = tmp_path / "videos", tmp_path / "p.dvcproj"
    write_video(videos / "a.mp4", [(250, 0, 0)], 50)
    (videos / "b.mp4").write_text("Not a video.")
    write_video(videos / "c.mp4", [(0, 0, 250), (0, 250, 0)], 100)
    segments = {
        "a": {"timestamps": [[0, 2], [1.5, 1], [7, 8]]},
        "b": {"timestamps": [[0, 1]]},
        "v_c": {"timestamps": [[4, 8.004], [0, 4], [2, 6]]},
    }
    (tmp_path / "s.json").write_text(json.dumps(segments))
    command = "analyze", videos, "-p", path, "--segments", tmp_path / "s.json", "--model", "fast"
    program = [sys.executable, "-m", "dvcapp", *command]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(program, text=True, **pipes) as first:
        next(line for line in first.stdout if line.startswith("v_c"))
        first.kill()
    with Project(path) as project:
        video = project.require_video("v_c")
        [run] = project.runs.for_video(video.id)
        assert not run.finished
        correction = edits.reword(project.load_events(video.id, "me")[0], "All is blue.")
        record(project, "me", video.id, "Edit", [correction])

    status, _, err = dvcapp(*command)
    assert status == 1
    assert "1 drafted, 1 already done, 1 failed" in err
    assert "Model fast on " in err
    assert err.count("a: skipped") == 2
    with Project(path) as project:
        assert len(project.runs.for_video(project.require_video("a").id)) == 1
        assert [(e.span, e.status) for e in project.load_events(video.id, "me")] == [
            (span(0, 4), "edited"),
            (span(2, 6), "draft"),
            (span(4, 8.004), "draft"),
        ]
    assert "All is blue." in dvcapp("export", "-p", path, "-f", "vtt", "-o", "-")[1]


@pytest.mark.model
def test_the_long_jump_gets_different_captions_about_it(dvcapp, datasets, tmp_path):
    path = tmp_path / "x.dvcproj"
    status, _, err = dvcapp("analyze", datasets / "sample" / "women_long_jump.mp4", "-p", path)
    assert (status, "Model accurate on " in err) == (0, True)
    drafts = json.loads(dvcapp("inspect", "-p", path, "--video", "women_long_jump", "--json")[1])
    on_screen = re.compile(r"track|run|crowd|stadium|wom[ae]n|girl|athlete|sand|field")
    captions = [draft["caption"] for draft in drafts]
    # The wording varies with the processor's rounding, so each limit has room on both sides.
    # Of the 7 captions, 4 match and 5 differ. With blank frames, none matches and 2 differ.
    assert len([caption for caption in captions if on_screen.search(caption)]) >= 2
    assert len(set(captions)) >= 3
    # They average 7 words, and 20 without the PAM blocks.
    assert sum(len(caption.split()) for caption in captions) < 13 * len(captions)
    for each in drafts:
        assert re.fullmatch(r"[A-Z].*\.", each["caption"])
        assert [len(layer["alpha"]) for layer in each["layers"]] == [len(each["tokens"])] * 2


@pytest.mark.model
@pytest.mark.usefixtures("in_process")
def test_a_trained_checkpoint_drafts(dvcapp, clip, tmp_path):
    (tmp_path / "videos").mkdir()
    shutil.copy(clip, tmp_path / "videos")
    captions = {"clip": {"split": "train", "captions": ["three colours"]}, "x": {"split": "test"}}
    (tmp_path / "captions.json").write_text(json.dumps(captions))
    weights = tmp_path / "mine.safetensors"
    status, _, err = dvcapp("train", "--recipe", "fast", "--clips", tmp_path, "-o", weights)
    assert (status, "Training on 1 clips" in err) == (0, True)
    assert dvcapp("analyze", clip, "-p", tmp_path / "p", "--model", weights)[0] == 0
    with Project(tmp_path / "p") as project:
        [run] = project.runs.for_video(project.require_video("clip").id)
    assert (run.model, run.finished) == ("mine", True)
    assert run.drafts


@pytest.mark.model
@pytest.mark.usefixtures("in_process")
def test_a_smolvlm2_folder_drafts_with_the_topic_and_shows_no_alpha(dvcapp, clip, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    (tmp_path / "s.json").write_text('{"clip": {"timestamps": [[0, 4]]}}')
    project = "-p", tmp_path / "p"
    command = "analyze", clip, *project, "--segments", tmp_path / "s.json", "--model", folder
    status, _, err = dvcapp(*command)
    assert (status, "mine: it has no config.json" in err) == (1, True)
    for file in find_model(AdapterConfig.base, None, NullReporter()).folder.iterdir():
        (folder / file.name).symlink_to(file)
    status, out, err = dvcapp(*command, "--topic", "paint")
    assert (status, "Model mine on " in err, out[-2:]) == (0, True, ".\n")
    [draft] = json.loads(dvcapp("inspect", *project, "--video", "clip", "--json")[1])
    assert draft["layers"] == []
    with Project(tmp_path / "p") as opened:
        [run] = opened.runs.for_video(opened.require_video("clip").id)
    assert run.provenance["hints"]["topic"] == "paint"
    assert "1 already done" in dvcapp(*command)[2]
