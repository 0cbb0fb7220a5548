"""Workers on a Ray cluster. Importing this module needs the optional package `ray`.

Each worker is an actor with a model process. Ray places it, gives it its GPU, starts it again if it
dies, and repeats its job. Actors are used and not tasks, because a model must stay on one GPU.
"""

import copy
import logging
import math
import platform
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError

from dvcapp.core.errors import ModelError, UserError, error_summary
from dvcapp.core.jobs import Failed, ProbeJob, Reply, VideoJob
from dvcapp.runner.local import LocalRunner
from dvcapp.runner.pool import (
    MAX_RETRIES,
    STOP_CHECK_INTERVAL_S,
    THREADS_VARIABLE,
    PoolJob,
    ProcessDiedError,
    WorkerPool,
    collect_replies,
    draft_ahead,
)
from dvcapp.runner.ray_resources import NodeResources, WorkerResources, divide_cluster

# Returns a job with the paths of the node on which it is called. It is pickled to get there.
JobLocalizer = Callable[[PoolJob], ProbeJob | VideoJob]

_HEALTH_GROUP = "health"  # a concurrency group, whose thread answers while a job runs
_PING_INTERVAL_S = 5
_RECONNECT_INTERVAL_S = 1
_LOST_AFTER_S = 30
_LOCAL_OBJECT_STORE_BYTES = 10**9  # only checkpoints and replies pass through it


@contextmanager
def ray_pool(
    address: str, count: int | None, device: str | None, localize: JobLocalizer
) -> Iterator[WorkerPool]:
    """Connect to a cluster or, for the address "local", start one, and yield workers on it.

    Without `count`, there is a worker for each GPU or, if none are used, for each node.
    """
    _connect(address)
    try:
        nodes = [
            NodeResources(node["Resources"].get("CPU", 0), node["Resources"].get("GPU", 0))
            for node in ray.nodes()
            if node["Alive"]
        ]
        resources = divide_cluster(nodes, count, device)
        stored_localizer = ray.put(localize)  # once for all actors, as it holds the checkpoints
        workers = [_RayWorker(stored_localizer, resources) for _ in range(resources.count)]
        with WorkerPool(workers) as pool:
            yield pool
    finally:
        ray.shutdown()


def _connect(address: str) -> None:
    options: dict[str, Any] = {}
    if address == "local":
        options = {"include_dashboard": False, "object_store_memory": _LOCAL_OBJECT_STORE_BYTES}
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
    except (OSError, ValueError, RuntimeError, RayError) as error:
        raise UserError(
            f"The Ray cluster {address}",
            f"it cannot be used ({error_summary(error)})",
            "Give the HOST:PORT that `ray start --head` printed, and run this command on one of "
            "the cluster's nodes. All nodes need the same token, Python and Ray.",
        ) from error


class _ModelActor:
    """What runs on a node. The model has a process of its own, as it does without Ray."""

    def __init__(self, threads: int) -> None:
        self._localize: JobLocalizer | None = None
        self._runner = LocalRunner(environment={THREADS_VARIABLE: str(threads)})

    def wait_until_idle(self) -> None:
        """Do nothing. Ray calls this only once the earlier jobs have ended."""

    def ping(self) -> None:
        """Do nothing, even while a job runs."""

    def run(self, request: PoolJob, stored_localizer: list[Any]) -> list[Reply]:
        """Run a job. The reference is inside a list, so that Ray does not fetch it every time."""
        if self._localize is None:
            [self._localize] = ray.get(stored_localizer)
        try:
            job = self._localize(request)
        except UserError as error:
            return [Failed(_on_this_node(error))]
        never = threading.Event()
        upcoming = _found_jobs(request.upcoming, self._localize)
        replies: list[Reply] = [*draft_ahead(self._runner, [job, *upcoming], stop=never)]
        try:
            replies += collect_replies(self._runner, job, stop=never) or []
        except ProcessDiedError as error:
            raise _on_this_node(error) from None
        return [
            Failed(_on_this_node(reply.error)) if isinstance(reply, Failed) else reply
            for reply in replies
        ]


