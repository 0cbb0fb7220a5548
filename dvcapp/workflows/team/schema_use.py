"""Which parts of a schema a project's events use, and finding a part by the name that is typed."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from dvcapp.core.annotation.fields import chosen_names, normalize_label
from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.records import Event
from dvcapp.core.annotation.schema import Schema, SchemaPath
from dvcapp.core.annotation.schema_changes import translate_path
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.errors import UserError

_MAX_LISTED_PATHS = 5


def count_uses(videos: Iterable[VideoAnnotations]) -> Counter[SchemaPath]:
    """Return how many events of all annotators have each track, field and choice."""
    uses: Counter[SchemaPath] = Counter()
    for annotations in videos:
        for events in annotations.events_by_annotator.values():
            for event in without_rejected(events):
                uses.update(_paths_of(event, annotations.schema))
    return uses


def removed_but_used(old: Schema, new: Schema, uses: Counter[SchemaPath]) -> dict[SchemaPath, int]:
    """Return the parts that a change removes although events have them, with their counts.

    The children of a removed part are not listed.
    """
    removed = {path for path in old.paths() if translate_path(path, old, new) in new.removed}
    return {path: uses[path] for path in sorted(removed) if uses[path] and path[:-1] not in removed}


def find_path(project: Path, schema: Schema, typed: str, used: Iterable[SchemaPath]) -> SchemaPath:
    """Return the path of the part that is called NAME, PARENT/NAME or TRACK/FIELD/CHOICE.

    A choice that only events have counts too. Raises `UserError` unless exactly one part fits.
    """
    wanted = normalize_label(typed)
    paths = dict.fromkeys([*schema.paths(), *(path for path in used if len(path) == 3)])
    spellings = {path: (schema.track(path[0]).label, *path[1:]) for path in paths}
    found = [
        path
        for path, names in spellings.items()
        if any("/".join(names[start:]) == wanted for start in range(len(names)))
    ]
    found = [path for path in found if "/".join(spellings[path]) == wanted] or found
    if len(found) == 1:
        return found[0]
    if not found:
        cause = f'it has no track, field or choice "{wanted}"'
        raise UserError(project, cause, "`dvcapp schema -p PROJECT` shows them.")
    listed = ", ".join("/".join(spellings[path]) for path in found[:_MAX_LISTED_PATHS])
    raise UserError(project, f'several things are called "{wanted}"', f"Write one of: {listed}")


def _paths_of(event: Event, schema: Schema) -> list[SchemaPath]:
    paths: list[SchemaPath] = [(event.track,)]
    for name, value in event.fields.items():
        paths.append((event.track, name))
        field = schema.track(event.track).field(name)
        if field is not None and field.has_choices:
            paths += [(event.track, name, choice) for choice in chosen_names(value)]
    return paths
