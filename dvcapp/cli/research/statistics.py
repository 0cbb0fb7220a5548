"""The `dvcapp statistics` command, which counts the videos and events of datasets."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from dvcapp.cli.options import JsonOption
from dvcapp.cli.printing import print_json, print_table, print_warning
from dvcapp.workflows.research.statistics import split_statistics


def statistics(
    paths: Annotated[
        list[Path],
        Argument(help="Annotation files, folders of such files, or projects.", readable=False),
    ],
    as_json: JsonOption = False,
) -> None:
    """Count the videos and events in each split of some datasets."""
    results = [result for path in paths for result in split_statistics(path, print_warning)]
    if as_json:
        print_json([asdict(result) for result in results])
        return
    rows = [["Dataset", "Split", "Videos", "Events", "Events a video", "Words a caption"]]
    for result in results:
        rows.append(
            [
                result.dataset,
                result.split or "–",
                f"{result.videos:,}",
                f"{result.events:,}",
                f"{result.events_per_video:.2f}",
                f"{result.words_per_caption:.1f}",
            ]
        )
    print_table(rows)
