"""Copying runs and edits from other projects into one.

A merge inserts the rows whose primary keys the target lacks. Merges can therefore be done in any
order, and doing one twice has no further effect.

The rows may not fit in memory, so they wait in a temporary SQLite database. They pass through in
batches and undecoded, and SQL works out which of them are new.
"""

import json
import sqlite3
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import JSON, Column, ColumnElement, Connection, Select, Table, select, type_coerce
from sqlalchemy.types import NullType

from dvcapp.core.annotation.records import Video
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.sequences import batched
from dvcapp.store import edit_log
from dvcapp.store.database import Database
from dvcapp.store.edit_log import ROWS_PER_BATCH, EditKind
from dvcapp.store.schema import annotator, delivery, edit, revision, run, video
from dvcapp.store.settings import add_lead
from dvcapp.store.shared_rows import ITEM_ID_COLUMNS, SHARED_TABLES, is_shared
from dvcapp.store.videos import VideoRepository

# Besides these, each shared table has a copy `incoming_<name>` for the sources' rows, and
# `present_<name>` for the keys that the target has. A "change" is a revision that its annotator
# made themselves, and "known" means in the target or in an earlier source.
_SETUP = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -32000;  -- in KiB
CREATE TABLE known_change (event_id, edit_id, annotator_id, PRIMARY KEY (event_id, edit_id))
    WITHOUT ROWID;
