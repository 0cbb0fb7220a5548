"""The `--format` and `--list-formats` options of `dvcapp import` and `dvcapp export`.

The help text does not list the formats, since building it would import them all and scan for
plug-ins whenever a command starts.
"""

from typing import Annotated

from typer import BadParameter, Exit, Option

from dvcapp.cli.printing import print_lines
from dvcapp.formats import registry


def importable_format_name(typed: str) -> str:
    """Return the registered name of a format that can be read, or raise a usage error."""
    name = registry.find_format_name(typed)
    if name is None or registry.get_format(name).read is None:
        choices = ", ".join(registry.readable_formats())
        raise BadParameter(f"choose one of {choices}", param_hint="--format")
    return name


def exportable_format_name(typed: str) -> str:
    """Return the registered name of a format that can be written, or raise a usage error."""
    name = registry.find_format_name(typed)
    if name is None or registry.get_format(name).write is None:
        choices = ", ".join(registry.writable_formats())
        raise BadParameter(f"choose one of {choices}", param_hint="--format")
    return name


def _list_formats(requested: bool) -> None:
    if not requested:
        return
    formats = registry.all_formats()
    width = max(map(len, formats))
    lines = []
    for name, file_format in formats.items():
        line = f"{name:{width}}  {file_format.title}"
        if file_format.suffixes:
            line += f" ({', '.join(file_format.suffixes)})"
        if file_format.write is None:
            line += ", import only"
        elif file_format.read is None:
            line += ", export only"
        lines.append(line)
    print_lines(lines)
    raise Exit


ListFormatsOption = Annotated[
    bool,
    Option(
        "--list-formats",
        help="List the built-in and installed formats, and exit.",
        callback=_list_formats,
        is_eager=True,
    ),
]