def _found_jobs(requests: Sequence[PoolJob], localize: JobLocalizer) -> list[ProbeJob | VideoJob]:
    """Return the jobs whose videos are on this node. The others fail in their own turn."""
    localize = copy.copy(localize)  # it counts missing videos, and must not count one twice
    jobs = []
    for request in requests:
        with suppress(UserError):
            jobs.append(localize(request))
    return jobs


def _on_this_node(error: UserError) -> UserError:
    cause = f"on the node {platform.node()}, {error.cause}"
    if isinstance(error, ProcessDiedError):
        return ProcessDiedError(error.subject, cause, error.remedy)
    if isinstance(error, ModelError):
        return ModelError(error.subject, cause, error.remedy)
    return UserError(error.subject, cause, error.remedy)


class _RayWorker:
    """The driver's side of one actor. Implements `PoolWorker`."""

    def __init__(self, stored_localizer: Any, resources: WorkerResources) -> None:
        self._stored_localizer = stored_localizer
        actor_class: Any = ray.remote(concurrency_groups={_HEALTH_GROUP: 1})(_ModelActor)
        self._actor = actor_class.options(
            num_cpus=resources.cpus,
            num_gpus=resources.gpus,
            scheduling_strategy="SPREAD",
            max_restarts=-1,  # without limit
        ).remote(threads=max(1, math.floor(resources.cpus)))
        self._run = self._actor.run.options(
            max_task_retries=MAX_RETRIES, retry_exceptions=[ProcessDiedError]
        )
        self._ping = self._actor.ping.options(concurrency_group=_HEALTH_GROUP)

    def wait_until_ready(self, stop: threading.Event) -> None:
        _answers(self._actor.wait_until_idle, math.inf, stop)

    def run(self, request: PoolJob, stop: threading.Event) -> list[Reply] | None:
        """Let Ray run a job. Give it up only if the actor has gone and does not come back.

        That happens when its node is lost and no other has room. Ray would then keep the job until
        some node joins, which may be never.
        """
        # Ray's retries take only seconds, and so may all fall within one outage. Hence two rounds.
        for _ in range(2):
            result = self._run.remote(request, [self._stored_localizer])
            while not _wait(result, _PING_INTERVAL_S, stop):
                if not _answers(self._ping, _LOST_AFTER_S, stop):
                    ray.cancel(result)
                    return None
            try:
                replies: list[Reply] = ray.get(result)
                return replies
            except RayTaskError as error:
                if isinstance(error.cause, ProcessDiedError):
                    return [Failed(error.cause)]
                raise
            except RayError as error:
                cause = f"its worker died each time that it was tried ({error_summary(error)})"
            if not _answers(self._ping, _LOST_AFTER_S, stop):
                return None
        remedy = "Saved work is kept. If memory ran out, try again with fewer --workers."
        return [Failed(UserError(request.job.source, cause, remedy))]

    def close(self) -> None:
        ray.kill(self._actor)


def _answers(method: Any, timeout_s: float, stop: threading.Event) -> bool:
    """Call an actor's method until it answers, and return whether it did so in time.

    Raises `ModelError` if the actor cannot be created.
    """
    deadline_s = time.monotonic() + timeout_s
    while _wait(answer := method.remote(), deadline_s - time.monotonic(), stop):
        try:
            ray.get(answer)
            return True
        except RayError as error:
            if isinstance(error, RayActorError) and error.actor_init_failed:
                # Ray's message ends with the last line of the node's traceback.
                cause = f"it cannot be started ({str(error).strip().splitlines()[-1]})"
                remedy = "Install the same version of dvcapp on every node."
                raise ModelError("A worker on the Ray cluster", cause, remedy) from error
        stop.wait(_RECONNECT_INTERVAL_S)
    return False


def _wait(call: Any, timeout_s: float, stop: threading.Event) -> bool:
    """Return whether a call ends before the time is up and before `stop` is set."""
    deadline_s = time.monotonic() + timeout_s
    while not stop.is_set() and time.monotonic() < deadline_s:
        ended, _ = ray.wait([call], timeout=STOP_CHECK_INTERVAL_S, fetch_local=False)
        if ended:
            return True
    return False
