"""What models have drafted. Rows are only ever added."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any, Literal

from sqlalchemy import Row, func, insert, select

from dvcapp.core.messages import RunStarted
from dvcapp.core.records import Draft, LayerTrace, Run, Trace, new_id
from dvcapp.core.time import Span
from dvcapp.store.database import Database, now
from dvcapp.store.schema import draft, outcome, run

Result = Literal["finished", "cancelled", "failed"]


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def start(self, video_id: str, request: str, model: str, started: RunStarted) -> str:
        """Add a run and return its id. It counts as unfinished until `end` says otherwise."""
        run_id = new_id()
        counter = select(func.count()).where(run.c.video_id == video_id).scalar_subquery()
        with self._database.writing() as connection:
            connection.execute(
                insert(run).values(
                    id=run_id,
                    video_id=video_id,
                    counter=counter,
                    time=now(),
                    request=request,
                    model=model,
                    device=started.device,
                    provenance=started.provenance,
                )
            )
        return run_id

    def add_draft(self, run_id: str, record: Draft) -> None:
        with self._database.writing() as connection:
            connection.execute(
                insert(draft).values(
                    id=record.id,
                    run_id=run_id,
                    **asdict(record.span),
                    text=record.text,
                    score=record.score,
                    trace=asdict(record.trace),
                )
            )

    def end(self, run_id: str, result: Result, message: str | None = None) -> None:
        with self._database.writing() as connection:
            connection.execute(
                insert(outcome).values(run_id=run_id, result=result, message=message)
            )

    def last_finished_request(self, video_id: str) -> str | None:
        query = select(run.c.request).join(outcome).order_by(run.c.counter.desc())
        with self._database.reading() as connection:
            found = query.where(run.c.video_id == video_id, outcome.c.result == "finished")
            return connection.execute(found.limit(1)).scalar()

    def of(self, video_id: str) -> list[Run]:
        """Return a video's runs, oldest first."""
        mine = run.c.video_id == video_id
        runs = select(run, outcome.c.result).outerjoin(outcome).where(mine).order_by(run.c.counter)
        in_order = select(draft).join(run).where(mine).order_by(draft.c.start_us, draft.c.end_us)
        drafts = defaultdict(list)
        with self._database.reading() as connection:
            for row in connection.execute(in_order):
                drafts[row.run_id].append(_draft(row))
            return [
                Run(r.id, r.model, r.device, r.provenance, r.result == "finished", (*drafts[r.id],))
                for r in connection.execute(runs)
            ]


def _draft(row: Row[Any]) -> Draft:
    stored = row.trace
    trace = Trace(
        tokens=tuple(stored["tokens"]),
        probabilities=tuple(stored["probabilities"]),
        layers=tuple(LayerTrace(each["name"], tuple(each["alpha"])) for each in stored["layers"]),
        key_frames_us=tuple(stored["key_frames_us"]),
        cut_off=stored["cut_off"],
    )
    return Draft(Span(row.start_us, row.end_us), row.text, row.score, trace, row.id)
