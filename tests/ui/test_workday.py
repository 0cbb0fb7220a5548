"""An annotator's day in seventeen steps, with the real window and model and only the keyboard."""

import json
import shutil
from dataclasses import replace

import pytest
from helpers import add_run, draft, row_texts, span
from PySide6.QtGui import QInputMethodEvent

from dvcapp.core.annotation.records import RevisionKind
from dvcapp.store.project import Project

pytestmark = pytest.mark.model
TIMEOUT_MS = 600_000  # the first run downloads the models
FILES = {"canoe": "h264_long_gop.mp4", "phone": "rotated_90.mp4", "silent": "no_audio.mp4"}


@pytest.fixture
def day(qtbot, new_window, tmp_path):
    class Day:
        folder = tmp_path / "videos"
        path = folder / "videos.dvcproj"

        def start(self, *paths):
            self.window = new_window(*paths)
            self.document = self.window.document
            self.player = self.window.player
            self.workbench = self.window.workbench
            self.jobs = self.window.services.jobs

        def wait(self, condition):
            qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)

        @property
        def status_text(self):
            return self.window.status.announcement.text()

        def saved(self, name):
            """Read the file through another connection."""
            with Project(self.path) as project:
                return project.load_events(project.require_video(name).id, "me")

    return Day()


def test_a_working_day(day, awkward, press, in_dialog, sees, qapp, dvcapp, tmp_path):
    day.folder.mkdir()
    for name, source in FILES.items():
        shutil.copy(awkward / source, day.folder / f"{name}.mp4")
    (day.folder / "broken.mp4").write_text("Not a video.")
    draft_overnight(day, press)
    put_known_drafts_in_place(day)
    resume_next_morning(day, press, sees)
    watching_and_accepting(day, press, sees)
    correcting(day, press, sees, qapp)
    splitting_and_suggesting(day, press, qapp)
    finishing_videos(day, press, in_dialog, sees)
    undo_replace_and_export(day, press, in_dialog, dvcapp, tmp_path)


def draft_overnight(day, press):
    # 1: drafting has an estimate, goes past a bad file, and resumes after a stop.
    day.start(day.folder)
    day.wait(lambda: len(day.document.videos) == 3 and day.jobs.current)
    press("Ctrl+Shift+D")
    day.wait(lambda: "min left" in day.window.status.stage.text())
    assert "broken.mp4: it is not a video" in day.window.messages.messages[0]
    press("Ctrl+Q")
    day.start(day.folder)
    press("Ctrl+Shift+D")
    day.wait(lambda: day.jobs.current is None)
    assert [summary.stage for summary in day.document.summaries.values()] == ["to review"] * 3
    assert len(day.document.runs) == 1  # the first video was not drafted twice
    assert len(day.document.runs[0].strength) == 24
    press("Ctrl+Q")


def put_known_drafts_in_place(day):
    """Replace the model's drafts with known ones, since its captions of bar codes are arbitrary."""
    cut_off = draft(0, 6, "A man holds an oar and a.", 0.2)
    cut_off = replace(cut_off, trace=replace(cut_off.trace, cut_off=True))
    canoe = [
        draft(0, 1, "A man lifts a canoe."),
        draft(0.5, 10, "A man with an oar is on a lake.", 0.4),
        draft(1, 4, "A man sits in a car."),
        draft(5, 10, "He paddles and waves."),
        draft(10, 12, "A dog dog flies."),
        draft(16, 24, "Oar in hand, he lands."),
    ]
    with Project(day.path) as project:
        for name, drafts in (
            ("canoe", canoe),
            ("phone", [draft(0, 6, "A board.")]),
            ("silent", [cut_off]),
        ):
            add_run(project, project.require_video(name), drafts)


