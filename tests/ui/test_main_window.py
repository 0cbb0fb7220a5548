"""The main window: remembered shortcuts and layout, themes, accessibility and size."""

from types import SimpleNamespace

import pytest
from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QAbstractButton, QWidget

from dvcapp.core.annotation.records import EventStatus
from dvcapp.core.quality.review_progress import ReviewStage
from dvcapp.system.paths import data_folder
from dvcapp.ui.widgets import icons, theme


def test_a_key_is_rebound_on_f1_and_remembered(window, new_window, project, in_dialog, press):
    def rebind(dialog):
        press(text="accept")
        press("Return", "Return", "S")
        assert dialog.items["accept"].text(1) == "S"
        assert "taken from “Split" in dialog.message.text()
        press("Esc")

    in_dialog("F1", rebind)
    window.close()
    reopened = new_window(project.path)
    press("A", "S")
    assert [event.status for event in reopened.document.events] == ["accepted", "draft", "draft"]
    assert reopened.action_collection["accept"].toolTip() == "Accept (S)"
    reopened.action_collection.reset_keys()
    assert reopened.action_collection.keys("split") == ["S"]


def test_panels_and_theme_are_remembered_and_the_welcome_page_leads_back(
    window, new_window, project, press
):
    workbench = window.workbench
    workbench.addDockWidget(Qt.DockWidgetArea.TopDockWidgetArea, workbench.docks["Timeline"])
    workbench.docks["Videos"].close()
    press("Ctrl+T")
    window.close()
    reopened = new_window()
    assert reopened.welcome.recent.texts == [str(project.path)]
    press("Return")
    workbench = reopened.workbench
    assert (
        workbench.dockWidgetArea(workbench.docks["Timeline"]) == Qt.DockWidgetArea.TopDockWidgetArea
    )
    visible = [name for name, dock in workbench.docks.items() if dock.isVisible()]
    assert visible == ["Events", "Timeline"]
    assert theme.current is theme.LIGHT
    reopened.action_collection["reset_layout"].trigger()
    assert (
        workbench.dockWidgetArea(workbench.docks["Timeline"])
        == Qt.DockWidgetArea.BottomDockWidgetArea
    )


def test_damaged_settings_give_the_defaults(window, new_window, project, qtbot):
    window.close()
    path = data_folder() / "settings.ini"
    lines = [line.partition("=") for line in path.read_text().splitlines()]
    path.write_text("\n".join(f"{key}=[{{" if equals else key for key, equals, _ in lines))
    reopened = new_window(project.path)
    qtbot.waitUntil(lambda: reopened.player.shown_index == 0)
    assert reopened.workbench.events.isVisible()


def test_everything_that_takes_the_focus_has_a_name(window):
    nameless = [
        widget
        for widget in window.findChildren(QWidget)
        if widget.isVisible()
        and widget.focusPolicy() & Qt.FocusPolicy.TabFocus
        and not (widget.focusProxy() or widget.accessibleName())
        and not (isinstance(widget, QAbstractButton) and widget.text())
    ]
    assert nameless == []


def test_the_window_fits_a_small_screen_with_every_part_showing(window, press):
    press("F", "Return", "Return", text=" A long addition." * 6)
    window.messages.add("A warning about /a/very/long/path " * 8)
    minimum = window.minimumSizeHint()
    assert minimum.width() <= 1200
    assert minimum.height() <= 700


def test_the_window_fits_a_full_hd_screen_at_twice_the_scale(window, press):
    press("Shift+Y", "F", "Return")
    minimum = window.minimumSizeHint()
    assert minimum.width() <= 952
    assert minimum.height() <= 500


def test_icons_are_drawn_for_dense_screens(qapp, monkeypatch):
    dense_screen = SimpleNamespace(devicePixelRatio=lambda: 3.0)
    monkeypatch.setattr(icons, "QGuiApplication", SimpleNamespace(screens=lambda: [dense_screen]))
    for name in ("_pixel_ratios", "_render_icon"):  # without their caches
        monkeypatch.setattr(icons, name, getattr(icons, name).__wrapped__)
    assert icons.icon("play").pixmap(QSize(18, 18), 3.0).width() == 54


@pytest.mark.parametrize("colours", [theme.DARK, theme.LIGHT])
def test_text_has_enough_contrast_and_status_has_a_mark(colours):
    def luminance(colour):
        channels = colour.getRgbF()[:3]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    for name in ("text", "muted", "red", "amber", "green", "blue", "violet", "flag"):
        for background in (colours.base, colours.window, colours.selection):
            low, high = sorted(map(luminance, (getattr(colours, name), background)))
            assert high / low >= 4.5, name  # WCAG AA
    for kind in (EventStatus, ReviewStage):
        assert len({theme.symbol_and_colour(state)[0] for state in kind}) == len(kind)
