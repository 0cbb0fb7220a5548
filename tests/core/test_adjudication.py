"""A case's choices, when an annotator is named like one of them."""

import json

import pytest
from helpers import add_run, add_video, draft, record

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.video_annotations import CONSENSUS

DRAFTED, THEIRS, ANNS = "A dog runs.", "A cat runs.", "A fox runs."


def change_draft(project, video, annotator, edit):
    [event] = project.load_events(video.id, annotator)
    record(project, annotator, video.id, "Edit", [edit(event)])


def create_conflict(project, annotator):
    """Let `annotator` and Ann reword the same draft differently."""
    video = add_video(project)
    add_run(project, video, [draft(0, 4, DRAFTED)])
    change_draft(project, video, annotator, lambda event: edits.reword(event, THEIRS))
    change_draft(project, video, "ann", lambda event: edits.reword(event, ANNS))
    return video


def consensus_captions(project, video):
    events = project.load_events(video.id, CONSENSUS)
    return sorted(event.text for event in events if event.is_label)


@pytest.mark.parametrize("name", ["both", "neither", "combined", "annotator:ann"])
def test_every_choice_can_be_taken_whatever_an_annotator_is_called(project, dvcapp, name):
    video = create_conflict(project, name)
    expected = {
        "ann": [ANNS],
        f"annotator:{name}": [THEIRS],
        "both": [THEIRS, ANNS],
        "neither": [],
    }
    [case] = json.loads(dvcapp("settle", "--project", project.path, "--json")[1])
    offered = {
        choice: sorted(event["sentence"] for event in events)
        for choice, events in case["choices"].items()
    }
    assert offered == expected

    for choice, captions in (expected | {"annotator:ann": [ANNS]}).items():
        code, _, err = dvcapp(
            "settle", "--project", project.path, f"--take={case['case']}={choice}"
        )
        assert code == 0, err
        assert consensus_captions(project, video) == captions


def test_an_easy_case_keeps_all_changes_when_an_annotator_is_called_combined(project, dvcapp):
    video = add_video(project)
    add_run(project, video, [draft(0, 4, DRAFTED)])
    change_draft(project, video, "combined", edits.accept)
    change_draft(project, video, "ann", lambda event: edits.reword(event, ANNS))
    assert dvcapp("settle", "--project", project.path, "--easy")[0] == 0
    assert consensus_captions(project, video) == [ANNS]


def test_an_annotator_called_draft_does_not_hide_the_draft(project, dvcapp):
    create_conflict(project, "draft")
    _, listing, _ = dvcapp("settle", "--project", project.path)
    assert all(caption in listing for caption in (DRAFTED, THEIRS, ANNS))


def test_a_choice_that_the_case_lacks_is_refused_with_those_that_it_has(project, dvcapp):
    create_conflict(project, "bob")
    [case] = json.loads(dvcapp("settle", "--project", project.path, "--json")[1])
    for choice in ("combined", "carl", "annotator:both", ""):
        code, _, err = dvcapp(
            "settle", "--project", project.path, f"--take={case['case']}={choice}"
        )
        assert code == 2
        assert "neither" in err
