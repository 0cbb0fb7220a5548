"""The Video menu: finishing a video, moving through the list, finding moments and verifying."""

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


MENU.separator()


def _has_hit(context: ActionContext) -> bool:
    return context.services.finder.current is not None


def _has_better_span(context: ActionContext) -> bool:
    result = context.services.verifier.selected_support
    return result is not None and result.better_span is not None


@MENU.action(
    "find_moments",
    "Find moments by what they show",
    keys=["Ctrl+P"],
    enabled_when=has_video,
)
def find_moments(context: ActionContext) -> None:
    workbench = context.workbench
    workbench.show_find_panel(with_video_search=workbench.videos.search.hasFocus())


@MENU.action(
    "add_hit",
    "Add the found moment as an event",
    keys=["Ctrl+N", "Ins"],
    enabled_when=_has_hit,
    icon="add",
    button_text="Add as event",
)
def add_hit(context: ActionContext) -> None:
    context.services.finder.add_event()


MENU.separator()


@MENU.action("verify", "Verify this video's captions", keys=["Shift+V"], enabled_when=has_video)
def verify_video(context: ActionContext) -> None:
    context.services.verifier.verify_shown_video()


@MENU.action("verify_all", "Verify the captions of all videos", enabled_when=has_video)
def verify_all_videos(context: ActionContext) -> None:
    context.services.verifier.verify_all()


MENU.toggle("verify_always", "Verify captions automatically", checked=False)


@MENU.action(
    "better_span",
    "Move the event to the span that fits better",
    keys=["Shift+T"],
    enabled_when=_has_better_span,
)
def move_to_better_span(context: ActionContext) -> None:
    context.services.verifier.move_to_better_span()
    context.services.navigation.go_to_selected()
