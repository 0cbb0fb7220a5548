"""The Video menu: finishing or skipping a video, and moving through the list of videos."""

from dvcapp.ui.actions.context import ActionContext, has_project, has_video
from dvcapp.ui.actions.spec import MenuId, MenuSpec
from dvcapp.ui.dialogs import questions
from dvcapp.ui.widgets.dock import DockId

MENU = MenuSpec(MenuId.VIDEO, "V&ideo")


@MENU.action(
    "finish",
    "Mark as finished",
    keys=["Ctrl+Return", "Ctrl+Enter"],
    enabled_when=has_video,
    button_text="Finish",
)
def finish_video(context: ActionContext) -> None:
    context.services.review.finish()


@MENU.action("skip", "Skip with a reason…", keys=["Ctrl+K"], enabled_when=has_video)
def skip_video(context: ActionContext) -> None:
    reason = questions.ask_text(context.window, "Skip this video", "Why can it not be captioned?")
    if reason is not None:
        context.services.review.skip(reason)


@MENU.action("reopen", "Mark as not finished", keys=["Ctrl+Shift+K"], enabled_when=has_video)
def reopen_video(context: ActionContext) -> None:
    context.services.review.reopen()


MENU.separator()


@MENU.action("previous_video", "Previous video", keys=["PgUp"], enabled_when=has_video)
def previous_video(context: ActionContext) -> None:
    context.services.navigation.step_video(-1)


@MENU.action("next_video", "Next video", keys=["PgDown"], enabled_when=has_video)
def next_video(context: ActionContext) -> None:
    context.services.navigation.step_video(1)


@MENU.action("filter", "Filter the video list", keys=["Ctrl+L"], enabled_when=has_project)
def filter_videos(context: ActionContext) -> None:
    context.workbench.docks[DockId.VIDEOS].reveal()
    context.workbench.videos.open_filter_menu()


@MENU.action("find", "Find a video", keys=["Ctrl+F"], enabled_when=has_project)
def find_video(context: ActionContext) -> None:
    context.workbench.docks[DockId.VIDEOS].reveal()
    context.workbench.videos.start_search()
