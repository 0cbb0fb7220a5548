"""The Model menu: suggestions, drafting, fine-tuning and the choice of model."""

from functools import partial

from dvcapp.ui.actions.context import ActionContext, has_event, has_media, has_project, has_video
from dvcapp.ui.actions.spec import SUGGESTION_ACTION_IDS, MenuId, MenuSpec
from dvcapp.ui.inference.model_settings import model_to_settings

MENU = MenuSpec(MenuId.MODEL, "&Model")


def _has_running_job(context: ActionContext) -> bool:
    return context.services.shown_jobs.current is not None


def _has_finetuning_report(context: ActionContext) -> bool:
    return context.services.finetuning.report is not None


def _has_previous_model(context: ActionContext) -> bool:
    return bool(context.document.project_settings.models)


@MENU.action(
    "suggest",
    "Suggest other captions",
    keys=["R", "Ctrl+R"],
    enabled_when=has_event,
    button_text="Suggest",
)
def suggest_captions(context: ActionContext) -> None:
    context.services.draft_scheduler.suggest()


def use_suggestion(context: ActionContext, index: int) -> None:
    context.services.review.take_suggestion(index)


for _number, _action_id in enumerate(SUGGESTION_ACTION_IDS, start=1):
    _register = MENU.action(
        _action_id,
        f"Use suggestion {_number}",
        keys=[str(_number), f"Ctrl+{_number}"],
        enabled_when=has_event,
    )
    _register(partial(use_suggestion, index=_number - 1))

MENU.separator()


@MENU.action(
    "draft", "Draft this video", keys=["Ctrl+D"], enabled_when=has_media, button_text="Draft"
)
def draft_video(context: ActionContext) -> None:
    context.services.draft_scheduler.draft()


@MENU.action(
    "draft_all", "Draft all remaining videos", keys=["Ctrl+Shift+D"], enabled_when=has_video
)
def draft_all_videos(context: ActionContext) -> None:
    context.services.draft_scheduler.draft_all()


@MENU.action(
    "coarser", "Redraft with fewer, longer events", keys=["Ctrl+Down"], enabled_when=has_media
)
def redraft_coarser(context: ActionContext) -> None:
    scheduler = context.services.draft_scheduler
    scheduler.set_detail(scheduler.detail - 1)


@MENU.action("finer", "Redraft with more, shorter events", keys=["Ctrl+Up"], enabled_when=has_media)
def redraft_finer(context: ActionContext) -> None:
    scheduler = context.services.draft_scheduler
    scheduler.set_detail(scheduler.detail + 1)


@MENU.action(
    "cancel",
    "Cancel the model's jobs",
    keys=["Ctrl+."],
    enabled_when=_has_running_job,
    button_text="Cancel",
)
def cancel_jobs(context: ActionContext) -> None:
    context.services.shown_jobs.cancel()


MENU.separator()


@MENU.action("choose_model", "Choose the model…", keys=["Ctrl+M"], mac_keys=["Meta+M"])
def choose_model(context: ActionContext) -> None:
    from dvcapp.ui.dialogs.model import ModelDialog

    services = context.services
    dialog = ModelDialog(context.window, services.finetuning.default_model, services.devices)
    if dialog.exec():
        services.settings.set("model", model_to_settings(dialog.model))
        services.finetuning.set_default_model(dialog.model)
        shortcut = context.actions.shortcut_hint("draft")
        context.announce(f"New drafts come from {dialog.model.name}. Press {shortcut} to draft")
    dialog.deleteLater()


@MENU.action(
    "prompt", "Prompt, language and frames…", keys=["Ctrl+Shift+G"], enabled_when=has_project
)
def edit_prompt(context: ActionContext) -> None:
    from dvcapp.ui.dialogs.prompt import PromptDialog

    services = context.services
    document = context.document
    dialog = PromptDialog(context.window, document, services.jobs, services.draft_scheduler.model)
    if dialog.exec() and document.project is not None:
        document.update_settings(dialog.changes, on_saved=partial(_announce_saved, context))
    dialog.deleteLater()


def _announce_saved(context: ActionContext) -> None:
    shortcut = context.actions.shortcut_hint("draft")
    context.announce(f"Saved. Press {shortcut} to draft this video with the new settings")


@MENU.action("hints", "Topic, glossary and speech…", keys=["Ctrl+G"], enabled_when=has_project)
def edit_prompt_context(context: ActionContext) -> None:
    from dvcapp.ui.dialogs.prompt_context import ask_prompt_context

    document = context.document
    changes = ask_prompt_context(context.window, document.project_settings)
    if changes is None or document.project is None:
        return
    context.services.transcription.allow_download(changes["speech_model"])
    document.update_settings(changes, on_saved=partial(_announce_saved, context))


MENU.separator()


@MENU.action("learn", "Fine-tune on my corrections", keys=["Ctrl+Shift+L"], enabled_when=has_video)
def start_finetuning(context: ActionContext) -> None:
    context.services.finetuning.start()


@MENU.action(
    "lesson",
    "Show fine-tuning results…",
    keys=["Ctrl+Shift+R"],
    enabled_when=_has_finetuning_report,
)
def show_finetuning_results(context: ActionContext) -> None:
    """Show the report and, if the fine-tuned model is better, offer to switch to it."""
    from dvcapp.ui.dialogs.form import PreviewDialog

    finetuning = context.services.finetuning
    if finetuning.report is None:
        return
    blocks = finetuning.report.to_blocks()
    candidate = finetuning.candidate_checkpoint
    button = "Use this model and redraft unreviewed events" if candidate else None
    dialog = PreviewDialog(
        context.window, "Fine-tuning results", button, lambda _values: (blocks, candidate)
    )
    if dialog.ask():
        finetuning.activate_candidate()


@MENU.action("go_back", "Roll back to the previous model", enabled_when=_has_previous_model)
def roll_back_model(context: ActionContext) -> None:
    context.services.finetuning.roll_back()


MENU.separator()


def _longer_events_state(context: ActionContext) -> str:
    return "on" if context.document.project_settings.longer_events else "off"


@MENU.action(
    "longer_events",
    "Also draft longer, overlapping events",
    enabled_when=has_media,
    detail=_longer_events_state,
)
def switch_longer_events(context: ActionContext) -> None:
    """Switch the project's setting on or off, and then draft the shown video with it."""
    document = context.document
    changes = {"longer_events": not document.project_settings.longer_events}
    document.update_settings(changes, on_saved=context.services.draft_scheduler.draft_undecided)


MENU.toggle("draft_ahead", "Draft upcoming videos automatically", checked=True)
MENU.toggle("recaption", "Draft new words after a split or a retime", checked=True)
