"""Copying runs and edits from one project to another.

A merge inserts the rows whose primary keys the target lacks. Merges can therefore be done in any
order, and doing one twice has no further effect.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Table, select

from dvcapp.core.annotation.records import Video
from dvcapp.store import edit_log
from dvcapp.store.database import Database
from dvcapp.store.edit_log import EditKind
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
from dvcapp.store.settings import add_lead
from dvcapp.store.videos import VideoRepository

DatabaseRow = dict[str, Any]

# The tables that are copied, parents before children. Each maps to the column that holds the id
# of the run or edit to which a row belongs.
_ITEM_ID_COLUMNS = {
    run: "id",
    outcome: "run_id",
    strength: "run_id",
    draft: "run_id",
    edit: "id",
    revision: "edit_id",
    verdict: "edit_id",
}
_TABLES = tuple(_ITEM_ID_COLUMNS)


@dataclass(frozen=True)
class Changeset:
    """The rows of some runs and edits, detached from their project. It is false when empty."""

    rows: Mapping[Table, list[DatabaseRow]]
    annotator_names: Mapping[str, str]  # by annotator id

    def __bool__(self) -> bool:
        return any(self.rows.values())

    @property
    def item_ids(self) -> set[str]:
        """The ids of the runs and edits to which the rows belong."""
        return {
            row[column] for table, column in _ITEM_ID_COLUMNS.items() for row in self.rows[table]
        }

    @property
    def run_count(self) -> int:
        return len(self.rows[run])

    @property
    def edit_counts(self) -> Counter[str]:
        """The number of edits, by annotator name."""
        return Counter(self._author_of(row) for row in self.rows[edit])

    def count_events_revised_in(self, subset: "Changeset") -> Counter[str]:
        """Return how many distinct events each annotator revises in a subset of these rows.

        The subset cannot tell this alone, because it may have a revision without its edit.
        """
        authors = {row["id"]: self._author_of(row) for row in self.rows[edit]}
        revised = {
            (authors[row["edit_id"]], row["video_id"], row["event_id"])
            for row in subset.rows[revision]
            if row["edit_id"] in authors
        }
        return Counter(author for author, _, _ in revised)

    def difference(self, other: "Changeset") -> "Changeset":
        """Return the rows whose primary keys are not in `other`."""
        rows = {}
        for table in _TABLES:
            other_keys = {_primary_key(table, row) for row in other.rows[table]}
            rows[table] = _rows_not_in(table, self.rows[table], other_keys)
        return replace(self, rows=rows)

    def union(self, other: "Changeset") -> "Changeset":
        """Return the rows of both changesets. Where both have a key, this one's row is kept."""
        added = other.difference(self)
        return Changeset(
            rows={table: self.rows[table] + added.rows[table] for table in _TABLES},
            annotator_names={**self.annotator_names, **other.annotator_names},
        )

    def remapped(self, video_ids: Mapping[str, str], renames: Mapping[str, str]) -> "Changeset":
        """Return the rows with video ids and annotator names replaced, each given as old: new.

        `video_ids` must have an entry for every video. Annotators not in `renames` keep their name.
        """
        new_annotator_ids = {}
        new_names = {}
        for old_id, old_name in self.annotator_names.items():
            new_name = renames.get(old_name, old_name)
            new_id = edit_log.annotator_id(new_name)
            new_annotator_ids[old_id] = new_id
            new_names[new_id] = new_name

        rows = dict(self.rows)
        rows[edit] = [
            row | {"annotator_id": new_annotator_ids[row["annotator_id"]]} for row in rows[edit]
        ]
        for table in (run, revision, verdict):
            rows[table] = [row | {"video_id": video_ids[row["video_id"]]} for row in rows[table]]
        return Changeset(rows, new_names)

    def for_package(
        self, author: str, video_ids: Collection[str], blind_video_ids: Collection[str]
    ) -> "Changeset":
        """Return what goes into one annotator's package.

        That is their own edits of the given videos, and the runs of those that are not blind.
        Trials and the file paths in a run's provenance are left out.
        """
        edit_rows = self._edit_rows_for_package(author, video_ids)
        run_rows = self._run_rows_for_package(set(video_ids) - set(blind_video_ids))
        return replace(self, rows=edit_rows | run_rows)

    def conflicting_annotators(self, other: "Changeset") -> list[str]:
        """Return the annotators who have changed the same event in both changesets."""
        changed_in_both = self._changed_events() & other._changed_events()
        return sorted({author for author, _ in changed_in_both})

    def _author_of(self, edit_row: DatabaseRow) -> str:
        return self.annotator_names[edit_row["annotator_id"]]

    def _changed_events(self) -> set[tuple[str, str]]:
        """Return (annotator name, event id) for the revisions that annotators made themselves."""
        authors = {
            row["id"]: self._author_of(row)
            for row in self.rows[edit]
            if row["kind"] == EditKind.CHANGE
        }
        return {
            (authors[row["edit_id"]], row["event_id"])
            for row in self.rows[revision]
            if row["edit_id"] in authors
        }

    def _edit_rows_for_package(
        self, author: str, video_ids: Collection[str]
    ) -> dict[Table, list[DatabaseRow]]:
        own_edit_ids = {row["id"] for row in self.rows[edit] if self._author_of(row) == author}
        rows = {}
        for table in (revision, verdict):
            rows[table] = [
                row
                for row in self.rows[table]
                if row["video_id"] in video_ids and row["edit_id"] in own_edit_ids
            ]
        edit_ids = {row["edit_id"] for row in rows[revision] + rows[verdict]}
        # The undos and redos of those edits go with them.
        rows[edit] = [
            row for row in self.rows[edit] if row["id"] in edit_ids or row["target_id"] in edit_ids
        ]
        return rows

    def _run_rows_for_package(self, video_ids: Collection[str]) -> dict[Table, list[DatabaseRow]]:
        run_rows = [
            _without_paths(row)
            for row in self.rows[run]
            if row["video_id"] in video_ids and "trial" not in row["provenance"]
        ]
        run_ids = {row["id"] for row in run_rows}
        rows = {run: run_rows}
        for table in (outcome, strength, draft):
            rows[table] = [row for row in self.rows[table] if row["run_id"] in run_ids]
        return rows


