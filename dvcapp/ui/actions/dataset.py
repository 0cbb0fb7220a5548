"""The Dataset menu: assigning work, quality checks, adjudication and reports."""

from functools import partial

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.quality import adjudication
from dvcapp.core.splits import STANDARD_SPLITS
from dvcapp.ui.actions.context import ActionContext, has_project, has_video
from dvcapp.ui.actions.spec import MenuId, MenuSpec
from dvcapp.ui.dialogs import questions

MENU = MenuSpec(MenuId.DATASET, "&Dataset")

# A case's annotators in these positions have an action, whose id is "take_" and the ordinal.
ANNOTATOR_ORDINALS = "first", "second", "third", "fourth", "fifth", "sixth"

_NO_SPLIT = ""


def _has_case(context: ActionContext) -> bool:
    return context.services.quality.current_case is not None


def _has_spot_check_item(context: ActionContext) -> bool:
    return context.services.quality.current_spot_check is not None


@MENU.action("hand_out", "Assign videos to annotators…", enabled_when=has_video)
def assign_videos(context: ActionContext) -> None:
    from dvcapp.ui.dataset import team_dialogs

    team_dialogs.assign_videos(context.window, context.services)


@MENU.action(
    "merge_returns", "Merge returned packages…", keys=["Ctrl+Shift+M"], enabled_when=has_project
)
def merge_returned_packages(context: ActionContext) -> None:
    context.exchange.merge_returns()


@MENU.action("work_as", "Switch annotator…", enabled_when=has_project)
def switch_annotator(context: ActionContext) -> None:
    document = context.document
    names = [document.annotator]
    names += sorted(document.read(lambda project: project.history.annotators()) or ())
    question = "Whose events do you want to see and edit?"
    answer = questions.ask_choice(context.window, "Switch annotator", question, names)
    name = normalize_whitespace(answer or "")
    if name:
        document.refresh(name)


MENU.separator()


@MENU.action("checks", "Run quality checks", keys=["Ctrl+Shift+C"], enabled_when=has_project)
def show_checks(context: ActionContext) -> None:
    context.workbench.show_dataset_list("checks")


@MENU.action(
    "spot_check", "Spot-check a random sample", keys=["Ctrl+Shift+S"], enabled_when=has_project
)
def show_spot_check(context: ActionContext) -> None:
    context.workbench.show_dataset_list("spot_check")


@MENU.action(
    "next_item",
    "Next item in the Dataset panel",
    keys=["P"],
    enabled_when=has_project,
    auto_repeat=True,
)
def next_item(context: ActionContext) -> None:
    context.services.quality.step(1)


@MENU.action(
    "previous_item",
    "Previous item in the Dataset panel",
    keys=["Shift+P"],
    enabled_when=has_project,
    auto_repeat=True,
)
def previous_item(context: ActionContext) -> None:
    context.services.quality.step(-1)


@MENU.action(
    "send_back",
    "Send back to the annotator with a note…",
    keys=["U"],
    enabled_when=_has_spot_check_item,
    button_text="Send back…",
)
def send_back(context: ActionContext) -> None:
    note = questions.ask_text(context.window, "Send back", "What should the annotator look at?")
    if note is not None:
        context.services.quality.send_back(note)


MENU.separator()


@MENU.action("cases", "Adjudicate cases", keys=["Ctrl+J"], enabled_when=has_project)
def show_cases(context: ActionContext) -> None:
    context.workbench.show_dataset_list("cases")


@MENU.action(
    "settle_easy", "Settle the easy cases…", enabled_when=has_project, button_text="Easy cases…"
)
def settle_easy_cases(context: ActionContext) -> None:
    explanation = f"{adjudication.EASY_CASE_RULE}\n\nThis can be undone."
    if questions.confirm(context.window, "Settle the easy cases", explanation):
        context.services.quality.adjudicate_easy()


@MENU.action(
    "settle_in_bulk",
    "Settle by majority or by annotator…",
    keys=["Ctrl+Shift+J"],
    enabled_when=has_project,
    button_text="Vote or prefer…",
)
def settle_in_bulk(context: ActionContext) -> None:
    from dvcapp.ui.dataset import team_dialogs

    team_dialogs.settle_in_bulk(context.window, context.services)


MENU.submenu("Settle the current case")


