"""Many videos: dropping, finding, relinking and drafting ahead."""

import shutil
from dataclasses import replace

import pytest
from helpers import add_run, add_video, draft, row_texts, write_video
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QFileDialog

from dvcapp.core.annotation.records import Video
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import (
    Failed,
    Finished,
    Progress,
    RunStarted,
    RuntimeConfig,
    SuggestJob,
    TranscribeJob,
)
from dvcapp.core.progress import DownloadStage
from dvcapp.media.probe import probe
from dvcapp.system.paths import sample_video
from dvcapp.workflows import editing
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import register_video

pytestmark = pytest.mark.usefixtures("scripted_runner")


@pytest.fixture
def folder(tmp_path):
    for n, name in enumerate("abc"):
        write_video(tmp_path / "videos" / f"{name}.mp4", [80 * n], 50)
    return tmp_path / "videos"


@pytest.fixture
def answer(qtbot):
    """End the running job, and return the name of the video that comes next."""

    def end(window, *replies):
        runner = window.services.jobs.runner
        runner.replies += replies
        qtbot.waitUntil(lambda: not any(reply in runner.replies for reply in replies))
        assert window.document.writer.flush()
        return window.services.jobs.current and window.services.jobs.current.video.name

    return end


def test_a_dropped_folder_is_drafted_ahead_and_the_shown_video_goes_first(
    new_window, folder, qtbot, press, answer
):
    window, dropped = new_window(), QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(folder)])
    window.dropEvent(QDropEvent(QPointF(), Qt.CopyAction, dropped, Qt.LeftButton, Qt.NoModifier))
    jobs = window.services.jobs
    qtbot.waitUntil(lambda: bool(len(window.document.videos) == 3 and jobs.current))
    assert answer(window, draft(0, 2, "Black."), Finished()) == "b"
    press("R")  # interrupts b, which is then taken up again
    qtbot.waitUntil(lambda: isinstance(jobs.current.job, SuggestJob))
    assert answer(window, draft(0, 2, "Night."), Finished()) == "b"
    assert window.workbench.editor.suggestions.texts == ["Night."]
    press("PgDown", "PgDown")
    qtbot.waitUntil(lambda: jobs.current.video.name == "c")
    assert answer(window, Failed(UserError("c.mp4", "it is odd", "Mend it."))) == "b"
    assert answer(window, Finished()) is None  # c is not tried for ever
    assert (folder / "videos.dvcproj").is_file()


def test_nothing_is_drafted_unasked_after_a_cancel(new_window, folder, qtbot, press):
    window = new_window(folder)
    qtbot.waitUntil(lambda: bool(len(window.document.videos) == 3 and window.services.jobs.current))
    press("Ctrl+.", "PgDown")
    qtbot.waitUntil(lambda: bool(window.player.media and not window.services.jobs.current))
    assert len(window.services.jobs.runner.jobs) == 1


def test_finer_drafts_replace_only_the_undecided(window, press, answer):
    press("A", "Ctrl+Up")
    job = window.services.jobs.current.job
    assert (job.granularity, job.decided_spans) == (1, (window.document.events[0].span,))
    answer(window, *(draft(n, n + 2, "Part.") for n in range(4, 12, 2)), Finished())
    assert [event.status for event in window.document.events] == ["accepted", *["draft"] * 4]
    assert window.document.selected.span.start_us == 4e6
    assert window.workbench.timeline_tools.granularity.value() == 1


def test_longer_events_are_a_setting_of_the_project(window, project, press, answer):
    press("A")
    for is_on in (True, False):
        window.action_collection["longer_events"].trigger()
        job = window.services.jobs.current.job
        assert (job.longer_events, project.settings.longer_events) == (is_on, is_on)
        assert job.decided_spans == (window.document.events[0].span,)
        answer(window, draft(4, 12, "The rest."), Finished())


def test_the_sample_opens_on_a_visible_picture(new_window, qtbot, tmp_path):
    window = new_window(sample_video(), project=tmp_path / "sample.dvcproj")
    qtbot.waitUntil(lambda: window.player.shown_index >= 0)
    image = window.workbench.video_view.image
    assert image.pixelColor(image.rect().center()).lightness() > 100


def test_the_speech_lane_says_when_its_model_is_downloading(
    new_window, qtbot, tmp_path, answer, monkeypatch
):
    # Another test may have left the sample's transcript in the cache that they share.
    monkeypatch.setenv("DVCAPP_CACHE", str(tmp_path / "cache"))
    window = new_window(sample_video(), project=tmp_path / "sample.dvcproj", speech=True)
    jobs, lane = window.services.jobs, window.workbench.timeline.speech
    qtbot.waitUntil(lambda: bool(jobs.current and jobs.waiting))
    answer(window, Finished())
    assert isinstance(jobs.current.job, TranscribeJob)
    answer(window, Progress(DownloadStage("Downloading Whisper"), 1, 151))
    assert lane.notice == "Downloading the speech model…"
    answer(window, Progress("Transcribing"))
    assert lane.notice == "Transcribing…"


