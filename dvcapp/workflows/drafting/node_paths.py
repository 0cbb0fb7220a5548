"""Giving a job the paths of the node that runs it, which may differ from the driver's."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dvcapp.captioners import hf
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.excerpts import file_of
from dvcapp.core.jobs import PRETRAINED_VARIABLE, AnalyzeJob, ProbeJob, RuntimeConfig, VideoJob
from dvcapp.formats.models.checkpoints import read_header
from dvcapp.media.probe import fingerprint
from dvcapp.runner.pool import PoolJob
from dvcapp.system import paths, trusted_paths
from dvcapp.system.files import file_sha256, write_files_atomically
from dvcapp.workflows.models import ModelSelection

VIDEOS_VARIABLE = "DVCAPP_VIDEOS"

# A node without the videos fails them far faster than the others draft, and would get nearly all.
_MAX_MISSES_IN_A_ROW = 5
_VIDEO_REMEDY = (
    f"Mount the videos there at the same path, or name their folder in {VIDEOS_VARIABLE} before "
    "`ray start`."
)


class NodeLocalizer:
    """Is made on the driver, and is then called with each job on a node. It is a `JobLocalizer`.

    Checkpoints are small, so they travel with it. Videos and folders of weights do not.
    """

    def __init__(self, model: ModelSelection) -> None:
        self._driver_version = paths.version()
        self._driver_folder = Path.cwd()
        self._model_folder = _chosen_model_folder(model)
        self._checkpoint = model.checkpoint
        checkpoints = ((model.checkpoint, model.sha256), (model.proposer, model.proposer_sha256))
        self._contents = {
            path: (str(sha256), path.read_bytes()) for path, sha256 in checkpoints if path
        }
        self._local_checkpoints: dict[Path, Path] | None = None  # by their paths on the driver
        self._misses_in_a_row = 0

    def __call__(self, request: PoolJob) -> ProbeJob | VideoJob:
        """Raises `UserError` if the video is not here, and `ModelError` if no job can run here."""
        if self._local_checkpoints is None:
            self._local_checkpoints = self._set_up_node()
        job = request.job
        source = self._find_video(job.source, request.fingerprint)
        if isinstance(job, ProbeJob):
            return replace(job, source=source)

        model = job.model
        if self._checkpoint is not None:
            model = replace(model, location=str(self._local_checkpoints[self._checkpoint]))
        if isinstance(job, AnalyzeJob) and job.proposer is not None:
            job = replace(job, proposer=self._local_checkpoints[job.proposer])
        return replace(job, source=source, model=model, runtime=self._local_runtime(job.runtime))

    def _set_up_node(self) -> dict[Path, Path]:
        """Check this node, put the checkpoints in its cache, and return where they are."""
        if paths.version() != self._driver_version:
            cause = f"version {paths.version()} is installed, and not {self._driver_version}"
            raise ModelError("dvcapp", cause, "Install the same version on every node.")
        if self._model_folder is not None:
            trusted_paths.trust_path(self._model_folder)  # the user has chosen it on the driver

        local_checkpoints = {}
        for path, (sha256, content) in self._contents.items():
            copy = paths.cache_folder() / "checkpoints" / sha256 / path.name
            if not copy.is_file() or file_sha256(copy) != sha256:
                try:
                    write_files_atomically({copy: content})
                except UserError as error:
                    raise ModelError(error.subject, error.cause, error.remedy) from error
            local_checkpoints[path] = copy
        return local_checkpoints

    def _find_video(self, driver_path: Path, wanted_fingerprint: str) -> Path:
        cause = "there is no such file"
        for candidate in _candidate_paths(driver_path):
            with suppress(OSError):
                if file_of(candidate).is_file():
                    cause = f"{candidate} cannot be read"
                    if fingerprint(candidate) == wanted_fingerprint:
                        self._misses_in_a_row = 0
                        return candidate
                    cause = f"{candidate} differs from the file that this command has read"
        self._misses_in_a_row += 1
        if self._misses_in_a_row >= _MAX_MISSES_IN_A_ROW:
            cause += f", which makes {_MAX_MISSES_IN_A_ROW} videos in a row that were not found"
            raise ModelError(driver_path, cause, _VIDEO_REMEDY)
        raise UserError(driver_path, cause, _VIDEO_REMEDY)

    def _local_runtime(self, runtime: RuntimeConfig) -> RuntimeConfig:
        """Return the settings with absolute paths, and with the node's own folder of models."""
        pretrained_dir = os.environ.get(PRETRAINED_VARIABLE) or runtime.pretrained_dir
        return replace(
            runtime,
            pretrained_dir=self._driver_folder / pretrained_dir if pretrained_dir else None,
            features=tuple(self._driver_folder / path for path in runtime.features),
            weights=tuple(self._driver_folder / path for path in runtime.weights),
        )


def _candidate_paths(driver_path: Path) -> list[Path]:
    """Return the driver's path, and then each ending of it inside the node's folders of videos.

    For /data/day1/a.mp4, the endings are data/day1/a.mp4, day1/a.mp4 and a.mp4.
    """
    folders = filter(None, os.environ.get(VIDEOS_VARIABLE, "").split(os.pathsep))
    parts = driver_path.parts
    endings = [parts[start:] for start in range(1, len(parts))]
    return [driver_path, *(Path(folder, *ending) for folder in folders for ending in endings)]


def _chosen_model_folder(model: ModelSelection) -> Path | None:
    """Return the folder of the captioner's base model, if it is one that the user has chosen."""
    if model.checkpoint is not None:
        location = str(read_header(model.checkpoint)["settings"].get("base", ""))
    elif model.captioner.backend == hf.NAME:
        location = model.captioner.location
    else:
        return None
    folder = Path(location)
    return folder if folder.is_absolute() and trusted_paths.is_trusted(folder) else None
