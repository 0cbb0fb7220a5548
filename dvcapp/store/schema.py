"""The tables of a project file. docs/formats.md describes them."""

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
FORMAT_VERSION = 1

metadata = MetaData()


def _id() -> Column[str]:
    return Column("id", Text, primary_key=True)


def _owner(table: str, *, primary_key: bool = False) -> Column[str]:
    key = ForeignKey(f"{table}.id")
    return Column(
        f"{table}_id", Text, key, nullable=False, primary_key=primary_key, index=not primary_key
    )


def _span() -> tuple[Column[int], ...]:
    # Nothing demands start < end: published datasets break that rule.
    return tuple(Column(name, BigInteger, nullable=False) for name in ("start_us", "end_us"))


video = Table(
    "video",
    metadata,
    _id(),
    Column("name", Text, nullable=False, unique=True),
    Column("duration_us", BigInteger, nullable=False),
    Column("fingerprint", Text, index=True),
    Column("splits", JSON, nullable=False),
    Column("category", Text, nullable=False),
)
# Bytes, because a file name need not be valid text. The relative path survives moving the project
# with its videos, and the absolute one moving it without them.
location = Table(
    "location",
    metadata,
    _owner("video", primary_key=True),
    Column("relative", LargeBinary),
    Column("absolute", LargeBinary, nullable=False),
)
annotator = Table("annotator", metadata, _id(), Column("name", Text, nullable=False, unique=True))
run = Table(
    "run",
    metadata,
    _id(),
    _owner("video"),
    Column("counter", BigInteger, nullable=False),  # orders a video's runs; see `tick`
    Column("time", Text, nullable=False),
    Column("suggests", Boolean, nullable=False),
    Column("request", Text, nullable=False),  # equal for runs that were asked the same thing
    Column("model", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("provenance", JSON, nullable=False),
)
outcome = Table(
    "outcome",
    metadata,
    _owner("run", primary_key=True),
    Column("result", Text, nullable=False),  # finished, cancelled or failed
    Column("message", Text),
)
strength = Table(
    "strength", metadata, _owner("run", primary_key=True), Column("seconds", JSON, nullable=False)
)
draft = Table(
    "draft",
    metadata,
    _id(),
    _owner("run"),
    *_span(),
    Column("text", Text, nullable=False),
    Column("score", Float),
    Column("trace", JSON, nullable=False),
)
# Apart from its draft, so that reading a project's drafts does not read these.
detail = Table(
    "detail",
    metadata,
    _owner("draft", primary_key=True),
    Column("npz", LargeBinary, nullable=False),
)
edit = Table(
    "edit",
    metadata,
    _id(),
    _owner("annotator"),
    Column("counter", BigInteger, nullable=False, index=True),  # orders edits; see `tick`
    Column("time", Text, nullable=False),
    Column("kind", Text, nullable=False),  # change, intake, delivered, undo or redo
    Column("label", Text, nullable=False),
    Column("target_id", Text, ForeignKey("edit.id"), index=True),  # what is undone or redone
    Index("ix_edit_order", "annotator_id", "counter"),
)
revision = Table(
    "revision",
    metadata,
    _owner("edit", primary_key=True),
    Column("position", Integer, primary_key=True),  # among its edit's revisions
    _owner("video"),
    Column("event_id", Text, nullable=False),
    *_span(),
    Column("text", Text, nullable=False),
    Column("draft_id", Text),  # a package may hold the revision without the draft
    Column("fate", Text, nullable=False),  # a `Fate`
    Column("flag", Text),
    Column("origins", JSON, nullable=False),
)
verdict = Table(
    "verdict",
    metadata,
    _owner("edit", primary_key=True),
    Column("position", Integer, primary_key=True),
    _owner("video"),
    Column("state", Text, nullable=False),  # finished, skipped or reopened
    Column("reason", Text, nullable=False),
)
# The videos, runs and edits that an import or a merge brought. Its own edit is of kind "intake".
delivery = Table(
    "delivery",
    metadata,
    _owner("edit", primary_key=True),
    Column("item_id", Text, primary_key=True),
    sqlite_with_rowid=False,
)
# Derived: what only undone intakes brought. Every query leaves these out.
withdrawn = Table("withdrawn", metadata, Column("item_id", Text, primary_key=True))
setting = Table(
    "setting",
    metadata,
    Column("key", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)


_TRIGGERS = [
    f"CREATE TRIGGER {table.name}_no_{action.lower()} BEFORE {action} ON {table.name} "
    f"BEGIN SELECT RAISE(ABORT, '{table.name} is append-only'); END"
    for table in (run, outcome, strength, draft, detail, edit, revision, verdict, delivery)
    for action in ("UPDATE", "DELETE")
]


def find_untrusted_sql(connection: Connection) -> str | None:
    """Name any SQL in a file that dvcapp did not write, and that using the file would run."""
    listed = "SELECT type, name, rootpage, sql FROM sqlite_master"
    for kind, name, page, sql in connection.exec_driver_sql(listed).all():
        ours = str(name).lower() in metadata.tables
        if (kind == "trigger" and sql not in _TRIGGERS) or (ours and not page):
            return f"{kind} {name}"
    return None


def not_withdrawn(item_id: ColumnElement[str]) -> ColumnElement[bool]:
    return item_id.not_in(select(withdrawn.c.item_id))


def create(connection: Connection) -> None:
    """Make an empty database a project."""
    metadata.create_all(connection)
    for trigger in _TRIGGERS:
        connection.exec_driver_sql(trigger)
    connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")
