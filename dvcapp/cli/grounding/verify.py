"""The `dvcapp verify` command, which scores how well the picture supports each caption."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, NamedTuple

from typer import Exit, Option

from dvcapp.cli.grounding.jobs import run_video_jobs
from dvcapp.cli.options import (
    DeviceOption,
    JsonOption,
    PretrainedOption,
    ProjectOption,
    SplitOption,
)
from dvcapp.cli.printing import print_json, print_lines, print_status, print_warning
from dvcapp.core.annotation.events import current_events
from dvcapp.core.annotation.records import Video
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Reply, RuntimeConfig, VerifyJob
from dvcapp.core.support import CaptionKey, CaptionSupport
from dvcapp.core.text import pluralize
from dvcapp.grounding.support import load_supports
from dvcapp.media.probe import fingerprint
from dvcapp.store.project import Project
from dvcapp.workflows.grounding.missing import RELINK_REMEDY, describe_missing
from dvcapp.workflows.grounding.verifying import (
    EventToVerify,
    captions_to_verify,
    draft_captions,
    has_frames,
    kept_captions,
)
from dvcapp.workflows.videos import is_missing

_DECIMALS = 6  # fewer would tie the many scores that are close to 0 or 1


class _VideoCaptions(NamedTuple):
    video: Video
    captions: list[EventToVerify]
    supports: dict[CaptionKey, CaptionSupport]  # from the cache, and then from the job's replies


def verify(
    project: ProjectOption,
    drafts: Annotated[
        bool, Option("--drafts", help="Verify each video's latest drafts, not reviewed events.")
    ] = False,
    annotator: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Verify only this annotator's events or, with --drafts, the drafts that they "
            "have yet to review.",
        ),
    ] = None,
    video: Annotated[str | None, Option(metavar="ID", help="Verify only this video.")] = None,
    split: SplitOption = None,
    doubtful: Annotated[
        bool, Option("--doubtful", help="Print only the doubtful captions, the worst first.")
    ] = False,
    as_json: JsonOption = False,
    device: DeviceOption = None,
    pretrained: PretrainedOption = None,
) -> None:
    """Score from 0 to 1 how well the frames of each event support its caption.

    The first use downloads SigLIP 2 (1.5 GB). The project is not changed.
    """
    with Project(project) as opened:
        if annotator is not None:
            opened.require_annotator(annotator)
        only_video = None if video is None else opened.require_video(video)
        annotations = opened.load_split_annotations(split, only_video)
    selected = [_select(each, annotator, drafts=drafts) for each in annotations]
    selected = [each for each in selected if each.captions]
    missing = [each.video for each in selected if is_missing(each.video)]
    if missing and len(missing) == len(selected):
        raise UserError(project, describe_missing(missing), RELINK_REMEDY)
    if missing:
        print_warning(f"Not verified: {describe_missing(missing)}. {RELINK_REMEDY}")
    selected = [each for each in selected if not is_missing(each.video)]
    _warn_of_spans_without_frames(selected)
    have_all_finished = _run_jobs(selected, RuntimeConfig(device, pretrained))

    rows = [
        (each.video, caption, each.supports[caption.key])
        for each in selected
        for caption in each.captions
        if caption.key in each.supports
    ]
    doubtful_rows = sorted((row for row in rows if row[2].doubt), key=lambda row: row[2].support)
    shown_rows = doubtful_rows if doubtful else rows
    if as_json:
        print_json([_row_to_json(*row) for row in shown_rows])
    else:
        print_lines(_row_to_line(*row) for row in shown_rows)
    print_status(f"Verified {pluralize(len(rows), 'caption')}: {len(doubtful_rows):,} doubtful.")
    if not drafts and any(draft_captions(each, annotator) for each in annotations):
        print_status("Unreviewed drafts were left out. Verify them with --drafts.")
    if not have_all_finished:
        raise Exit(1)


def _select(
    annotations: VideoAnnotations, annotator: str | None, *, drafts: bool
) -> _VideoCaptions:
    if not drafts:
        captions = kept_captions(annotations, annotator)
    elif annotator is not None:
        captions = draft_captions(annotations, annotator)
    else:
        latest = current_events(annotations.runs, revisions=())
        captions = [EventToVerify(event, None) for event in latest if event.text]
    captions.sort(key=lambda caption: caption.event.span)
    video = annotations.video
    supports = {}
    if captions and video.path is not None:
        with suppress(OSError):  # the job will say why the file cannot be read
            supports = load_supports(fingerprint(video.path))  # the project's may be out of date
    return _VideoCaptions(video, captions, supports)


def _warn_of_spans_without_frames(selected: Sequence[_VideoCaptions]) -> None:
    count = sum(
        not has_frames(caption.event, each.video) for each in selected for caption in each.captions
    )
    if count:
        print_warning(
            f"Not verified: {pluralize(count, 'event')} with a reversed span, or outside the "
            "video. `dvcapp check` lists them."
        )


def _run_jobs(selected: Sequence[_VideoCaptions], runtime: RuntimeConfig) -> bool:
    """Add the results that the cache lacks, and return whether every video could be read."""
    supports_by_id = {each.video.id: each.supports for each in selected}
    jobs = []
    for video, captions, supports in selected:
        keys = captions_to_verify((caption.event for caption in captions), video, supports)
        if keys and video.path is not None:
            jobs.append((video, VerifyJob(video.path, runtime, keys)))

    def keep_result(video: Video, reply: Reply) -> None:
        if isinstance(reply, CaptionSupport):
            supports_by_id[video.id][reply.key] = reply

    return run_video_jobs(jobs, "Verifying", keep_result)


def _row_to_line(video: Video, caption: EventToVerify, result: CaptionSupport) -> str:
    notes = []
    if result.marked_words:
        notes.append("least supported: " + ", ".join(map(str, result.marked_words)))
    if result.better_span is not None:
        notes.append(f"fits {result.better_span} better")
    author = caption.annotator or "draft"
    cells = f"{result.support:.2f}", video.name, str(result.span), author, result.text
    return "\t".join([*cells, "; ".join(notes)]).rstrip()


def _row_to_json(video: Video, caption: EventToVerify, result: CaptionSupport) -> dict[str, object]:
    start, end = result.span.seconds
    better_span = None
    if result.better_span is not None:
        better_span = dict(zip(("start", "end"), result.better_span.seconds, strict=True))
    row: dict[str, object] = {
        "video_id": video.name,
        "start": start,
        "end": end,
        "caption": result.text,
        "support": round(result.support, _DECIMALS),
        "doubtful": result.doubt is not None,
        "least_supported_words": [
            {"word": word.word, "support": round(word.support, _DECIMALS)}
            for word in result.least_supported_words
        ],
        "better_span": better_span,
        "annotator": caption.annotator,
        "status": caption.event.status.value,
    }
    if caption.event.track:
        row["track"] = caption.event.track
    return row
