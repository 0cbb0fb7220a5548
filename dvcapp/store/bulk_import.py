"""Taking in many records as one step, which can be undone."""

from collections import defaultdict
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from dvcapp.core.annotation.records import Revision, Run, Video, VideoDecision
from dvcapp.store import edit_log, schema
from dvcapp.store.database import Database, next_counter, utc_now_iso
from dvcapp.store.runs import draft_row
from dvcapp.store.videos import VideoRepository


@dataclass
class ImportBatch:
    """What to add. Each record comes with its video's id, and people's under their name."""

    new_videos: list[Video] = field(default_factory=list)  # new to the project, or withdrawn
    updated_videos: list[Video] = field(default_factory=list)
    runs: list[tuple[str, Run]] = field(default_factory=list)
    revisions: dict[str, list[tuple[str, Revision]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    decisions: dict[str, list[tuple[str, VideoDecision]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def __bool__(self) -> bool:
        return any(
            (self.new_videos, self.updated_videos, self.runs, self.revisions, self.decisions)
        )


def insert_batch(database: Database, actor: str, label: str, lot: ImportBatch) -> None:
    """Write all of `lot` or none of it, as a step that `actor` can undo."""
    with database.begin_write() as connection:
        VideoRepository(database).save_in_transaction(
            connection, [*lot.updated_videos, *lot.new_videos]
        )
        _add_runs(connection, lot.runs)
        edits = [
            edit_log.append_edit(
                connection,
                name,
                "delivered",
                label,
                lot.revisions.get(name, ()),
                lot.decisions.get(name, ()),
            )
            for name in dict.fromkeys([*lot.decisions, *lot.revisions])
        ]
        items = {*(video.id for video in lot.new_videos), *(run.id for _, run in lot.runs), *edits}
        if items:
            edit_log.record_intake(connection, actor, label, items)


def _add_runs(connection: Connection, runs: list[tuple[str, Run]]) -> None:
    """A run that an undone import brought is still there, and only needs delivering again."""
    known = set(connection.scalars(select(schema.run.c.id)))
    fresh = [(video_id, run) for video_id, run in runs if run.id not in known]
    first = next_counter(connection.scalar(select(func.max(schema.run.c.counter))))
    rows = [
        {
            **vars(run),
            "video_id": video_id,
            "counter": first,
            "time": utc_now_iso(),
            "request": run.id,
        }
        for video_id, run in fresh
    ]
    edit_log.insert_rows(connection, schema.run, rows)
    outcomes = [{"run_id": run.id, "result": "finished"} for _, run in fresh]
    edit_log.insert_rows(connection, schema.outcome, outcomes)
    drafts = [draft_row(run.id, draft) for _, run in fresh for draft in run.drafts]
    edit_log.insert_rows(connection, schema.draft, drafts)