def resume_next_morning(day, press, sees):
    # 2: yesterday's video, event, position and speed come back, without the model.
    day.start(day.path)
    day.wait(lambda: day.player.media)
    press("Down", "Down", "Right", "+")
    press("Ctrl+Q")
    day.start()
    press("Return")  # the first of the recent projects
    sees(day.window, 26)
    assert (day.document.selected.text, day.player.speed) == ("A man sits in a car.", 1.25)
    assert day.jobs.runner.pid is None

    # 3: doubtful videos come first, each with its reason.
    press("Ctrl+L", "Down", "Return")
    day.window.activateWindow()  # the offscreen platform activates a menu that has closed
    day.wait(lambda: day.workbench.events.hasFocus())
    assert row_texts(day.workbench.videos.list) == [
        "silent: Cut off, low probability; 1 event to review",
        "canoe: Repeated words; 6 events to review",
        "phone: Word probability 0.50; 1 event to review",
    ]
    assert day.document.video.name == "silent"

    # 4: the next video's first frame is there before the key is released.
    day.wait(
        lambda: any(
            ready.first_frame for ready in day.window.services.media_loader.preloaded.values()
        )
    )
    press("PgDown")
    assert (day.document.video.name, day.workbench.video_view.image.isNull()) == ("canoe", False)
    day.wait(
        lambda: (
            day.window.services.previews.decoded_audio_s and day.window.services.previews.thumbnails
        )
    )


def watching_and_accepting(day, press, sees):
    # 5: at double speed, captions light up and the selection stays.
    press("+", "+", "Space")
    assert day.player.speed == 2
    day.wait(lambda: day.document.events[1].id in day.workbench.events.ids_at_playhead)
    assert day.document.selected == day.document.events[0]
    press("Space")

    # 6: overlaps have lanes of their own, and an event stops at its end.
    assert len(day.workbench.timeline.events.rows) == 2
    press("Down", "Up", "Shift+Space")
    day.wait(lambda: not day.player.playing)
    sees(day.window, 24)

    # 7: one key accepts, saves and moves on.
    press("A")
    assert [event.status for event in day.saved("canoe")[:2]] == ["accepted", "draft"]
    assert day.document.selected.text.startswith("A man with an oar")


def correcting(day, press, sees, qapp):
    # 8: typed letters trigger no actions, and replaying or leaving keeps the caret.
    field = day.workbench.editor.caption
    press("Down", "Return", "End", "Left", *["Backspace"] * 3, text="small canoo")
    press("F5", "Ctrl+Space")
    day.wait(lambda: field.document().firstBlock().layout().formats())
    [mark] = field.document().firstBlock().layout().formats()
    assert field.toPlainText()[mark.start :][: mark.length] == "canoo"
    press("Backspace")
    qapp.sendEvent(field, QInputMethodEvent("え", []))
    press("Return")  # belongs to the input method
    assert field.hasFocus()
    chosen = QInputMethodEvent()
    chosen.setCommitString("e")
    qapp.sendEvent(field, chosen)
    press("Return")
    event = day.saved("canoe")[2]
    assert (event.text, event.draft.text) == (
        "A man sits in a small canoe.",
        "A man sits in a car.",
    )

    # 9: the start is the frame on screen, other events stay, and that frame comes back.
    before = day.saved("canoe")
    press("Left", "Left", "Left")  # saving the caption has moved on to the next draft
    sees(day.window, 122)
    press("I", "Down", "Up")
    sees(day.window, 122)
    after = day.saved("canoe")
    assert (after[3].span, after[:3], after[4:]) == (span(4.88, 10), before[:3], before[4:])
    for key, index in (("Shift+O", 249), ("Shift+I", 122)):
        press(key)
        day.wait(lambda: not day.player.playing)
        sees(day.window, index)
    day.wait(lambda: day.window.services.previews.scanned_us == 24e6)
    press("C")
    cuts_us = day.window.services.previews.cuts_us
    assert day.player.time_us == min(cuts_us, key=lambda cut_us: abs(cut_us - 4.88e6))