def test_tracing_an_old_draft_says_that_its_model_has_changed(new_window, project, clip, qtbot):
    fast = ModelSelection.from_names(["fast"], RuntimeConfig())
    earlier = replace(fast, info=replace(fast.info, sha256="0" * 64))
    task = DraftTask(project.settings, register_video(project, probe(clip), "clip", print), earlier)
    for reply in (RunStarted("CPU", {}), draft(0, 4, "An old draft."), Finished()):
        task.save_reply(project, reply)
    window = new_window(project.path)
    traces = window.services.traces
    qtbot.waitUntil(lambda: bool(traces.traces))
    traces.trace_missing()
    assert "fast has changed since it wrote this draft" in window.status.announcement.text()
    assert window.services.jobs.current.job.model == fast.captioner
    assert [each.result.model_info for each in traces.traces] == [earlier.info]


def test_search_finds_names_and_captions(new_window, drafted, project, folder, press):
    for name, text in (("a", "A dog barks."), ("b", "A Kayak turns."), ("c", "A kayak sinks.")):
        drafted(folder / f"{name}.mp4", (0, 2, text))
    window = new_window(project.path)
    press("Ctrl+F", text="kayak")
    assert [text[0] for text in row_texts(window.workbench.videos.list)] == ["b", "c"]
    press("Return", "PgDown", "A")
    assert (window.document.video.name, window.document.events[0].status) == ("c", "accepted")
    press("Ctrl+F", "Esc")
    assert len(row_texts(window.workbench.videos.list)) == 3


def test_moved_and_renamed_videos_are_found_by_content(
    new_window, drafted, project, folder, tmp_path, qtbot, press, monkeypatch
):
    for name in "abc":
        drafted(folder / f"{name}.mp4", (0, 2, "A draft."))
    project.close()
    disk, away = tmp_path / "disk", tmp_path / "vidéo 料理"
    for each in (disk, away):
        each.mkdir()
    moved = shutil.move(project.path, disk)
    shutil.move(folder, disk)
    (disk / "videos" / "b.mp4").rename(away / "-a #1 50%.mp4")
    (disk / "videos" / "c.mp4").rename(disk / "beside.mp4")
    write_video(away / "b.mp4", [255], 50)  # the same name, and another video
    window = new_window(project=type(disk)(moved))
    qtbot.waitUntil(lambda: window.player.shown_index == 0)
    press("PgDown", "PgDown")
    qtbot.waitUntil(lambda: window.document.video.path == disk / "beside.mp4")
    press("PgUp")
    qtbot.waitUntil(lambda: "no longer there" in window.workbench.video_view.notice)
    assert row_texts(window.workbench.videos.list)[1].startswith("b: File missing")
    press("Return", text=" Edited.")
    monkeypatch.setattr("dvcapp.ui.dialogs.questions.ask_folder", lambda *_: [away])
    window.action_collection["relink"].trigger()
    qtbot.waitUntil(lambda: window.player.shown_index == 0)
    press("Return")
    assert window.document.video.path == away / "-a #1 50%.mp4"
    assert (window.document.events[0].text, window.document.missing_ids) == (
        "A draft. Edited.",
        set(),
    )


def test_a_large_project_shows_first_and_is_summarised_after(new_window, project, qtbot, press):
    videos = [Video(f"id{n}", f"v{n:04}", 10**7, None, None) for n in range(1200)]
    project.videos.save(*videos)
    for video in (videos[0], videos[-1]):
        add_run(project, video, [draft(0, 1, "A needle.")])
    window = new_window(project.path)
    press("A")
    window.services.video_queue.set_filter("all", "needle")
    qtbot.waitUntil(lambda: len(window.services.video_queue.ids) == 2)
    stages = [window.document.summaries[key].stage for key in ("id0", "id1", "id1199")]
    assert stages == ["in progress", "not drafted", "to review"]


def test_a_blind_video_does_not_invite_drafting(new_window, project):
    editing.update_settings(project, blind=(add_video(project).id,))
    hint = new_window(project.path).workbench.events.empty_text
    assert ("without drafts" in hint, "Ctrl+D" in hint) == (True, False)


def test_the_search_for_moved_videos_starts_beside_the_project(new_window, project, monkeypatch):
    add_video(project)
    starts = []
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *args: starts.append(args[2]))
    new_window(project.path).action_collection["relink"].trigger()
    assert starts == [str(project.path.parent)]
