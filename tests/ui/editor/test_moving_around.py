"""Where the window goes, what it shows there, and dialogs that are answered quickly."""

import pytest
from helpers import pixels, write_video
from PySide6.QtCore import QPointF
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QFileDialog, QToolButton

from dvcapp.ui.panels.video_view import VideoView
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets.dock import DockId

pytestmark = pytest.mark.usefixtures("scripted_runner")


def test_the_picture_follows_the_event_that_paging_or_a_search_selects(
    drafted, window_on, clip, tmp_path, press, qtbot
):
    other = write_video(tmp_path / "other.mp4", [0], 75)
    drafted(other, (0, 1, "A dog barks."), (1, 2, "A cat naps."), (2, 3, "一只狗在跑。"))
    window = window_on(clip, (0, 4, "All is red."), (4, 8, "All is green."))
    press("A", "PgDown", "PgUp")
    assert window.document.selected.text == "All is green."
    qtbot.waitUntil(lambda: window.player.shown_index == 100)

    for query, caption, frame in (("a CAT", "A cat naps.", 25), ("狗", "一只狗在跑。", 50)):
        press("Ctrl+F")
        window.workbench.videos.search.insert(query)
        press("Return")
        assert window.document.selected.text == caption
        qtbot.waitUntil(lambda frame=frame: window.player.shown_index == frame)


def test_an_export_beside_a_folder_of_its_name_gets_a_suffix(
    window, press, in_dialog, project, tmp_path, monkeypatch, qtbot
):
    elsewhere = tmp_path / "elsewhere"
    (elsewhere / project.path.stem).mkdir(parents=True)
    monkeypatch.chdir(elsewhere)
    press("A")
    in_dialog("Ctrl+E", lambda _: press("Return"))
    qtbot.waitUntil(lambda: not window.services.tasks.is_running)
    assert project.path.with_suffix(".jsonl").is_file()
    assert not project.path.with_suffix("").exists()


def test_an_enter_straight_after_typing_saves_the_topic(window, press, in_dialog, project, qtbot):
    def type_topic(dialog):
        dialog.fields["topic"].setFocus()
        press(text="long jump")
        press("Return")
        qtbot.waitUntil(lambda: not dialog.isVisible())

    in_dialog("Ctrl+G", type_topic)
    assert project.settings.topic == "long jump"


def test_alpha_is_one_key_away_and_each_layout_is_remembered(window, new_window, project, press):
    details, timeline = window.workbench.docks[DockId.DETAILS], window.workbench.timeline
    assert not details.isVisible()
    assert timeline.waveform.maximumHeight() <= 16  # the clip is silent
    assert timeline.filmstrip.height() > 60
    press("Y")
    assert window.workbench.alpha.isVisible()
    press("Y", "Y")
    assert not details.isVisible()
    press("Shift+Y")
    assert window.workbench.alpha.isVisible()
    window.workbench.docks[DockId.VIDEOS].close()
    window.close()

    docks = new_window(project.path).workbench.docks
    assert (docks[DockId.DETAILS].isVisible(), docks[DockId.VIDEOS].isVisible()) == (True, False)
    press("Shift+Y")
    assert (docks[DockId.DETAILS].isVisible(), docks[DockId.VIDEOS].isVisible()) == (False, True)


def test_a_stored_shortcut_outranks_a_new_default(new_window):
    UserSettings().set("keys/flag", ["Shift+A"])
    actions = new_window().action_collection
    assert (actions.keys("flag"), actions.keys("accept_rest")) == (["Shift+A"], [])


@pytest.fixture
def white_picture(qtbot):
    view = VideoView()
    qtbot.addWidget(view)
    view.resize(640, 360)
    image = QImage(640, 360, QImage.Format.Format_RGB32)
    image.fill("white")
    view.show_frame(image, False)
    return view


def test_long_captions_cover_little_of_the_picture(white_picture):
    white_picture.show_subtitles(["A very long caption. " * 60, "Another long one. " * 60])
    is_covered = (pixels(white_picture.grab().toImage())[..., 0] < 255).any(axis=1)
    assert 0 < is_covered.mean() <= 0.2


def test_the_picture_is_enlarged_around_the_mouse_and_stays_in_view(white_picture):
    white_picture.zoom_by(2, QPointF(160, 90))
    assert white_picture.frame_rect().getRect() == pytest.approx((-160, -90, 1280, 720))
    white_picture.zoom_by(0.1, QPointF(600, 300))
    assert white_picture.frame_rect().getRect() == pytest.approx((0, 0, 640, 360))


def test_the_file_dialogs_arrows_show_in_the_dark_theme(new_window):
    dialog = QFileDialog(new_window(), options=QFileDialog.Option.DontUseNativeDialog)
    for name in ("backButton", "forwardButton", "toParentButton"):
        button = dialog.findChild(QToolButton, name)
        button.ensurePolished()
        image = button.icon().pixmap(16).toImage().convertToFormat(QImage.Format.Format_ARGB32)
        arrow = pixels(image)[pixels(image)[..., 3] > 200]
        assert arrow[:, :3].mean() > 110
