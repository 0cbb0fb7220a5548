"""Inserting many records into a project as one step that can be undone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from dvcapp.core.annotation.records import Revision, Run, Video, VideoDecision
from dvcapp.core.sequences import batched
from dvcapp.store import edit_log, schema
from dvcapp.store.database import Database, next_counter, utc_now_iso
from dvcapp.store.edit_log import EditKind
from dvcapp.store.runs import draft_row
from dvcapp.store.settings import read_schema
from dvcapp.store.videos import VideoRepository
from dvcapp.system.packed_list import PackedList

_RUNS_PER_BATCH = 500


@dataclass
class ImportBatch:
    """The records to insert. It is false when it is empty.

    Each run, revision and decision is paired with its video's id. Revisions and decisions are
    grouped by annotator name.
    """

    new_videos: list[Video] = field(default_factory=list)  # not in the project, or withdrawn
    updated_videos: list[Video] = field(default_factory=list)
    runs: PackedList[tuple[str, Run]] = field(default_factory=PackedList)
    revisions: dict[str, PackedList[tuple[str, Revision]]] = field(
        default_factory=lambda: defaultdict(PackedList)
    )
    decisions: dict[str, list[tuple[str, VideoDecision]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def __bool__(self) -> bool:
        parts = (self.new_videos, self.updated_videos, self.runs, self.revisions, self.decisions)
        return any(parts)


def insert_batch(database: Database, actor: str, label: str, batch: ImportBatch) -> None:
    """Write the whole batch in one transaction, as a step that `actor` can undo."""
    with database.begin_write() as connection:
        videos = [*batch.updated_videos, *batch.new_videos]
        VideoRepository(database).save_in_transaction(connection, videos)
        item_ids = {video.id for video in batch.new_videos}
        counter = next_counter(connection.scalar(select(func.max(schema.run.c.counter))))
        for runs in batched(batch.runs, _RUNS_PER_BATCH):
            _insert_runs(connection, runs, counter)
            item_ids.update(run.id for _, run in runs)
        for author in dict.fromkeys([*batch.decisions, *batch.revisions]):
            edit_id = edit_log.append_edit(
                connection,
                author,
                EditKind.DELIVERED,
                label,
                revisions=batch.revisions.get(author, ()),
                decisions=batch.decisions.get(author, ()),
            )
            item_ids.add(edit_id)
        if item_ids:
            edit_log.record_intake(connection, actor, label, sorted(item_ids))


def _insert_runs(connection: Connection, runs: Sequence[tuple[str, Run]], counter: int) -> None:
    """Insert finished runs with their drafts.

    A run that an undone import brought is still in the file. It is skipped here, and the new
    intake makes it visible again.
    """
    is_among_runs = schema.run.c.id.in_([run.id for _, run in runs])
    existing_ids = set(connection.scalars(select(schema.run.c.id).where(is_among_runs)))
    new_runs = [(video_id, run) for video_id, run in runs if run.id not in existing_ids]
    run_rows = [
        {
            "id": run.id,
            "video_id": video_id,
            "counter": counter,
            "time": utc_now_iso(),
            "suggests": run.suggests,
            "request": run.id,
            "model": run.model,
            "device": run.device,
            "provenance": run.provenance,
        }
        for video_id, run in new_runs
    ]
    outcome_rows = [{"run_id": run.id, "result": "finished"} for _, run in new_runs]
    project_schema = read_schema(connection)
    draft_rows = (
        draft_row(run.id, draft, project_schema) for _, run in new_runs for draft in run.drafts
    )
    edit_log.insert_rows(connection, schema.run, run_rows)
    edit_log.insert_rows(connection, schema.outcome, outcome_rows)
    edit_log.insert_rows(connection, schema.draft, draft_rows)
