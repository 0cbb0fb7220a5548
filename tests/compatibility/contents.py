"""All that can be read from a project, and all that a program can call, as plain values."""

import inspect
import json
import sqlite3
from contextlib import closing
from dataclasses import asdict

import typer
from helpers import add_video

from dvcapp import api
from dvcapp.cli.program import build_app
from dvcapp.store.project import Project


def plain(value):
    """Return a value as it would come back from a JSON file."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def columns_after_a_write(path):
    """Return a project's tables, indexes and triggers, once a write has upgraded it."""
    with Project(path, create=True) as project:
        add_video(project, "another")
    columns = """SELECT m.type, m.name, c.name, c.type, c."notnull", c.pk
        FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c ORDER BY 2, 3"""
    return query(path, columns)


def contents_of(path):
    with Project(path) as project:
        names, history = sorted(project.history.annotators()), project.history
        videos = project.videos.all()
        steps = {
            f"{name} {video.name} {event.span}": [
                (step.time, step.label, step.undone, step.revision.text)
                for step in history.event_history(video.id, name, event)
            ]
            for name in names
            for video in videos
            for event in project.load_events(video.id, name)
        }
        found = {
            "videos": [asdict(v) | {"path": v.path and v.path.name} for v in videos],
            "terms": asdict(project.settings),
            "strength": [run.strength for work in project.load_annotations() for run in work.runs],
            "verdicts": {
                n: {k: asdict(v) for k, v in history.decisions_by_video(n).items()} for n in names
            },
            "redo": {name: (c := history.next_redo(name)) and c.label for name in names},
            "steps": steps,
        }
    found["events"] = {name: api.events(path, annotator=name) for name in names}
    return plain(found | {"traces": api.traces(path, every_run=True)})


def surface():
    """Each command's flags and whether they are required, and each public name's arguments."""
    group = typer.main.get_command(build_app(None, None))
    commands = {
        name: {
            flag: each.required
            for each in command.params
            for flag in each.opts + each.secondary_opts
        }
        for name, command in {"": group, **group.commands}.items()
    }
    functions = {
        name: {
            each.name: [each.kind.name, place, repr(each.default)]
            for place, each in enumerate(inspect.signature(getattr(api, name)).parameters.values())
        }
        for name in api.__all__
    }
    return plain({"commands": commands, "api": functions})


def lacks(now, then, place=""):
    """Return where `now` has lost or changed anything of `then`. It may have more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [
            fault
            for key, value in then.items()
            for fault in (lacks(now[key], value, f"{place}/{key}") if key in now else [key])
        ]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [fault for pair in zip(now, then, strict=True) for fault in lacks(*pair, place)]
    close = isinstance(then, float) and isinstance(now, float) and abs(now - then) < 1e-6
    return [] if close or now == then else [place]
