"""The whole loop in the window: correct, learn, compare, redraft, go back."""

from dataclasses import replace

import pytest
from helpers import conclude, draft, ffmpeg, record

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import VideoDecision
from dvcapp.core.jobs import Finished, RunStarted, RuntimeConfig
from dvcapp.media.probe import probe
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import register_video

SOUNDS = {"hum": "sine={}", "hiss": "anoisesrc=a=0.2:seed={}"}


@pytest.mark.model
def test_corrections_teach_a_style_and_a_sound(
    project, new_window, tmp_path, press, fill_in, qtbot, dvcapp
):
    fast, videos = ModelSelection.from_names(["fast"], RuntimeConfig()), []
    for n in range(4):  # the picture never changes, so only the sound tells the events apart
        kinds = (["hum", "hiss"] if n % 2 else ["hiss", "hum"]) * 2
        inputs = "".join(f" -f lavfi -t 2 -i {SOUNDS[kind].format(200 + 9 * n)}" for kind in kinds)
        joined = "-filter_complex [1][2][3][4]concat=4:0:1"
        path = ffmpeg(
            f"-f lavfi -t 8 -i color=teal:160x96:5{inputs} {joined} {{}}", tmp_path / f"{n}.mp4"
        )
        drafting = DraftTask(
            project.settings, register_video(project, probe(path), str(n), print), fast
        )
        drafts = [draft(2 * k, 2 * k + 2, "An old draft.") for k in range(4)]
        for reply in (RunStarted("CPU", {}), *drafts, Finished()):
            drafting.save_reply(project, reply)
        videos.append(video := drafting.video)
        pairs = list(zip(project.load_events(video.id, "me"), kinds, strict=True))[
            : 4 if n < 3 else 1
        ]
        changes = [edits.reword(event, f"we hear a steady {kind}") for event, kind in pairs]
        record(project, "me", video.id, "Edit", changes)
    for video in videos[:3]:
        conclude(project, "me", video.id, "Finish", VideoDecision("finished"))
    project.videos.save(replace(videos[3], splits=("test",)))

    window = new_window(project.path)
    learner, jobs = window.services.finetuning, window.services.jobs
    qtbot.waitUntil(lambda: window.player.shown_index == 0)
    press("Ctrl+Shift+L")
    assert "fine-tuning" in window.status.stage.text()
    qtbot.waitUntil(lambda: learner.jobs.current is None, timeout=300_000)
    assert window.services.draft_scheduler.model == fast  # until the user agrees
    report = fill_in(window, "lesson")
    assert "The new model captions" in report
    assert "8 events and their sound" in report
    assert "In 3 finished videos, the median event lasts 2.0 s" in report
    qtbot.waitUntil(lambda: jobs.current is None, timeout=300_000)
    assert window.status.model.text().startswith("Model learnt-1 on ")
    events = project.load_events(videos[3].id, "me")
    assert [event.status for event in events] == ["edited", "draft", "draft", "draft"]
    assert [event.text for event in events] == [f"we hear a steady {kind}" for kind in kinds]
    assert [layer.name for layer in events[1].draft.trace.layers] == [
        f"decoder.{n}.{sense}" for n in (24, 27) for sense in ("visual", "audio")
    ]
    assert [len(project.runs.for_video(video.id)) for video in videos] == [1, 1, 1, 2]
    window.action_collection["go_back"].trigger()
    assert window.services.draft_scheduler.model == fast
    status, _, err = dvcapp("train", "-p", project.path, "--go-back")
    assert (status, "no earlier model" in err) == (1, True)
