"""Taking in many records as one step, which can be undone."""

from collections import defaultdict
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from dvcapp.core.annotation.records import Revision, Run, Verdict, Video
from dvcapp.store import edit_log, schema
from dvcapp.store.database import Database, now, tick
from dvcapp.store.runs import draft_row
from dvcapp.store.videos import Videos


@dataclass
class Lot:
    """What to add. Each record comes with its video's id, and people's under their name."""

    videos: list[Video] = field(default_factory=list)  # new to the project, or withdrawn
    updated: list[Video] = field(default_factory=list)
    runs: list[tuple[str, Run]] = field(default_factory=list)
    revisions: dict[str, list[tuple[str, Revision]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    verdicts: dict[str, list[tuple[str, Verdict]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def __bool__(self) -> bool:
        return any((self.videos, self.updated, self.runs, self.revisions, self.verdicts))


def take_in(database: Database, actor: str, label: str, lot: Lot) -> None:
    """Write all of `lot` or none of it, as a step that `actor` can undo."""
    with database.writing() as connection:
        Videos(database).save_in(connection, [*lot.updated, *lot.videos])
        _add_runs(connection, lot.runs)
        edits = [
            edit_log.append(
                connection,
                name,
                "delivered",
                label,
                lot.revisions.get(name, ()),
                lot.verdicts.get(name, ()),
            )
            for name in dict.fromkeys([*lot.verdicts, *lot.revisions])
        ]
        items = {*(video.id for video in lot.videos), *(run.id for _, run in lot.runs), *edits}
        if items:
            edit_log.deliver(connection, actor, label, items)


def _add_runs(connection: Connection, runs: list[tuple[str, Run]]) -> None:
    """A run that an undone import brought is still there, and only needs delivering again."""
    known = set(connection.scalars(select(schema.run.c.id)))
    fresh = [(video_id, run) for video_id, run in runs if run.id not in known]
    first = tick(connection.scalar(select(func.max(schema.run.c.counter))))
    rows = [
        {**vars(run), "video_id": video_id, "counter": first, "time": now(), "request": run.id}
        for video_id, run in fresh
    ]
    edit_log.insert_rows(connection, schema.run, rows)
    outcomes = [{"run_id": run.id, "result": "finished"} for _, run in fresh]
    edit_log.insert_rows(connection, schema.outcome, outcomes)
    drafts = [draft_row(run.id, draft) for _, run in fresh for draft in run.drafts]
    edit_log.insert_rows(connection, schema.draft, drafts)
