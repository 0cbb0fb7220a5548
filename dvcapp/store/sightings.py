"""What imported files have said about each video, which tells videos of one name apart later.

Each import has rows in the `setting` table, which goes into no package and no merge.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import insert, select

from dvcapp.core.sequences import batched
from dvcapp.store.database import Database
from dvcapp.store.edit_log import EDIT_ORDER, IS_IN_EFFECT, EditKind
from dvcapp.store.schema import edit, setting

_KEY_PREFIX = "sightings "  # before the id of the import's edit, and any further row's number
_SIGHTINGS_PER_ROW = 2000
_STORED_TYPES = [str, int, bool, list, str, bool, bool, str]  # of the fields, in JSON


class Sighting(NamedTuple):
    """What one annotation file says about a video. The values are stored in this order."""

    name: str  # as the file has it, before any renaming
    duration_us: int = 0  # 0 if the file does not say
    may_be_longer: bool = False  # the duration is only where the last event ends, perhaps
    # The video's folders as the file gives them or, with `is_sidecar`, the file's own folders.
    folders: tuple[str, ...] = ()
    suffix: str = ""
    is_absolute: bool = False
    is_sidecar: bool = False
    file: str = ""  # the path of the video's file, if it was where the annotation file implies


def read_sightings(database: Database) -> list[tuple[str, Sighting]]:
    """Return the sightings of the imports that are not undone, each with its video's id.

    Invalid values are ignored.
    """
    first_key = _KEY_PREFIX + edit.c.id
    query = (
        select(setting.c.value)
        .join_from(edit, setting, setting.c.key.between(first_key, first_key + " ~"))
        .where(edit.c.kind == EditKind.INTAKE, IS_IN_EFFECT)
        .order_by(*EDIT_ORDER, setting.c.key)
    )
    sightings = []
    with database.begin_read() as connection:
        for rows in connection.scalars(query):
            with suppress(TypeError, ValueError, KeyError):
                sightings += [(str(video_id), _decode(row)) for video_id, row in rows]
    return sightings


def add_sightings(database: Database, sightings: Sequence[tuple[str, Sighting]]) -> None:
    """Store sightings with the latest import. Call this in the transaction of that import."""
    intakes = select(edit.c.id).where(edit.c.kind == EditKind.INTAKE)
    with database.begin_write() as connection:
        intake_id = connection.scalar(intakes.order_by(edit.c.counter.desc()).limit(1))
        first_key = f"{_KEY_PREFIX}{intake_id}"
        for number, batch in enumerate(batched(sightings, _SIGHTINGS_PER_ROW)):
            row = {"key": f"{first_key} {number:06}" if number else first_key, "value": batch}
            connection.execute(insert(setting).prefix_with("OR IGNORE"), row)


def _decode(row: list[Any]) -> Sighting:
    if list(map(type, row[: len(_STORED_TYPES)])) != _STORED_TYPES:
        raise TypeError("it is not a sighting")
    sighting = Sighting(*row[: len(_STORED_TYPES)])
    return sighting._replace(folders=tuple(map(str, sighting.folders)))
