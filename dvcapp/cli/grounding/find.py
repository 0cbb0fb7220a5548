"""The `dvcapp find` command, which finds moments by what they show."""

from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

from dvcapp.cli.options import DeviceOption, JsonOption, PretrainedOption, ProjectOption
from dvcapp.cli.printing import print_json, print_status, print_table, print_warning
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import IndexJob, RuntimeConfig
from dvcapp.store.project import Project
from dvcapp.workflows.grounding.finding import DEFAULT_LIMIT, LIKELY_SCORE, Hit, check_query, search
from dvcapp.workflows.grounding.missing import RELINK_REMEDY, describe_missing


def find(
    text: Annotated[str, Argument(help='What the moment shows, such as "a dog jumps".')],
    project: ProjectOption,
    video: Annotated[str | None, Option(metavar="ID", help="Search only this video.")] = None,
    limit: Annotated[
        int, Option(min=1, metavar="N", help="Print at most this many moments.")
    ] = DEFAULT_LIMIT,
    as_json: JsonOption = False,
    device: DeviceOption = None,
    pretrained: PretrainedOption = None,
) -> None:
    """Find the moments that show what a sentence says, the best first.

    The first search downloads SigLIP 2 (1.5 GB), and indexes the frames of each video.
    """
    try:
        query = check_query(text)
    except UserError as error:
        raise BadParameter(f"{error.cause}. {error.remedy}", param_hint="TEXT") from error
    with Project(project) as opened:
        videos = opened.videos.all() if video is None else [opened.require_video(video)]

    result = search(query, videos, pretrained, limit)
    have_all_finished = True
    if result.to_index:
        from dvcapp.cli.grounding.jobs import run_video_jobs  # the usual search runs no job

        runtime = RuntimeConfig(device=device, pretrained_dir=pretrained)
        jobs = [(each, IndexJob(each.path, runtime)) for each in result.to_index if each.path]
        have_all_finished = run_video_jobs(jobs, "Indexing")
        result = search(query, videos, pretrained, limit)
    if result.without_file:
        cause = describe_missing(result.without_file)
        if not result.curves:
            raise UserError(project, cause, RELINK_REMEDY)
        print_warning(f"Not searched: {cause}. {RELINK_REMEDY}")

    if as_json:
        print_json([_hit_to_json(hit) for hit in result.hits])
    elif result.hits:
        print_table([(f"{hit.score:.2f}", hit.video.name, str(hit.span)) for hit in result.hits])
    if not videos:
        print_status("The project has no videos.")
    elif result.hits and result.hits[0].score < LIKELY_SCORE:
        print_status("No moment is likely to show that. These are the closest.")
    if not have_all_finished:
        raise Exit(1)


def _hit_to_json(hit: Hit) -> dict[str, object]:
    start, end = hit.span.seconds
    return {"video_id": hit.video.name, "start": start, "end": end, "score": round(hit.score, 6)}
