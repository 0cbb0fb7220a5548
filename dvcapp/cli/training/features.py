"""`dvcapp features`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from dvcapp.cli import options
from dvcapp.cli.printing import warn
from dvcapp.cli.terminal import run_job
from dvcapp.core.dataset import Footage, name_of
from dvcapp.core.errors import UserError
from dvcapp.core.features import FEATURE_KINDS
from dvcapp.core.jobs import ExtractJob
from dvcapp.media.probe import probe
from dvcapp.workflows.training import datasets
from dvcapp.workflows.videos import video_files


def extract_features(
    paths: Annotated[list[Path], Argument(help="Videos, folders of them, or ActivityNet labels.")],
    output: Annotated[Path, Option("--output", "-o", help="The HDF5 file, NAME.h5.")],
    kinds: Annotated[
        str, Option(help=f"With commas between them: {', '.join(FEATURE_KINDS)}.")
    ] = "dinov2,whisper",
    videos: options.VideoFolder = None,
    device: options.Device = None,
    pretrained: options.Pretrained = None,
    features: options.FeatureFiles = None,
    weights: options.FeatureWeights = None,
) -> None:
    """Gather features into one file, with which models train where the videos are not."""
    options.check_suffix(output, ".h5")
    wanted = tuple(dict.fromkeys(kind.strip().lower() for kind in kinds.split(",")))
    if not set(wanted) <= set(FEATURE_KINDS):
        raise BadParameter(f"choose among {', '.join(FEATURE_KINDS)}", param_hint="--kinds")
    found: dict[str, Footage] = {}
    for file in (file for path in paths for file in video_files(path)):
        for footage in _listed(file, videos):
            if found.setdefault(footage.name, footage).path != footage.path:
                warn(f'{footage.path}: left out, since another video is called "{footage.name}".')
    machine = options.machine_of(device, pretrained, features, weights)
    run_job(ExtractJob(paths[0], output, machine, tuple(found.values()), wanted), output)


def _listed(file: Path, videos: Path | None) -> list[Footage]:
    if file.suffix.lower() == ".json":
        return [video.footage for video in datasets.labelled(file, videos)]
    try:
        return [Footage(name_of(file), file, probe(file).duration_us)]
    except UserError as error:
        warn(f"Left out: {error}")
        return []
