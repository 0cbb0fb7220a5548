"""What a process does until it is killed. It prints a line for whatever it has confirmed.

Each activity calls `ready` once it has started up, which starts the clock for the kill.
"""

import itertools
import json
import os
import sys

from dvcapp import api
from dvcapp.__main__ import main


def run(activity, arguments, environment, output, pipe):
    """Do an activity, with standard output and error in the files `output`.out and `output`.err."""
    os.environ.update(environment)
    for stream, suffix in ((sys.__stdout__, ".out"), (sys.__stderr__, ".err")):
        with output.with_suffix(suffix).open("wb") as file:
            os.dup2(file.fileno(), stream.fileno())
    activity(lambda: pipe.send("ready"), *arguments)
    pipe.send("done")


def command(ready, *arguments):
    ready()
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as ending:
        assert not ending.code


def edit_in_window(ready, project):
    """Choose an action, switch `success` and type a caption, again and again."""
    from PySide6.QtCore import Qt
    from PySide6.QtTest import QTest

    from dvcapp.core.jobs import RuntimeConfig
    from dvcapp.ui import application
    from dvcapp.workflows.models import ModelSelection

    model = ModelSelection.from_names([], RuntimeConfig())
    window = application.show_window([], project, model, "me", restore_model=False)
    assert QTest.qWaitForWindowActive(window)

    def save_with(key):
        QTest.keyClick(window.focusWidget(), key)
        assert window.document.writer.flush()
        assert window.status.announcement.text().startswith("Saved")
        _confirm(window.document.selected.text, window.document.selected)

    ready()
    for number in itertools.count():
        save_with(str(1 + number % 7))
        save_with("8")
        QTest.keyClick(window.focusWidget(), Qt.Key.Key_Return)
        window.focusWidget().selectAll()
        QTest.keyClicks(window.focusWidget(), f"Caption {number}")
        save_with(Qt.Key.Key_Return)


def edit_in_script(ready, project):
    """Correct an event on the default track, and one on another track, again and again."""
    handle = api.open_project(project, annotator="me")
    [event] = handle.events()
    episode = handle.add_event("v", 0, 12, "An episode.", track="episode")
    _confirm(episode.caption, episode)
    ready()
    for number in itertools.count():
        event = handle.edit(event, caption=f"Caption {number}", fields={"success": number % 2 == 0})
        _confirm(event.caption, event)
        outcome = ("success", "partial", "failure")[number % 3]
        episode = handle.edit(episode, fields={"outcome": outcome})
        _confirm(episode.caption, episode)


def migrate(ready, project):
    """Make the first change to a project in format 1, which backs it up and upgrades it."""
    handle = api.open_project(project, annotator="me")
    handle.videos()
    ready()
    event = handle.add_event("soup", 0, 1, "The first change.")
    _confirm(event.caption, event)


def _confirm(caption, event):
    print(json.dumps([caption, event.track, dict(event.fields)]), flush=True)
