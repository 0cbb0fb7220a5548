"""The menu bar: every menu from left to right, and every action by its id."""

from dvcapp.ui.actions import (
    dataset,
    edit,
    file,
    go,
    help,
    inspect,
    model,
    play,
    tracks,
    video,
    view,
)

MENUS = (
    file.MENU,
    edit.MENU,
    play.MENU,
    go.MENU,
    tracks.MENU,
    video.MENU,
    model.MENU,
    dataset.MENU,
    inspect.MENU,
    view.MENU,
    help.MENU,
)
ACTIONS = {action.id: action for menu in MENUS for action in menu.actions}
