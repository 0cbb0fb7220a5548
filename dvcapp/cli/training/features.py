"""The `dvcapp features` command, which extracts the features of videos into one file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from dvcapp.cli import options
from dvcapp.cli.printing import print_warning
from dvcapp.cli.terminal import run_job
from dvcapp.core.dataset import VideoSource, name_from_path
from dvcapp.core.errors import UserError
from dvcapp.core.features import FEATURE_KINDS
from dvcapp.core.jobs import ExtractJob
from dvcapp.media.probe import probe
from dvcapp.workflows.training.datasets import load_labelled_videos
from dvcapp.workflows.videos import find_video_files


def extract_features(
    paths: Annotated[
        list[Path],
        Argument(help="The videos, folders of videos, or ActivityNet JSON files that name videos."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The HDF5 file to write (NAME.h5).")],
    kinds: Annotated[
        str,
        Option(
            help="The kinds of features to extract, separated by commas. "
            f"Choose among {', '.join(FEATURE_KINDS)}."
        ),
    ] = "dinov2,whisper",
    videos: options.VideoFolderOption = None,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
    features: options.FeaturesOption = None,
    weights: options.FeatureWeightsOption = None,
) -> None:
    """Extract the features of videos into one HDF5 file.

    Give that file to `dvcapp train --features` to train on a machine that does not have the videos.
    """
    options.check_suffix(output, ".h5")
    unique_kinds = tuple(dict.fromkeys(kind.strip().lower() for kind in kinds.split(",")))
    if any(kind not in FEATURE_KINDS for kind in unique_kinds):
        raise BadParameter(f"choose among {', '.join(FEATURE_KINDS)}", param_hint="--kinds")
    job = ExtractJob(
        source=paths[0],
        output=output,
        runtime=options.runtime_config(device, pretrained, features, weights),
        videos=_collect_videos(paths, videos),
        kinds=unique_kinds,
    )
    run_job(job, output)


def _collect_videos(paths: list[Path], video_folder: Path | None) -> tuple[VideoSource, ...]:
    """Return the videos that the paths hold or name. Of two with the same id, the first is kept."""
    by_name: dict[str, VideoSource] = {}
    for path in paths:
        for file in find_video_files(path):
            for video in _videos_in_file(file, video_folder):
                if video.name not in by_name:
                    by_name[video.name] = video
                elif by_name[video.name].path != video.path:
                    print_warning(
                        f"{video.path}: it is left out, "
                        f'because another video is called "{video.name}".'
                    )
    return tuple(by_name.values())


def _videos_in_file(file: Path, video_folder: Path | None) -> list[VideoSource]:
    """Return the videos that a label file names, or the file itself if it is a readable video."""
    if file.suffix.lower() == ".json":
        return [video.source for video in load_labelled_videos(file, video_folder)]
    try:
        media = probe(file)
    except UserError as error:
        print_warning(f"{error} The file is left out.")
        return []
    return [VideoSource(name=name_from_path(file), path=file, duration_us=media.duration_us)]
