"""The tables of a project file, which docs/formats.md describes.

The names of tables and columns, and the text of the triggers, are part of the file format.
Changing one takes a new `FORMAT_VERSION` and a step in `migrations`.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    select,
)

APPLICATION_ID = int.from_bytes(b"DVCP")
FORMAT_VERSION = 2

metadata = MetaData()


def _id_column() -> Column[str]:
    return Column("id", Text, primary_key=True)


def _parent_id_column(parent: str, *, primary_key: bool = False) -> Column[str]:
    """Return the indexed column `<parent>_id`, a foreign key to the table `parent`."""
    return Column(
        f"{parent}_id",
        Text,
        ForeignKey(f"{parent}.id"),
        nullable=False,
        primary_key=primary_key,
        index=not primary_key,
    )


def _span_columns() -> tuple[Column[int], Column[int]]:
    # There is no constraint that start < end, because published datasets break that rule.
    return (
        Column("start_us", BigInteger, nullable=False),
        Column("end_us", BigInteger, nullable=False),
    )


def _track_columns() -> tuple[Column[str], Column[Any]]:
    # Both hold the names that `Schema.to_stored` gives. `fields` is NULL if there are none.
    return (
        Column("track", Text, nullable=False, server_default=""),
        Column("fields", JSON(none_as_null=True)),
    )


video = Table(
    "video",
    metadata,
    _id_column(),
    Column("name", Text, nullable=False, unique=True),
    Column("duration_us", BigInteger, nullable=False),
    Column("fingerprint", Text, index=True),
    Column("splits", JSON, nullable=False),
    Column("category", Text, nullable=False),
)
# Where a video's file is. Paths are bytes, because a file name need not be valid text. The relative
# path still works if the project moves with its videos, and the absolute one if it moves alone.
location = Table(
    "location",
    metadata,
    _parent_id_column("video", primary_key=True),
    Column("relative", LargeBinary),
    Column("absolute", LargeBinary, nullable=False),
)
annotator = Table(
    "annotator", metadata, _id_column(), Column("name", Text, nullable=False, unique=True)
)
run = Table(
    "run",
    metadata,
    _id_column(),
    _parent_id_column("video"),
    Column("counter", BigInteger, nullable=False),  # orders runs; see `next_counter`
    Column("time", Text, nullable=False),
    Column("suggests", Boolean, nullable=False),  # true if its drafts never become events
    Column("request", Text, nullable=False),  # a hash of what the model was asked to do
    Column("model", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("provenance", JSON, nullable=False),
)
# How a run ended. A run without a row here was interrupted, or is still going.
outcome = Table(
    "outcome",
    metadata,
    _parent_id_column("run", primary_key=True),
    Column("result", Text, nullable=False),  # finished, cancelled or failed
    Column("message", Text),
)
# The proposer's boundary score for each second of the video.
strength = Table(
    "strength",
    metadata,
    _parent_id_column("run", primary_key=True),
    Column("seconds", JSON, nullable=False),
)
draft = Table(
    "draft",
    metadata,
    _id_column(),
    _parent_id_column("run"),
    *_span_columns(),
    Column("text", Text, nullable=False),
    Column("score", Float),
    Column("trace", JSON, nullable=False),
    *_track_columns(),
)
# A draft's packed attention maps. They have their own table, so that reading drafts stays fast.
detail = Table(
    "detail",
    metadata,
    _parent_id_column("draft", primary_key=True),
    Column("npz", LargeBinary, nullable=False),
)
edit = Table(
    "edit",
    metadata,
    _id_column(),
    _parent_id_column("annotator"),
    Column("counter", BigInteger, nullable=False, index=True),  # see `next_counter`
    Column("time", Text, nullable=False),
    Column("kind", Text, nullable=False),  # an `EditKind`
    Column("label", Text, nullable=False),
    Column("target_id", Text, ForeignKey("edit.id"), index=True),  # of an undo or a redo
    Index("ix_edit_order", "annotator_id", "counter"),
)
revision = Table(
    "revision",
    metadata,
    _parent_id_column("edit", primary_key=True),
    Column("position", Integer, primary_key=True),  # among its edit's revisions
    _parent_id_column("video"),
    Column("event_id", Text, nullable=False),
    *_span_columns(),
    Column("text", Text, nullable=False),
    Column("draft_id", Text),  # a package may hold the revision without the draft
    Column("fate", Text, nullable=False),  # a `RevisionKind`
    Column("flag", Text),
    Column("origins", JSON, nullable=False),
    *_track_columns(),
)
# An annotator's decision about a whole video: a `VideoDecision`.
verdict = Table(
    "verdict",
    metadata,
    _parent_id_column("edit", primary_key=True),
    Column("position", Integer, primary_key=True),
    _parent_id_column("video"),
    Column("state", Text, nullable=False),  # finished, skipped or reopened
    Column("reason", Text, nullable=False),
)
# The videos, runs and edits that an import or a merge brought, under its edit of kind "intake".
delivery = Table(
    "delivery",
    metadata,
    _parent_id_column("edit", primary_key=True),
    Column("item_id", Text, primary_key=True),
    sqlite_with_rowid=False,
)
# The items that only undone intakes brought, which queries leave out. Derived from `delivery`.
withdrawn = Table("withdrawn", metadata, Column("item_id", Text, primary_key=True))
setting = Table(
    "setting",
    metadata,
    Column("key", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)


_APPEND_ONLY_TABLES = (run, outcome, strength, draft, detail, edit, revision, verdict, delivery)
_TRIGGERS = [
    f"CREATE TRIGGER {table.name}_no_{action.lower()} BEFORE {action} ON {table.name} "
    f"BEGIN SELECT RAISE(ABORT, '{table.name} is append-only'); END"
    for table in _APPEND_ONLY_TABLES
    for action in ("UPDATE", "DELETE")
]


def not_withdrawn(item_id: ColumnElement[str]) -> ColumnElement[bool]:
    """Return the SQL condition that an undone intake has not withdrawn a video, run or edit."""
    return item_id.not_in(select(withdrawn.c.item_id))


def find_untrusted_sql(connection: Connection) -> str | None:
    """Return the type and name of any object in the file that would run someone else's SQL.

    That is a trigger that dvcapp did not write, or a view or virtual table that has the name of
    one of dvcapp's tables.
    """
    objects = connection.exec_driver_sql("SELECT type, name, rootpage, sql FROM sqlite_master")
    for kind, name, root_page, sql in objects.all():
        is_unknown_trigger = kind == "trigger" and sql not in _TRIGGERS
        # Of the objects that can be queried, only ordinary tables have a root page.
        poses_as_table = str(name).lower() in metadata.tables and not root_page
        if is_unknown_trigger or poses_as_table:
            return f"{kind} {name}"
    return None


def create(connection: Connection) -> None:
    """Create the tables and triggers in an empty database, and mark it as a project."""
    metadata.create_all(connection)
    for trigger in _TRIGGERS:
        connection.exec_driver_sql(trigger)
    connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")