EMPTY_CHANGESET = Changeset(rows={table: [] for table in _TABLES}, annotator_names={})


def read_changeset(database: Database) -> Changeset:
    """Return all of a project's runs and edits that can be shared with another project.

    What its imports and merges brought is included. The intake steps themselves are not, nor are
    their undos and redos, because those concern this project only.
    """
    if database.is_blank:
        return EMPTY_CHANGESET
    rows = {}
    with database.begin_read() as connection:
        for table, column in _ITEM_ID_COLUMNS.items():
            query = select(table).where(not_withdrawn(table.c[column]))
            rows[table] = [dict(row) for row in connection.execute(query).mappings()]
        names = {row.id: row.name for row in connection.execute(select(annotator))}
    intake_ids = {row["id"] for row in rows[edit] if row["kind"] == EditKind.INTAKE}
    rows[edit] = [
        row
        for row in rows[edit]
        if row["id"] not in intake_ids and row["target_id"] not in intake_ids
    ]
    return Changeset(rows, names)


def write_changeset(database: Database, videos: list[Video], changeset: Changeset) -> None:
    """Save the videos and add the rows that are missing, in one transaction with no undo."""
    with database.begin_write() as connection:
        _insert_missing(database, connection, videos, changeset)


def merge_changeset(
    database: Database, videos: list[Video], changeset: Changeset, *, actor: str, label: str
) -> None:
    """Save the videos and add the rows that are missing, as one step that `actor` can undo.

    `actor` becomes one of the project's leads.
    """
    with database.begin_write() as connection:
        # What was created in this project must stay if the merge is undone, even though the
        # changeset may hold a copy of it.
        own_ids = _locally_created_ids(connection)
        _insert_missing(database, connection, videos, changeset)
        item_ids = changeset.item_ids | {record.id for record in videos}
        edit_log.record_intake(connection, actor, label, item_ids - own_ids)
        add_lead(connection, actor)


def _locally_created_ids(connection: Connection) -> set[str]:
    """Return the ids of the videos, runs and edits that no import or merge brought."""
    ids: set[str] = set()
    for table in (video, run, edit):
        ids.update(connection.scalars(select(table.c.id)))
    return ids - set(connection.scalars(select(delivery.c.item_id)))


def _insert_missing(
    database: Database, connection: Connection, videos: list[Video], changeset: Changeset
) -> None:
    VideoRepository(database).save_in_transaction(connection, videos)
    edit_log.ensure_annotators(connection, changeset.edit_counts)
    for table in _TABLES:
        existing_keys = {tuple(key) for key in connection.execute(select(*table.primary_key))}
        rows = _rows_not_in(table, changeset.rows[table], existing_keys)
        if table is edit:
            # An undo or a redo has a foreign key to its target, so it is inserted afterwards.
            rows.sort(key=lambda row: row["target_id"] is not None)
        edit_log.insert_rows(connection, table, rows)


def _primary_key(table: Table, row: DatabaseRow) -> tuple[Any, ...]:
    return tuple(row[column.name] for column in table.primary_key)


def _rows_not_in(
    table: Table, rows: list[DatabaseRow], keys: set[tuple[Any, ...]]
) -> list[DatabaseRow]:
    return [row for row in rows if _primary_key(table, row) not in keys]


def _without_paths(run_row: DatabaseRow) -> DatabaseRow:
    provenance = {key: value for key, value in run_row["provenance"].items() if key != "paths"}
    return run_row | {"provenance": provenance}
