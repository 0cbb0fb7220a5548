"""What models have drafted. Rows are only ever added."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from operator import index
from typing import Any, Literal

from sqlalchemy import Row, func, insert, select, true

from dvcapp.core.annotation.records import Draft, LayerTrace, Run, Trace, new_id
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.jobs import RunStarted
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import TraceDetail, unpack_detail
from dvcapp.store.database import Database, next_counter, utc_now_iso
from dvcapp.store.schema import detail, draft, not_withdrawn, outcome, run, strength

RunOutcome = Literal["finished", "cancelled", "failed"]


class RunRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    def start(
        self,
        video_id: str,
        request: str,
        model: str,
        started: RunStarted,
        *,
        suggests: bool = False,
    ) -> str:
        """Add a run and return its id. It counts as unfinished until `end` says otherwise."""
        run_id = new_id()
        last = select(func.max(run.c.counter)).where(run.c.video_id == video_id)
        with self._database.begin_write() as connection:
            connection.execute(
                insert(run).values(
                    id=run_id,
                    video_id=video_id,
                    counter=next_counter(connection.scalar(last)),
                    time=utc_now_iso(),
                    suggests=suggests,
                    request=request,
                    model=model,
                    device=started.device,
                    provenance=started.provenance,
                )
            )
        return run_id

    def add_boundary_scores(self, run_id: str, values: Sequence[float]) -> None:
        with self._database.begin_write() as connection:
            connection.execute(insert(strength).values(run_id=run_id, seconds=values))

    def add_draft(self, run_id: str, record: Draft) -> None:
        with self._database.begin_write() as connection:
            connection.execute(insert(draft), draft_row(run_id, record))
            if record.detail is not None:
                connection.execute(insert(detail).values(draft_id=record.id, npz=record.detail))

    def load_detail(self, draft_id: str) -> TraceDetail:
        """A draft that was imported, suggested or handed out has an empty one."""
        with self._database.begin_read() as connection:
            packed = connection.scalar(select(detail.c.npz).where(detail.c.draft_id == draft_id))
        try:
            return TraceDetail() if packed is None else unpack_detail(packed)
        except Exception as error:  # zipfile and NumPy raise many kinds for a damaged file
            cause = f"a draft's attention is damaged ({error_summary(error)})"
            raise UserError(self._database.path, cause, "Draft its video again.") from error

    def copy_details(self, source: Database) -> None:
        """Take those of another project's details whose drafts are here, a few at a time."""
        lacking = select(draft.c.id).except_(select(detail.c.draft_id))
        with source.begin_read() as theirs, self._database.begin_write() as ours:
            wanted = set(ours.scalars(lacking))
            for rows in theirs.execute(select(detail)).mappings().partitions(100):
                if fresh := [dict(row) for row in rows if row["draft_id"] in wanted]:
                    ours.execute(insert(detail), fresh)

    def end(self, run_id: str, result: RunOutcome, message: str | None = None) -> None:
        with self._database.begin_write() as connection:
            connection.execute(
                insert(outcome).values(run_id=run_id, result=result, message=message)
            )

    def last_finished_request(self, video_id: str) -> str | None:
        query = select(run.c.request).join(outcome).where(~run.c.suggests, not_withdrawn(run.c.id))
        with self._database.begin_read() as connection:
            found = query.where(run.c.video_id == video_id, outcome.c.result == "finished")
            return connection.execute(found.order_by(run.c.counter.desc()).limit(1)).scalar()

    def for_video(self, video_id: str) -> list[Run]:
        """Return a video's runs, oldest first."""
        return self.by_video(video_id)[video_id]

    def by_video(self, only: str | None = None) -> defaultdict[str, list[Run]]:
        """Return every video's runs, or those of one, oldest first."""
        mine = not_withdrawn(run.c.id) & (true() if only is None else run.c.video_id == only)
        runs = select(run, outcome.c.result, strength.c.seconds).select_from(run)
        runs = runs.outerjoin(outcome).outerjoin(strength).where(mine)
        runs = runs.order_by(run.c.counter, run.c.id)
        in_order = (
            select(draft)
            .join(run)
            .where(mine)
            .order_by(draft.c.start_us, draft.c.end_us, draft.c.score.desc(), draft.c.id)
        )
        with self._database.begin_read() as connection:
            run_rows, draft_rows = (connection.execute(q).all() for q in (runs, in_order))
        drafts, found = defaultdict(list), defaultdict[str, list[Run]](list)
        with self._database.report_corrupt_values():
            for row in draft_rows:
                drafts[row.run_id].append(_draft(row))
            for row in run_rows:
                facts = (
                    row.id,
                    row.model,
                    row.device,
                    dict(row.provenance),
                    row.result == "finished",
                )
                found[row.video_id].append(
                    Run(*facts, tuple(drafts[row.id]), row.suggests, tuple(row.seconds or ()))
                )
        return found


def draft_row(run_id: str, record: Draft) -> dict[str, Any]:
    facts = {"text": record.text, "score": record.score, "trace": asdict(record.trace)}
    return {"id": record.id, "run_id": run_id, **vars(record.span), **facts}


def _draft(row: Row[Any]) -> Draft:
    stored = row.trace
    trace = Trace(
        tokens=tuple(stored["tokens"]),
        probabilities=tuple(stored["probabilities"]),
        layers=tuple(LayerTrace(each["name"], tuple(each["alpha"])) for each in stored["layers"]),
        key_frames_us=tuple(stored["key_frames_us"]),
        cut_off=stored["cut_off"],
        unknown=tuple(stored.get("unknown", ())),
    )
    return Draft(Span(index(row.start_us), index(row.end_us)), row.text, row.score, trace, row.id)
