"""The View menu: subtitles, timeline zoom and lanes, the theme and the panel layout."""

from dvcapp.ui.actions.context import ActionContext, has_event, has_media, has_project, has_video
from dvcapp.ui.actions.spec import MenuId, MenuSpec

MENU = MenuSpec(MenuId.VIEW, "&View")

_ZOOM_FACTOR = 1.5

MENU.toggle("subtitles", "Show captions on the video", keys=["V"], checked=True)


@MENU.action("history", "Show α, and then the edit history", keys=["Y"], enabled_when=has_project)
def toggle_details_tab(context: ActionContext) -> None:
    context.workbench.toggle_details_tab()


MENU.separator()


@MENU.action(
    "zoom_in", "Zoom in", keys=["Ctrl++", "Ctrl+="], enabled_when=has_video, auto_repeat=True
)
def zoom_in(context: ActionContext) -> None:
    context.workbench.timeline.zoom(_ZOOM_FACTOR)


@MENU.action("zoom_out", "Zoom out", keys=["Ctrl+-"], enabled_when=has_video, auto_repeat=True)
def zoom_out(context: ActionContext) -> None:
    context.workbench.timeline.zoom(1 / _ZOOM_FACTOR)


@MENU.action("zoom_event", "Zoom to the selected event", keys=["Z"], enabled_when=has_event)
def zoom_to_event(context: ActionContext) -> None:
    event = context.document.selected
    if event is not None:
        context.workbench.timeline.zoom_to(event.span)


@MENU.action(
    "zoom_all", "Zoom to the whole video", keys=["Shift+Z", "Ctrl+0"], enabled_when=has_video
)
def zoom_to_video(context: ActionContext) -> None:
    context.workbench.timeline.zoom_all()


MENU.separator()


@MENU.action(
    "picture_zoom_in",
    "Enlarge the picture",
    keys=["Alt++", "Alt+="],
    enabled_when=has_media,
    auto_repeat=True,
)
def enlarge_picture(context: ActionContext) -> None:
    context.workbench.video_view.zoom_by(_ZOOM_FACTOR)


@MENU.action(
    "picture_zoom_out",
    "Shrink the picture",
    keys=["Alt+-"],
    enabled_when=has_media,
    auto_repeat=True,
)
def shrink_picture(context: ActionContext) -> None:
    context.workbench.video_view.zoom_by(1 / _ZOOM_FACTOR)


@MENU.action("picture_fit", "Show the whole picture", keys=["Alt+0"], enabled_when=has_media)
def fit_picture(context: ActionContext) -> None:
    context.workbench.video_view.reset_zoom()


MENU.separator()
MENU.toggle("follow", "Follow the playhead", checked=True)
MENU.toggle("snap", "Snap to scene cuts and events", checked=True)
MENU.toggle("spectrogram", "Show the spectrogram", checked=True)
MENU.toggle("speech", "Show the speech lane", checked=True)
MENU.separator()
MENU.toggle("researcher", "Researcher’s layout", keys=["Shift+Y"], checked=False)
MENU.toggle("light", "Light theme", keys=["Ctrl+T"], checked=False)


@MENU.action("reset_layout", "Reset the panel layout", enabled_when=has_project)
def reset_layout(context: ActionContext) -> None:
    context.workbench.dock_layout.reset()
