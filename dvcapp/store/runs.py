"""The runs of models and the drafts that they produced. Rows are only ever added."""

import operator
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, Literal

from sqlalchemy import Column, ColumnElement, Row, Select, bindparam, func, insert, select

from dvcapp.core.annotation.records import Draft, LayerTrace, Run, Trace, new_id
from dvcapp.core.annotation.schema import Schema
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.jobs import RunStarted
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import TraceDetail, unpack_detail
from dvcapp.store.database import Database, next_counter, utc_now_iso
from dvcapp.store.schema import detail, draft, not_withdrawn, outcome, run, strength
from dvcapp.store.settings import read_schema
from dvcapp.store.track_columns import decode_track_columns, encode_track_columns

RunOutcome = Literal["finished", "cancelled", "failed"]

_DETAILS_PER_BATCH = 100  # they are large, so a merge does not hold all of them in memory
_NO_TRACE = Trace()
_NO_TRACE_BUT_CUT_OFF = Trace(cut_off=True)
# Searching a trace's text is far faster than parsing it. Inside a token, the quotes are escaped.
_IS_CUT_OFF = (func.instr(draft.c.trace, '"cut_off": true') > 0).label("is_cut_off")


class RunRepository:
    """Reads and writes a project's runs, with their drafts, traces and outcomes."""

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
        """Add a run and return its id. It counts as unfinished until `end` records its outcome.

        `request` is a hash of what the model was asked to do. With `suggests`, the run's drafts
        never become events.
        """
        run_id = new_id()
        last_counter = select(func.max(run.c.counter)).where(run.c.video_id == video_id)
        with self._database.begin_write() as connection:
            connection.execute(
                insert(run).values(
                    id=run_id,
                    video_id=video_id,
                    counter=next_counter(connection.scalar(last_counter)),
                    time=utc_now_iso(),
                    suggests=suggests,
                    request=request,
                    model=model,
                    device=started.device,
                    provenance=started.provenance,
                )
            )
        return run_id

    def add_boundary_scores(self, run_id: str, scores: Sequence[float]) -> None:
        """Store the proposer's score for an event boundary at each second of the video."""
        with self._database.begin_write() as connection:
            connection.execute(insert(strength).values(run_id=run_id, seconds=scores))

    def add_draft(self, run_id: str, record: Draft) -> None:
        """Store a draft, together with its packed attention maps if it has any."""
        with self._database.begin_write() as connection:
            connection.execute(insert(draft), draft_row(run_id, record, read_schema(connection)))
            if record.detail is not None:
                connection.execute(insert(detail), {"draft_id": record.id, "npz": record.detail})

    def end(self, run_id: str, result: RunOutcome, message: str | None = None) -> None:
        """Record how a run ended. `message` is the cause of a failure."""
        with self._database.begin_write() as connection:
            connection.execute(
                insert(outcome).values(run_id=run_id, result=result, message=message)
            )

    def load_detail(self, draft_id: str) -> TraceDetail:
        """Return a draft's attention maps and other large trace data.

        The result is empty for a draft that was imported, suggested or sent out in a package.
        """
        with self._database.begin_read() as connection:
            packed = connection.scalar(select(detail.c.npz).where(detail.c.draft_id == draft_id))
        if packed is None:
            return TraceDetail()
        try:
            return unpack_detail(packed)
        except Exception as error:  # zipfile and NumPy raise many types for a damaged file
            cause = f"a draft's attention is damaged ({error_summary(error)})"
            raise UserError(self._database.path, cause, "Draft its video again.") from error

    def copy_details(self, source: Database) -> None:
        """Copy from another project the trace details of drafts that have none in this one."""
        drafts_without_detail = select(draft.c.id).except_(select(detail.c.draft_id))
        with source.begin_read() as reader, self._database.begin_write() as writer:
            wanted_ids = set(writer.scalars(drafts_without_detail))
            for batch in reader.execute(select(detail)).mappings().partitions(_DETAILS_PER_BATCH):
                rows = [dict(row) for row in batch if row["draft_id"] in wanted_ids]
                if rows:
                    writer.execute(insert(detail), rows)

    def last_finished_request(self, video_id: str) -> str | None:
        """Return the request hash of a video's latest finished run, ignoring suggestions."""
        query = _select_last_finished_run(run.c.request)
        with self._database.begin_read() as connection:
            return connection.execute(query, {"video_id": video_id}).scalar()

    def last_finished_provenance(self, video_id: str) -> dict[str, Any]:
        """Return the provenance of the run that `last_finished_request` describes, if any."""
        query = _select_last_finished_run(run.c.provenance)
        with self._database.begin_read() as connection:
            return dict(connection.execute(query, {"video_id": video_id}).scalar() or {})

    def for_video(self, video_id: str) -> list[Run]:
        """Return a video's runs, oldest first."""
        return self.by_video(among=[video_id])[video_id]

    def by_video(
        self, *, among: Collection[str] | None = None, traces: bool = True
    ) -> defaultdict[str, list[Run]]:
        """Return the runs by video id, oldest first.

        `among` limits them to the videos with those ids. Without `traces`, which take most of the
        time and memory, each draft's has only `cut_off`.
        """
        is_wanted = not_withdrawn(run.c.id)
        if among is not None:
            is_wanted &= run.c.video_id.in_(among)
        run_query = (
            select(run, outcome.c.result, strength.c.seconds)
            .select_from(run)
            .outerjoin(outcome)
            .outerjoin(strength)
            .where(is_wanted)
            .order_by(run.c.counter, run.c.id)
        )
        columns: list[ColumnElement[Any]] = [each for each in draft.c if each is not draft.c.trace]
        columns.append(draft.c.trace if traces else _IS_CUT_OFF)
        draft_query = (
            select(*columns)
            .join(run)
            .where(is_wanted)
            .order_by(draft.c.start_us, draft.c.end_us, draft.c.score.desc(), draft.c.id)
        )
        with self._database.begin_read() as connection:
            run_rows = connection.execute(run_query).all()
            draft_rows = connection.execute(draft_query).all()
            schema = read_schema(connection)

        drafts_by_run: defaultdict[str, list[Draft]] = defaultdict(list)
        runs_by_video: defaultdict[str, list[Run]] = defaultdict(list)
        with self._database.report_corrupt_values():
            for row in draft_rows:
                if traces:
                    trace = _trace_from_json(row.trace)
                else:
                    trace = _NO_TRACE_BUT_CUT_OFF if row.is_cut_off else _NO_TRACE
                drafts_by_run[row.run_id].append(_draft_from_row(row, trace, schema))
            for row in run_rows:
                runs_by_video[row.video_id].append(_run_from_row(row, drafts_by_run[row.id]))
        return runs_by_video


