"""`dvcapp features`."""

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
from dvcapp.workflows.training import datasets
from dvcapp.workflows.videos import find_video_files


def extract_features(
    paths: Annotated[list[Path], Argument(help="Videos, folders of them, or ActivityNet labels.")],
    output: Annotated[Path, Option("--output", "-o", help="The HDF5 file, NAME.h5.")],
    kinds: Annotated[
        str, Option(help=f"With commas between them: {', '.join(FEATURE_KINDS)}.")
    ] = "dinov2,whisper",
    videos: options.VideoFolderOption = None,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
    features: options.FeaturesOption = None,
    weights: options.FeatureWeightsOption = None,
) -> None:
    """Gather features into one file, with which models train where the videos are not."""
    options.check_suffix(output, ".h5")
    wanted = tuple(dict.fromkeys(kind.strip().lower() for kind in kinds.split(",")))
    if not set(wanted) <= set(FEATURE_KINDS):
        raise BadParameter(f"choose among {', '.join(FEATURE_KINDS)}", param_hint="--kinds")
    found: dict[str, VideoSource] = {}
    for file in (file for path in paths for file in find_video_files(path)):
        for footage in _listed(file, videos):
            if found.setdefault(footage.name, footage).path != footage.path:
                print_warning(
                    f'{footage.path}: left out, since another video is called "{footage.name}".'
                )
    machine = options.runtime_config(device, pretrained, features, weights)
    run_job(ExtractJob(paths[0], output, machine, tuple(found.values()), wanted), output)


def _listed(file: Path, videos: Path | None) -> list[VideoSource]:
    if file.suffix.lower() == ".json":
        return [video.source for video in datasets.load_labelled_videos(file, videos)]
    try:
        return [VideoSource(name_from_path(file), file, probe(file).duration_us)]
    except UserError as error:
        print_warning(f"Left out: {error}")
        return []