@MENU.action("take_first", "Keep the first annotator's version", keys=["J"], enabled_when=_has_case)
def keep_first(context: ActionContext) -> None:
    context.services.quality.adjudicate(0)


@MENU.action(
    "take_second", "Keep the second annotator's version", keys=["K"], enabled_when=_has_case
)
def keep_second(context: ActionContext) -> None:
    context.services.quality.adjudicate(1)


def _keep_version(context: ActionContext, position: int) -> None:
    context.services.quality.adjudicate(position)


def _has_version(context: ActionContext, position: int) -> bool:
    case = context.services.quality.current_case
    return case is not None and position < len(case.events_by_annotator)


# Every letter has an action, so the annotators after J and K get their position as a digit.
for _position, _ordinal in enumerate(ANNOTATOR_ORDINALS[2:], start=2):
    MENU.action(
        f"take_{_ordinal}",
        f"Keep the {_ordinal} annotator's version",
        keys=[f"Alt+{_position + 1}"],
        enabled_when=partial(_has_version, position=_position),
    )(partial(_keep_version, position=_position))


@MENU.action("take_combined", "Combine the annotators' changes", keys=["D"], enabled_when=_has_case)
def keep_combined(context: ActionContext) -> None:
    context.services.quality.adjudicate(adjudication.Resolution.COMBINED)


@MENU.action("take_both", "Keep both versions", keys=["B"], enabled_when=_has_case)
def keep_both(context: ActionContext) -> None:
    context.services.quality.adjudicate(adjudication.Resolution.BOTH)


@MENU.action("take_neither", "Keep neither version", keys=["X"], enabled_when=_has_case)
def keep_neither(context: ActionContext) -> None:
    context.services.quality.adjudicate(adjudication.Resolution.NEITHER)


@MENU.action(
    "edit_first", "Keep the first version and edit it", keys=["Shift+J"], enabled_when=_has_case
)
def keep_and_edit_first(context: ActionContext) -> None:
    context.services.quality.adjudicate(0, editing=True)


@MENU.action(
    "edit_second", "Keep the second version and edit it", keys=["Shift+K"], enabled_when=_has_case
)
def keep_and_edit_second(context: ActionContext) -> None:
    context.services.quality.adjudicate(1, editing=True)


MENU.separator()


# The reports are imported late, because the scorers that they need would slow the window's start.
@MENU.action("overview", "Team overview…", enabled_when=has_project)
def show_overview(context: ActionContext) -> None:
    from dvcapp.ui.dataset.overview_dialog import OverviewDialog

    project = context.document.project
    if context.document.save_all() and project is not None:
        OverviewDialog(context.window, project.path).ask()


@MENU.action("agreement", "Annotator agreement and acceptance rates…", enabled_when=has_project)
def show_agreement(context: ActionContext) -> None:
    from dvcapp.ui.dataset import reports

    project = context.document.project
    if context.document.save_all() and project is not None:
        reports.show_agreement(context.window, project.path)


@MENU.action("scores", "Score predictions against references…")
def show_scores(context: ActionContext) -> None:
    from dvcapp.ui.dataset import reports

    project = context.document.project
    if context.document.save_all():
        reports.show_scores(context.window, project.path if project else None)


@MENU.action("changes", "Changes since an earlier version…", enabled_when=has_project)
def show_changes(context: ActionContext) -> None:
    from dvcapp.ui.dataset import reports

    project = context.document.project
    if context.document.save_all() and project is not None:
        reports.show_changes(context.window, project.path)


MENU.separator()


@MENU.action("set_split", "Set this video's split…", enabled_when=has_video)
def set_split(context: ActionContext) -> None:
    document = context.document
    current_splits = document.video.splits if document.video else ()
    used_splits = sorted(document.videos.split_names())
    options = [*current_splits, *used_splits, *STANDARD_SPLITS, _NO_SPLIT]
    question = "Which split is this video in? It is removed from any other."
    split = questions.ask_choice(context.window, "Set the split", question, options)
    if split is not None:
        context.services.quality.set_split(split)


@MENU.action("random_split", "Split the videos at random…", enabled_when=has_video)
def split_at_random(context: ActionContext) -> None:
    from dvcapp.ui.dataset import team_dialogs

    team_dialogs.split_at_random(context.window, context.services)
