"""The Help menu."""

from dvcapp.ui.actions.context import ActionContext
from dvcapp.ui.actions.spec import MenuId, MenuSpec
from dvcapp.ui.dialogs import questions

MENU = MenuSpec(MenuId.HELP, "&Help")


@MENU.action("keys", "Keyboard shortcuts…", keys=["F1"])
def edit_shortcuts(context: ActionContext) -> None:
    from dvcapp.ui.dialogs.keys import ShortcutsDialog

    dialog = ShortcutsDialog(context.window, context.actions)
    dialog.exec()
    dialog.deleteLater()


@MENU.action("about", "About dvcapp")
def show_about(context: ActionContext) -> None:
    questions.show_about(context.window)
