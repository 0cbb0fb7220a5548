"""What scripts and plug-ins can rely on, as plain values that `lacks` can compare."""

import dataclasses
import inspect

from compatibility.contents import surface

from dvcapp import api, plugins
from dvcapp.core.annotation.instruction import PROMPT_PRESETS
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.core.traces.charts import PLOT_TITLES
from dvcapp.ui.actions.menus import ACTIONS


def interface():
    """Return the commands' flags, the API's members, and the names in options and settings."""
    tables = plugins.COMMANDS, plugins.FORMATS, plugins.CAPTIONERS, plugins.NETWORKS
    formats = {name: plugins.FORMATS.load(name) for name in plugins.FORMATS.built_in}
    return {
        "commands": surface()["commands"],
        "api": {name: describe(getattr(api, name)) for name in api.__all__},
        "entry points": {table.group: _as_keys(table.built_in) for table in tables},
        "formats": {name: _abilities(each) for name, each in formats.items()},
        "templates": _as_keys(TEMPLATES),
        "prompt presets": _as_keys(PROMPT_PRESETS),
        "plots": _as_keys(PLOT_TITLES),
        "actions": _as_keys(ACTIONS),  # users' settings store shortcuts and toggles by these ids
    }


def describe(value):
    """Return a function's parameters, or those of a class with its public members."""
    description = {"parameters": _parameters(value)} if callable(value) else {}
    if inspect.isclass(value):
        names = [name for name in dir(value) if _is_public(name)]
        members = {name: describe(getattr(value, name)) for name in names}
        if dataclasses.is_dataclass(value):
            members |= {field.name: {} for field in dataclasses.fields(value)}
        description["members"] = members
    return description


def newly_required(now, then):
    """Return the parameters of `now` that a call which suited `then` would leave out."""
    added = []
    if "parameters" in then:
        for name, parameter in now["parameters"].items():
            if name not in then["parameters"] and parameter.get("required"):
                added.append(name)
    for name, member in then.get("members", {}).items():
        added += newly_required(now["members"][name], member)
    return added


def keys_of(value):
    """Return the keys of parsed JSON at every depth, without the values. A list's are united."""
    keys = {}
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, list):
            keys = _united(keys, keys_of(item))
        elif isinstance(item, dict):
            keys = _united(keys, {key: keys_of(each) for key, each in item.items()})
    return {"[]": keys} if isinstance(value, list) and keys else keys


def _united(first, second):
    return {key: _united(first.get(key, {}), second.get(key, {})) for key in first | second}


def _parameters(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a method that a built-in base class provides
        return {}
    described = {}
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.default is parameter.empty:
            described[parameter.name] = {"required": True}
        else:
            described[parameter.name] = {"default": repr(parameter.default)}
        if parameter.kind is not parameter.KEYWORD_ONLY:
            described[parameter.name]["position"] = position
    return described


def _is_public(name):
    return not name.startswith("_") or name in ("__enter__", "__exit__")


def _abilities(format_):
    names = "read", "write", "detect", "supports_tracks", "supports_fields", "supports_clips"
    abilities = _as_keys(name for name in names if getattr(format_, name))
    return abilities | {"aliases": _as_keys(format_.aliases)}


def _as_keys(names):
    """Return names as a dict, because `lacks` lets a dict grow, and not a list."""
    return dict.fromkeys(names, True)
