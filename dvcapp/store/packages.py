"""Choosing the rows of an annotator's package, and writing them into a new project."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Table, select

from dvcapp.core.annotation.records import Video
from dvcapp.store import edit_log
from dvcapp.store.database import Database
from dvcapp.store.schema import annotator, draft, edit, outcome, revision, run, strength, verdict
from dvcapp.store.shared_rows import SHARED_TABLES, is_shared
from dvcapp.store.videos import VideoRepository

DatabaseRow = dict[str, Any]


@dataclass(frozen=True)
class Changeset:
    """The rows of some runs and edits, detached from their project."""

    rows: Mapping[Table, list[DatabaseRow]]
    annotator_names: Mapping[str, str]  # by annotator id

    @property
    def authors(self) -> set[str]:
        return {self._author_of(row) for row in self.rows[edit]}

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

    def _author_of(self, edit_row: DatabaseRow) -> str:
        return self.annotator_names[edit_row["annotator_id"]]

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


def read_changeset(database: Database) -> Changeset:
    """Return all of a project's runs and edits that can be shared with another project."""
    rows = {}
    with database.begin_read() as connection:
        for table in SHARED_TABLES:
            query = select(table).where(is_shared(table))
            rows[table] = [dict(row) for row in connection.execute(query).mappings()]
        names = {row.id: row.name for row in connection.execute(select(annotator))}
    return Changeset(rows, names)


def write_changeset(database: Database, videos: list[Video], changeset: Changeset) -> None:
    """Fill an empty project with the videos and the rows, in one transaction with no undo."""
    with database.begin_write() as connection:
        VideoRepository(database).save_in_transaction(connection, videos)
        edit_log.ensure_annotators(connection, changeset.authors)
        for table in SHARED_TABLES:
            rows = changeset.rows[table]
            if table is edit:
                # An undo or a redo has a foreign key to its target, so it is inserted afterwards.
                rows = sorted(rows, key=lambda row: row["target_id"] is not None)
            edit_log.insert_rows(connection, table, rows)


def _without_paths(run_row: DatabaseRow) -> DatabaseRow:
    provenance = {key: value for key, value in run_row["provenance"].items() if key != "paths"}
    return run_row | {"provenance": provenance}