def splitting_and_suggesting(day, press, qapp):
    # 10: halves know their origin, and suggestions overwrite nothing.
    original = day.document.selected
    press("Down", "Up", "Shift+Right", "Shift+Right", "S")
    halves = [event for event in day.saved("canoe") if event.origins == (original.id,)]
    assert [half.span for half in halves] == [span(4.88, 6.88), span(6.88, 10)]
    press("R", "Return", "Ctrl+A", text="He wav")
    day.wait(lambda: day.jobs.current is None)
    press(text="es.")
    offered = day.workbench.editor.suggestions.texts
    assert len({*offered, original.text}) == 4
    press("Ctrl+S", "Esc", "2")
    assert day.document.selected.text == offered[1]
    press("Ctrl+Z", "Up", "M")
    assert (day.document.selected.span, day.document.selected.text) == (
        span(4.88, 10),
        "He paddles and waves. He waves.",
    )

    # 11: rejections are kept, and a key finds what no event covers.
    press("A", "Del", "Home", "G", "N", text="He drifts.")
    press("Return")
    assert qapp.activeModalWidget() is None
    assert [(e.span, e.status) for e in day.saved("canoe")[4:6]] == [
        (span(10, 12), "rejected"),
        (span(10, 16), "written"),
    ]


def finishing_videos(day, press, in_dialog, sees):
    # 12: a flag keeps its note.
    press("F", text="Or is he stuck?")
    press("Return")
    assert day.saved("canoe")[5].flag == "Or is he stuck?"

    # 13: undecided events are pointed out, never accepted, and no events is a result too.
    press("Ctrl+Return")
    assert "undecided or without a caption: 2" in day.status_text
    press("A", "Ctrl+Return", "Ctrl+Return")
    assert day.saved("canoe")[-1].status == "draft"
    assert (day.document.video.name, day.player.speed) == ("phone", 2)
    sees(day.window, 0)
    press("Del", "Ctrl+Return")
    assert day.document.video.name == "silent"

    def give_reason(_):
        press(text="Too dark")
        press("Return")

    in_dialog("Ctrl+K", give_reason)
    assert row_texts(day.workbench.videos.list) == [  # the order has not shifted
        "silent: Skipped: Too dark",
        "canoe: Finished, 1 undecided; 1 flagged",
        "phone: Finished, no events",
    ]


def undo_replace_and_export(day, press, in_dialog, dvcapp, tmp_path):
    # 14: after a restart, undo goes back to the other video and says what it undid.
    press("Ctrl+Q")
    day.start(day.path)
    press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert day.status_text == "Undone: reject, in phone at 0:00.000–0:06.000"
    assert (day.document.video.name, day.document.selected.status) == ("phone", "draft")
    press("Ctrl+Y", "Ctrl+Shift+Z")

    # 15: a replacement is previewed, reviews nothing, and is one undo step.
    before = day.saved("canoe"), day.saved("silent")

    def replace_oars(dialog):
        press(text="oar")
        press("Return", text="paddle")
        assert [dialog.preview.topLevelItem(n).text(3) for n in range(3)] == [
            "A man with an paddle is on a lake.",
            "Paddle in hand, he lands.",
            "A man holds an paddle and a.",
        ]
        assert (day.saved("canoe"), day.saved("silent")) == before
        press("Return")

    in_dialog("Ctrl+H", replace_oars)
    assert [(e.text, e.status) for e in day.saved("silent")] == [
        ("A man holds an paddle and a.", "draft")
    ]
    press("Ctrl+Z")
    assert (day.saved("canoe"), day.saved("silent")) == before

    # 16: with the window still open, a copy of the one file holds every edit.
    copy = shutil.copy(day.path, tmp_path / "handed_over.dvcproj")
    with Project(copy) as project:
        video = project.require_video("canoe")
        assert project.load_events(video.id, "me") == day.saved("canoe")
        assert RevisionKind.REPLACED in {r.fate for r in project.history.revisions(video.id, "me")}

    # 17: the counts show, the file is small, and its flags and empty video reach an export.
    assert day.workbench.videos.totals.text().split() == "2 done, 1 flagged, 1 remaining".split()  # noqa: SIM905
    assert copy.stat().st_size < 500_000
    assert '"flag": "Or is he stuck?"' in dvcapp("export", "-p", copy, "-f", "jsonl", "-o", "-")[1]
    labels = json.loads(dvcapp("export", "-p", copy, "-f", "activitynet", "-o", "-")[1])
    assert {name: len(entry["sentences"]) for name, entry in labels.items()} == {
        "canoe": 5,
        "phone": 0,
    }