CREATE TABLE source_change (event_id, edit_id, annotator_id);
CREATE TABLE source_edit (id PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE merged_video (id);
CREATE TABLE local_item (id);
"""
_SELECT_CHANGES = (
    select(revision.c.event_id, revision.c.edit_id, edit.c.annotator_id)
    .join_from(revision, edit)
    .where(edit.c.kind == EditKind.CHANGE, is_shared(revision))
)
_SELECT_CONFLICTING_ANNOTATORS = """
SELECT DISTINCT new.annotator_id
FROM source_change AS new CROSS JOIN known_change AS old USING (event_id, annotator_id)
WHERE old.edit_id NOT IN source_edit
    AND new.edit_id NOT IN present_edit AND new.edit_id NOT IN (SELECT id FROM incoming_edit)
"""


class IncomingRows:
    """The runs and edits that a merge would bring into a target. One thread uses it at a time."""

    def __init__(self, target: Database) -> None:
        self._names: dict[str, str] = {}  # of the annotators who have edits here, by id
        # An empty name gives a file that the system deletes, even if this process is killed.
        self._scratch = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._scratch.close)
        with _reporting_scratch_errors():
            self._scratch.executescript(_SETUP + "".join(map(_create_copies, SHARED_TABLES)))
        if target.is_blank:
            return
        with target.begin_read() as connection:
            for table in SHARED_TABLES:
                keys = select(*table.primary_key).where(is_shared(table))
                self._copy(connection, keys, f"present_{table.name}")
            self._copy(connection, _SELECT_CHANGES, "known_change")

    def add_source(
        self, source: Database, video_ids: Mapping[str, str], renames: Mapping[str, str]
    ) -> tuple[list[str], list[str]]:
        """Add a project's rows, with video ids and annotator names replaced, each as old: new.

        Returns the annotators who have edits in it, and those of them who have changed one event
        independently in it and in the target or an earlier source. Both lists are sorted. A row
        that an earlier source has too is kept as that one has it.
        """
        self._execute("DELETE FROM source_edit")
        self._execute("DELETE FROM source_change")
        with source.begin_read() as connection:
            names: dict[str, str] = {}  # by new id
            annotator_ids = {}
            for old_id, old_name in connection.execute(select(annotator)).all():
                name = renames.get(old_name, old_name)
                annotator_ids[old_id] = edit_log.annotator_id(name)
                names[annotator_ids[old_id]] = name
            new_ids = {"video_id": video_ids, "annotator_id": annotator_ids}

            self._copy(connection, select(edit.c.id).where(is_shared(edit)), "source_edit")
            self._copy(connection, _SELECT_CHANGES, "source_change", new_ids)
            conflicting = [names[key] for (key,) in self._rows(_SELECT_CONFLICTING_ANNOTATORS)]
            self._execute("INSERT OR IGNORE INTO known_change SELECT * FROM source_change")

            _check_json(connection, revision)  # nothing else has read the undone ones
            for table in SHARED_TABLES:
                rows = select(*map(_undecoded, table.c)).where(is_shared(table))
                self._copy(connection, rows, f"incoming_{table.name}", new_ids)
            old_author_ids = select(edit.c.annotator_id).where(is_shared(edit)).distinct()
            author_ids = {annotator_ids[key] for key in connection.scalars(old_author_ids)}
        self._names |= {key: names[key] for key in author_ids}
        return sorted(names[key] for key in author_ids), sorted(conflicting)

    def has_new_rows(self) -> bool:
        return any(
            self._value(f"SELECT EXISTS (SELECT 1 FROM {_new_rows(table)})")
            for table in SHARED_TABLES
        )

    def has_runs(self) -> bool:
        return bool(self._value("SELECT EXISTS (SELECT 1 FROM incoming_run)"))

    def count_new_runs(self) -> int:
        return int(self._value(f"SELECT count(*) FROM {_new_rows(run)}"))

    def count_new_edits(self) -> Counter[str]:
        """Return the number of edits that the target lacks, by annotator name."""
        return self._count_by_annotator(_new_rows(edit))

    def count_newly_revised_events(self) -> Counter[str]:
        """Return the number of distinct events that have new revisions, by annotator name."""
        return self._count_by_annotator(
            f"(SELECT DISTINCT annotator_id, video_id, event_id FROM {_new_rows(revision)} "
            "JOIN incoming_edit ON incoming_edit.id = edit_id)"
        )

    def merge_into(
        self, target: Database, videos: Sequence[Video], *, actor: str, label: str
    ) -> None:
        """Save the videos and add the rows that are missing, as one step that `actor` can undo.

        `actor` becomes one of the project's leads.
        """
        with target.begin_write() as connection:
            self._note_items(connection, videos)
            VideoRepository(target).save_in_transaction(connection, videos)
            author_ids = self._rows("SELECT DISTINCT annotator_id FROM incoming_edit")
            edit_log.ensure_annotators(connection, [self._names[key] for (key,) in author_ids])
            for table in SHARED_TABLES:
                # An undo or a redo has a foreign key to its target, so it is inserted afterwards.
                order = "target_id IS NOT NULL, rowid" if table is edit else "rowid"
                statement = _insert_missing(f"{table.name} ({_names(table.c)})", len(table.c))
                rows = self._rows(f"SELECT * FROM incoming_{table.name} ORDER BY {order}")
                for batch in batched(rows, ROWS_PER_BATCH):
                    connection.exec_driver_sql(statement, batch)
            edit_log.record_intake(connection, actor, label, self._delivered_ids())
            add_lead(connection, actor)

    def _note_items(self, target: Connection, videos: Sequence[Video]) -> None:
        """Note the merged videos, and the target's items that no import or merge brought."""
        self._execute("DELETE FROM merged_video")  # an earlier attempt may have failed
        self._execute("DELETE FROM local_item")
        with _reporting_scratch_errors():
            ids = ((record.id,) for record in videos)
            self._scratch.executemany("INSERT INTO merged_video VALUES (?)", ids)
        for table in (video, run, edit):
            local_ids = select(table.c.id).where(table.c.id.not_in(select(delivery.c.item_id)))
            self._copy(target, local_ids, "local_item")

    def _delivered_ids(self) -> Iterator[str]:
        """Yield the ids of what disappears if the merge is undone, in order.

        What was created in the target must stay, even though a source may hold a copy of it.
        """
        queries = ["SELECT id FROM merged_video"]
        queries += [f"SELECT {key} FROM incoming_{t.name}" for t, key in ITEM_ID_COLUMNS.items()]
        for (item_id,) in self._rows(f"{' UNION '.join(queries)} EXCEPT SELECT id FROM local_item"):
            yield item_id

    def _count_by_annotator(self, rows: str) -> Counter[str]:
        counts = self._rows(f"SELECT annotator_id, count(*) FROM {rows} GROUP BY annotator_id")
        return Counter({self._names[key]: count for key, count in counts})

    def _copy(
        self,
        project: Connection,
        query: Select[Any],
        scratch_table: str,
        new_ids: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        """Add a query's rows to a table here. `new_ids` replaces the values of some columns."""
        result = project.execute(query)
        columns = list(result.keys())
        replacements = [
            (columns.index(name), ids) for name, ids in (new_ids or {}).items() if name in columns
        ]
        statement = _insert_missing(scratch_table, len(columns))
        for batch in result.partitions(ROWS_PER_BATCH):
            rows = list(map(list, batch))
            for index, ids in replacements:
                for row in rows:
                    row[index] = ids[row[index]]
            with _reporting_scratch_errors():
                self._scratch.executemany(statement, rows)

    def _execute(self, statement: str) -> None:
        with _reporting_scratch_errors():
            self._scratch.execute(statement)

    def _rows(self, query: str) -> Iterator[tuple[Any, ...]]:
        with _reporting_scratch_errors():
            yield from self._scratch.execute(query)

    def _value(self, query: str) -> Any:
        [(value,)] = self._rows(query)
        return value


@contextmanager
def _reporting_scratch_errors() -> Iterator[None]:
    """Keep a failure of the temporary file from being reported as one of a project."""
    try:
        yield
    except sqlite3.OperationalError as error:
        cause = f"its temporary file cannot be written ({error_summary(error)})"
        remedy = "Free some space in the folder for temporary files, or name another in TMPDIR."
        raise UserError("The merge", cause, remedy) from error


def _names(columns: Iterable[Column[Any]]) -> str:
    return ", ".join(f'"{column.name}"' for column in columns)


def _create_copies(table: Table) -> str:
    key = _names(table.primary_key)
    return (
        f"CREATE TABLE incoming_{table.name} ({_names(table.c)}, PRIMARY KEY ({key}));"
        f"CREATE TABLE present_{table.name} ({key}, PRIMARY KEY ({key})) WITHOUT ROWID;"
    )


def _new_rows(table: Table) -> str:
    """Return a subquery for those of a table's incoming rows that the target lacks."""
    has_key = " AND ".join(f"old.{each.name} = new.{each.name}" for each in table.primary_key)
    is_present = f"EXISTS (SELECT 1 FROM present_{table.name} AS old WHERE {has_key})"
    return f"(SELECT * FROM incoming_{table.name} AS new WHERE NOT {is_present})"


def _insert_missing(table: str, column_count: int) -> str:
    # OR IGNORE would also drop, in silence, a damaged row that breaks a NOT NULL constraint.
    return f"INSERT INTO {table} VALUES ({', '.join('?' * column_count)}) ON CONFLICT DO NOTHING"


def _undecoded(column: Column[Any]) -> ColumnElement[Any]:
    return type_coerce(column, NullType()).label(column.name)


def _check_json(connection: Connection, table: Table) -> None:
    """Raise `ValueError` or `TypeError` unless a table's JSON columns can be decoded."""
    for column in table.c:
        if isinstance(column.type, JSON):
            texts = select(_undecoded(column)).where(column.is_not(None), is_shared(table))
            for text in connection.scalars(texts.distinct()):
                json.loads(text)
