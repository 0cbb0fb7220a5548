"""Copying work between projects: a union of rows by their keys, so order and repeats are idle."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Table, select

from dvcapp.core.annotation.records import Video
from dvcapp.store import edit_log
from dvcapp.store.database import Database
from dvcapp.store.schema import (
    annotator,
    delivery,
    draft,
    edit,
    not_withdrawn,
    outcome,
    revision,
    run,
    strength,
    verdict,
    video,
)
from dvcapp.store.videos import VideoRepository

TableRow = dict[str, Any]
# Each table, parents first, with the column that names the run or edit that a row is part of.
_PART_OF = {
    run: "id",
    outcome: "run_id",
    strength: "run_id",
    draft: "run_id",
    edit: "id",
    revision: "edit_id",
    verdict: "edit_id",
}
_OF_RUNS = run, outcome, strength, draft


@dataclass(frozen=True)
class Changeset:
    """Rows of runs and edits, out of their project."""

    rows: Mapping[Table, list[TableRow]]
    annotator_names: Mapping[str, str]  # of the annotators, by id

    def __bool__(self) -> bool:
        return any(self.rows.values())

    @property
    def item_ids(self) -> set[str]:
        return {row[column] for table, column in _PART_OF.items() for row in self.rows[table]}

    @property
    def run_count(self) -> int:
        return len(self.rows[run])

    @property
    def edit_counts(self) -> Counter[str]:
        """How many each annotator has made."""
        return Counter(self.annotator_names[row["annotator_id"]] for row in self.rows[edit])

    def remapped(self, video_ids: Mapping[str, str], names: Mapping[str, str]) -> "Changeset":
        """Return the rows with other ids for their videos, and other names for their annotators."""
        renamed = {key: names.get(name, name) for key, name in self.annotator_names.items()}
        ids = {key: edit_log.annotator_id(name) for key, name in renamed.items()}
        rows = dict(self.rows)
        rows[edit] = [row | {"annotator_id": ids[row["annotator_id"]]} for row in rows[edit]]
        for table in (run, revision, verdict):
            rows[table] = [row | {"video_id": video_ids[row["video_id"]]} for row in rows[table]]
        return Changeset(rows, {ids[key]: name for key, name in renamed.items()})

    def for_package(
        self, name: str, video_ids: Collection[str], blind: Collection[str]
    ) -> "Changeset":
        """Return one annotator's edits of some videos, and the drafts of those not `blind`."""
        own = {e["id"] for e in self.rows[edit] if self.annotator_names[e["annotator_id"]] == name}
        rows = {
            table: [
                r for r in self.rows[table] if r["video_id"] in video_ids and r["edit_id"] in own
            ]
            for table in (revision, verdict)
        }
        kept = {row["edit_id"] for found in rows.values() for row in found}
        rows[edit] = [e for e in self.rows[edit] if e["id"] in kept or e["target_id"] in kept]
        drafted = set(video_ids) - set(blind)
        chosen = [
            r for r in self.rows[run] if r["video_id"] in drafted and "trial" not in r["provenance"]
        ]
        runs = {row["id"] for row in chosen}
        rows |= {t: [r for r in self.rows[t] if r[_PART_OF[t]] in runs] for t in _OF_RUNS}
        rows[run] = [
            row | {"provenance": {k: v for k, v in row["provenance"].items() if k != "paths"}}
            for row in chosen
        ]
        return replace(self, rows=rows)

    def conflicting_annotators(self, other: "Changeset") -> list[str]:
        """Return the annotators who have changed one and the same event in both."""
        return sorted({name for name, _ in self._changed() & other._changed()})

    def _changed(self) -> set[tuple[str, str]]:
        people = {
            row["id"]: self.annotator_names[row["annotator_id"]]
            for row in self.rows[edit]
            if row["kind"] == "change"
        }
        return {
            (people[r["edit_id"]], r["event_id"])
            for r in self.rows[revision]
            if r["edit_id"] in people
        }

    def difference(self, other: "Changeset") -> "Changeset":
        rows = {}
        for table in _PART_OF:
            known = {_key(table, row) for row in other.rows[table]}
            rows[table] = [row for row in self.rows[table] if _key(table, row) not in known]
        return replace(self, rows=rows)

    def union(self, other: "Changeset") -> "Changeset":
        fresh = other.difference(self).rows
        return Changeset(
            {t: self.rows[t] + fresh[t] for t in _PART_OF},
            {**self.annotator_names, **other.annotator_names},
        )


EMPTY_CHANGESET = Changeset({table: [] for table in _PART_OF}, {})


def read_changeset(database: Database) -> Changeset:
    """Return what can be shared. That a project imported or merged is its own affair."""
    if database.is_blank:
        return EMPTY_CHANGESET
    with database.begin_read() as connection:
        rows = {
            table: [
                *map(
                    dict,
                    connection.execute(select(table).where(not_withdrawn(table.c[c]))).mappings(),
                )
            ]
            for table, c in _PART_OF.items()
        }
        names = {row.id: row.name for row in connection.execute(select(annotator))}
    local = {row["id"] for row in rows[edit] if row["kind"] == "intake"}
    rows[edit] = [row for row in rows[edit] if local.isdisjoint((row["id"], row["target_id"]))]
    return Changeset(rows, names)


def write_changeset(
    database: Database, videos: list[Video], bundle: Changeset, step: tuple[str, str] | None = None
) -> None:
    """Add the rows that are missing, all or nothing. `step` is who can undo it, and its label."""
    with database.begin_write() as connection:
        # What the project made itself stays, whatever is undone.
        own = {key for t in (video, run, edit) for key in connection.scalars(select(t.c.id))}
        own -= set(connection.scalars(select(delivery.c.item_id)))
        VideoRepository(database).save_in_transaction(connection, videos)
        edit_log.ensure_annotators(connection, bundle.edit_counts)
        for table in _PART_OF:
            edit_log.insert_rows(connection, table, _missing(connection, table, bundle.rows[table]))
        if step is not None:
            edit_log.record_intake(
                connection, *step, (bundle.item_ids | {v.id for v in videos}) - own
            )


def _key(table: Table, row: TableRow) -> tuple[Any, ...]:
    return tuple(row[column.name] for column in table.primary_key)


def _missing(connection: Connection, table: Table, rows: list[TableRow]) -> list[TableRow]:
    known = set(map(tuple, connection.execute(select(*table.primary_key))))
    missing = [row for row in rows if _key(table, row) not in known]
    return sorted(missing, key=lambda row: row.get("target_id") is not None)  # targets first
