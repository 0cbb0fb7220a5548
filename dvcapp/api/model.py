"""A model that captions and traces videos for a script, with or without a project."""

import os
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from dvcapp.api.conversion import StrPath, as_list, parse_path, parse_span, to_event_info
from dvcapp.api.records import EventInfo
from dvcapp.api.reporting import ScriptReporter, warn
from dvcapp.core.annotation.events import event_from_draft
from dvcapp.core.annotation.instruction import parse_prompt
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT
from dvcapp.core.annotation.records import Draft, Run, Video, new_id
from dvcapp.core.dataset import name_from_path
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import (
    PRETRAINED_VARIABLE,
    Failed,
    Progress,
    RunStarted,
    RuntimeConfig,
    TrialJob,
)
from dvcapp.core.models.model_info import UNTRAINED_SUFFIX
from dvcapp.core.models.server import ServerConfig, is_server_model, parse_server_url
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import TraceDetail, unpack_detail
from dvcapp.core.traces.interventions import build_options
from dvcapp.core.traces.trials import ALL_LAYERS, TracedDraft
from dvcapp.media.probe import probe
from dvcapp.runner.local import LocalRunner
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.traces import trace_to_dict
from dvcapp.workflows.research.trials import check_tracing, request_trial

_Layer = str | int  # its name or its number


def select_model(
    name: StrPath | None, *, device: str | None = None, server: str | None = None
) -> ModelSelection:
    """Select a model as `--model`, `--device` and `--server` do."""
    names = [] if name is None else [os.fspath(name)]
    if server is not None and not any(map(is_server_model, names)):
        raise UserError("The server", "no model is named for it", 'Name one as "openai:NAME".')
    pretrained_dir = os.environ.get(PRETRAINED_VARIABLE)
    runtime = RuntimeConfig(
        device=device,
        pretrained_dir=Path(pretrained_dir) if pretrained_dir else None,
        server=None if server is None else ServerConfig(parse_server_url(server)),
    )
    return ModelSelection.from_names(names, runtime)