def draft_row(run_id: str, record: Draft, schema: Schema) -> dict[str, Any]:
    """Return the row of the `draft` table that stores a draft."""
    return {
        "id": record.id,
        "run_id": run_id,
        "start_us": record.span.start_us,
        "end_us": record.span.end_us,
        "text": record.text,
        "score": record.score,
        "trace": _trace_to_json(record.trace),
        **encode_track_columns(record, schema),
    }


@cache  # a batch runs it for every video, and building it takes longer than running it
def _select_last_finished_run(column: Column[Any]) -> Select[Any]:
    return (
        select(column)
        .join_from(run, outcome)
        .where(~run.c.suggests, not_withdrawn(run.c.id))
        .where(run.c.video_id == bindparam("video_id"), outcome.c.result == "finished")
        .order_by(run.c.counter.desc())
        .limit(1)
    )


def _run_from_row(row: Row[Any], drafts: Sequence[Draft]) -> Run:
    return Run(
        id=row.id,
        model=row.model,
        device=row.device,
        provenance=dict(row.provenance),
        finished=row.result == "finished",
        drafts=tuple(drafts),
        suggests=row.suggests,
        strength=tuple(row.seconds or ()),
    )


def _trace_to_json(trace: Trace) -> dict[str, Any]:
    # `dataclasses.asdict` gives the same, but copies each number and takes far longer.
    layers = [{"name": layer.name, "alpha": layer.alpha} for layer in trace.layers]
    return {**vars(trace), "layers": layers}


def _trace_from_json(stored: dict[str, Any]) -> Trace:
    return Trace(
        tokens=tuple(stored["tokens"]),
        probabilities=tuple(stored["probabilities"]),
        layers=tuple(LayerTrace(each["name"], tuple(each["alpha"])) for each in stored["layers"]),
        key_frames_us=tuple(stored["key_frames_us"]),
        cut_off=stored["cut_off"],
        unknown=tuple(stored.get("unknown", ())),
    )


def _draft_from_row(row: Row[Any], trace: Trace, schema: Schema) -> Draft:
    # `operator.index` raises TypeError if a damaged file holds anything but an integer.
    span = Span(operator.index(row.start_us), operator.index(row.end_us))
    track, fields = decode_track_columns(row.track, row.fields, schema)
    return Draft(
        span=span,
        text=row.text,
        score=row.score,
        trace=trace,
        id=row.id,
        track=track,
        fields=fields,
    )
