"""The `dvcapp schema` command, which shows and changes a project's tracks and fields."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import DryRunOption, JsonOption, check_choice
from dvcapp.cli.printing import print_json, print_lines, print_status, print_warning
from dvcapp.cli.projects import open_with_backup
from dvcapp.core.annotation import schema_changes
from dvcapp.core.annotation.schema import Schema, SchemaPath
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.core.errors import UserError
from dvcapp.core.text import pluralize
from dvcapp.formats.schema_file import read_schema_file, schema_file_data, schema_to_toml
from dvcapp.store.project import Project
from dvcapp.workflows import editing
from dvcapp.workflows.team.schema_use import count_uses, find_path, removed_but_used


def schema(
    project: Annotated[
        Path | None, Option("--project", "-p", help="The project file.", readable=False)
    ] = None,
    load: Annotated[
        Path | None,
        Option(metavar="FILE", help="Replace the schema with a file's.", readable=False),
    ] = None,
    template: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"Replace the schema with one of: {', '.join(TEMPLATES)}.",
        ),
    ] = None,
    rename: Annotated[
        str | None,
        Option(
            metavar="OLD=NEW",
            help="Rename a track, a field or a choice. If several have the name, write "
            "FIELD/CHOICE, TRACK/FIELD or TRACK/FIELD/CHOICE.",
        ),
    ] = None,
    remove: Annotated[
        str | None,
        Option(metavar="NAME", help="Remove a track, a field or a choice. Events keep it."),
    ] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show or change a project's tracks, fields and guidelines.

    The schema is printed as a file that --load reads. Without a project, a template or a file is
    only checked and printed. No change loses any annotation.
    """
    check_choice(TEMPLATES, template, "--template")
    changes = [each for each in (load, template, rename, remove) if each is not None]
    if len(changes) > 1:
        raise BadParameter("give only one of --load, --template, --rename and --remove")
    if rename is not None and "=" not in rename:
        raise BadParameter("write it as OLD=NEW", param_hint="--rename")
    given = TEMPLATES.get(template or "") if load is None else read_schema_file(load)
    if project is None:
        if given is None:
            raise BadParameter("name a project with -p, or give --template or --load")
        _print_schema(given, as_json=as_json)
        return
    if not changes:
        with Project(project) as opened:
            _print_schema(opened.settings.schema, as_json=as_json)
        return

    with open_with_backup(project, create=given is not None) as opened:
        old = opened.settings.schema
        uses = count_uses(opened.load_annotations())
        with editing.reporting_schema_errors(project):
            new = given or _changed(project, old, uses, rename=rename, remove=remove)
            new = editing.checked_successor(old, new)
        if not dry_run:
            editing.save_schema(opened, new)
    _print_schema(new, as_json=as_json)
    for path, count in removed_but_used(old, new, uses).items():
        print_warning(
            f'The {schema_changes.PART_NOUNS[len(path)]} "{path[-1]}" is removed, but stays in '
            f"{pluralize(count, 'event')} and in exports. `dvcapp check` lists them."
        )
    print_status("Nothing was changed." if dry_run else "The schema is saved.")


def _changed(
    project: Path, old: Schema, uses: Counter[SchemaPath], *, rename: str | None, remove: str | None
) -> Schema:
    if rename is not None:
        old_name, _, new_name = rename.rpartition("=")
        path = find_path(project, old, old_name, uses)
        return schema_changes.with_renamed(old, path, new_name)
    path = find_path(project, old, remove or "", uses)
    if schema_changes.find_part(old, path) is None:
        cause = f'"{remove}" is not in its schema, and only events have it'
        raise UserError(project, cause, "Rename it to a choice that the schema has.")
    return schema_changes.with_removed(old, path)


def _print_schema(shown: Schema, *, as_json: bool) -> None:
    if as_json:
        print_json(schema_file_data(shown))
    else:
        print_lines(schema_to_toml(shown).split("\n")[:-1])