class CaptionModel:
    """A captioner, which `load_model` returns.

    It runs in a process of its own, which starts with the first call and keeps the weights loaded
    until `close`, or until the end of a `with` block.
    """

    def __init__(self, selection: ModelSelection) -> None:
        self._selection = selection
        self._runner = LocalRunner()
        weakref.finalize(self, self._runner.close)  # a notebook may drop a model at any time
        if UNTRAINED_SUFFIX in selection.name:
            warn(f"The weights of {selection.name} may be random.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<CaptionModel {self.name!r}>"

    @property
    def name(self) -> str:
        """The name that is stored with the model's drafts."""
        return self._selection.name

    def caption(
        self, video: StrPath, spans: Iterable[Sequence[float]] | None = None, *, prompt: str = ""
    ) -> list[EventInfo]:
        """Return a draft for each (start, end) of `spans`, or else for each proposed event.

        The drafts are in start order. `prompt` replaces the model's own instruction.
        """
        record = _probe_video(video)
        settings = ProjectSettings(prompt=parse_prompt(prompt))
        parsed = None if spans is None else _parse_spans(record, spans)
        run = self._run(DraftTask(settings, record, self._selection, parsed))
        return [
            to_event_info(event_from_draft(each), record.name, run.model) for each in run.drafts
        ]

    def trace(
        self,
        video: StrPath,
        spans: Iterable[Sequence[float]] | None = None,
        *,
        caption: str | None = None,
        off: _Layer | Iterable[_Layer] = (),
        mute: str | Iterable[str] = (),
        knock_out: Iterable[tuple[_Layer, int]] = (),
        fix_alpha: float | Mapping[_Layer, float] | None = None,
        mask: Iterable[Sequence[float]] = (),
        shuffle: int | None = None,
        drops: bool = False,
        vectors: bool = False,
    ) -> list[dict[str, Any]]:
        """Caption as `caption` does, and return each draft's trace as `api.traces` does.

        With any keyword argument, `spans` is by default the whole video. A layer is given by its
        name or its number. Raises `UserError` if the model has no α, or lacks a layer or an input.

        Args:
            caption: A sentence to trace with teacher forcing.
            off: The layers whose PAM is disabled.
            mute: The inputs that are set to zero: "picture", "sound" or both.
            knock_out: Pairs of a layer and a head, whose output is set to zero.
            fix_alpha: The α that PAM must use, in all layers or by layer.
            mask: Pairs of a start and an end in seconds, between which the picture is set to zero.
            shuffle: The seed with which each span's frames are shuffled.
            drops: Whether to fill in "drops", which is how far each token's log probability falls
                without the picture and without the sound.
            vectors: Whether to add "x", "y" and "z", each [tokens, width], to each of "layers".
        """
        check_tracing(self._selection.info)
        record = _probe_video(video)
        parsed = None if spans is None else _parse_spans(record, spans)
        alpha_by_layer: Mapping[_Layer, float] = {}
        if fix_alpha is not None:
            alpha_by_layer = (
                fix_alpha if isinstance(fix_alpha, Mapping) else {ALL_LAYERS: fix_alpha}
            )
        options = build_options(
            off=as_list(off),
            mute=as_list(mute),
            knock_out=_parse_pairs("knock_out", knock_out, example="[(26, 0)]"),
            fix_alpha=alpha_by_layer.items(),
            mask=_parse_pairs("mask", mask, example="[(2, 4.5)]"),
            shuffle=shuffle,
        )
        if caption is None and not (options.has_intervention or drops or vectors):
            task = DraftTask(ProjectSettings(), record, self._selection, parsed)
        else:
            parsed = parsed or (Span(0, record.duration_us),)
            request = request_trial(
                record, self._selection, parsed, parsed, options, caption, drops=drops
            )
            trial = replace(request.trial, vectors=vectors)
            task = DraftTask.for_trial(
                ProjectSettings(), record, self._selection, trial, EMPTY_PROMPT_CONTEXT
            )
        run = self._run(task)
        traces = []
        for draft in run.drafts:
            detail = unpack_detail(draft.detail) if draft.detail else TraceDetail()
            trace = trace_to_dict(TracedDraft(run, draft), detail, attention=True)
            traces.append({"video_id": record.name} | trace)
        return traces

    def close(self) -> None:
        """End the model's process and free its memory. A later call starts it again."""
        self._runner.close()

    @contextmanager
    def _running(self) -> Iterator[LocalRunner]:
        try:
            yield self._runner
        except BaseException:
            if self._runner.is_busy:  # as after Ctrl+C, or a notebook's stop button
                self._runner.close()
            raise

    def _run(self, task: DraftTask) -> Run:
        """Run a task to its end, and return the run that a project would have stored."""
        started = RunStarted(device="", provenance={})
        drafts: list[Draft] = []
        with self._running() as runner, ScriptReporter() as reporter:
            for reply in runner.replies(task.job):
                if isinstance(reply, Failed):
                    raise reply.error
                if isinstance(reply, RunStarted):  # it starts again if the GPU fails
                    started, drafts = reply, []
                elif isinstance(reply, Draft):
                    drafts.append(reply)
                elif isinstance(reply, Progress):
                    reporter.progress(reply.stage, reply.done, reply.total)
                reporter.on_reply(task.video, reply)
        provenance = {**started.provenance, **self._selection.provenance}
        if isinstance(task.job, TrialJob):
            provenance["trial"] = task.job.trial.to_provenance()
        drafts.sort(key=lambda draft: draft.span)
        return Run(new_id(), self.name, started.device, provenance, True, tuple(drafts))


def _probe_video(path: StrPath) -> Video:
    media = probe(parse_path(path))
    if media.warning:
        warn(media.warning)
    name = name_from_path(media.path)
    return Video(new_id(), name, media.duration_us, media.fingerprint, media.path.resolve())


def _parse_pairs(name: str, pairs: Iterable[Any], example: str) -> list[tuple[object, object]]:
    try:
        return [(first, second) for first, second in map(as_list, pairs)]
    except (TypeError, ValueError) as error:
        raise UserError(
            name, "it is not a list of pairs", f"Pass one such as {example}."
        ) from error


def _parse_spans(video: Video, spans: Iterable[Sequence[float]]) -> tuple[Span, ...]:
    remedy = "Pass a list of (start, end) in seconds, such as [(0, 4.5)]."
    try:
        pairs = [(start, end) for start, end in spans]
    except (TypeError, ValueError) as error:
        raise UserError(video.name, "the spans are not pairs of times", remedy) from error
    if not pairs:
        raise UserError(video.name, "the list of spans is empty", remedy)
    whole = Span(0, video.duration_us)
    return tuple(sorted(parse_span(video, start, end, whole) for start, end in pairs))
