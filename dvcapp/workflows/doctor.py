"""The checks of `dvcapp doctor`, which try out everything that dvcapp needs from a machine."""

import platform
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.text import format_megabytes
from dvcapp.scoring import java
from dvcapp.system import downloads, paths
from dvcapp.system.subprocess_call import call_in_subprocess

CHECK_OK = "ok"
CHECK_NOTE = "note"  # something is missing, but drafting and correcting captions still work
CHECK_FAILED = "FAILS"

_REINSTALL_REMEDY = "Install dvcapp again."
_LOW_DISK_SPACE_BYTES = 10**9


class SystemCheck(NamedTuple):
    """The result of one check."""

    state: str  # `CHECK_OK`, `CHECK_NOTE` or `CHECK_FAILED`
    topic: str
    text: str


def run_system_checks(pretrained_dir: Path | None) -> Iterator[SystemCheck]:
    """Yield the result of each check as soon as it is known. Nothing is downloaded."""
    versions = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    yield SystemCheck(CHECK_OK, "Program", f"dvcapp {paths.version()}, {versions}")
    yield _check_in_subprocess("Video", "dvcapp.workflows.doctor.try_decoding")
    yield _check_in_subprocess("Device", "dvcapp.engine.devices.try_device")
    yield _check_in_subprocess(
        "Window",
        "dvcapp.ui.system_check.try_window",
        remedy="See docs/install.md for Qt's libraries.",
    )
    yield _check_in_subprocess(
        "Sound",
        "dvcapp.ui.system_check.try_sound",
        state_on_crash=CHECK_NOTE,
        remedy="Videos will play without sound.",
    )
    yield _check_java()
    for purpose in (*paths.BUILT_IN_MODELS, "speech"):
        yield _check_pretrained_models(purpose, pretrained_dir)
    yield _check_folder("Data", paths.data_folder(), variable="DVCAPP_DATA")
    yield _check_folder("Cache", paths.cache_folder(), variable="DVCAPP_CACHE")


def try_decoding() -> str:
    """Index the sample video, and return a sentence about it. This runs in a subprocess."""
    # These are imported here, because PyAV may be what is broken.
    import av

    from dvcapp.media.probe import probe

    frame_count = len(probe(paths.sample_video()).pts)
    return f"PyAV {av.__version__} finds the sample's {frame_count:,} frames"


def _check_in_subprocess(
    topic: str,
    function_name: str,
    *,
    state_on_crash: str = CHECK_FAILED,
    remedy: str = _REINSTALL_REMEDY,
) -> SystemCheck:
    """Run a check in its own process, since a broken driver can crash or hang what loads it."""
    try:
        return SystemCheck(CHECK_OK, topic, call_in_subprocess(function_name))
    except UserError as error:
        return SystemCheck(CHECK_NOTE, topic, f"{error.cause}. {error.remedy}")
    except ChildProcessError as error:
        return SystemCheck(state_on_crash, topic, f"{error}. {remedy}")


def _check_java() -> SystemCheck:
    if java.is_available():
        return SystemCheck(CHECK_OK, "Java", "found")
    text = f"missing, so METEOR and SODA_c are left out. {java.INSTALL_HINT}"
    return SystemCheck(CHECK_NOTE, "Java", text)


def _check_pretrained_models(purpose: str, pretrained_dir: Path | None) -> SystemCheck:
    """Check the weights that a built-in model, or speech recognition, needs."""
    specs = [spec for spec in paths.public_models().values() if purpose in spec.needed_for]
    missing_bytes = 0
    for spec in specs:
        try:
            if pretrained_dir is None:
                folder = downloads.find_downloaded(spec)
            else:
                folder = downloads.find_in_pretrained_dir(spec, pretrained_dir)
        except UserError as error:
            return SystemCheck(CHECK_NOTE, purpose, str(error))
        if folder is None:
            missing_bytes += spec.weights_bytes
        elif (folder / "model.safetensors").stat().st_size != spec.weights_bytes:
            remedy = f"Run `dvcapp models --remove {spec.name} --fetch {spec.name}`."
            text = f"{folder} has weights of the wrong size. {remedy}"
            return SystemCheck(CHECK_FAILED, purpose, text)

    if missing_bytes:
        text = (
            f"{format_megabytes(missing_bytes)} will be downloaded on first use. To download now, "
            f"run `dvcapp models --fetch {purpose}`."
        )
        return SystemCheck(CHECK_NOTE, purpose, text)
    return SystemCheck(CHECK_OK, purpose, f"{' and '.join(spec.name for spec in specs)} found")


def _check_folder(topic: str, folder: Path, *, variable: str) -> SystemCheck:
    """Check that a folder is writable and has space. `variable` is the one that relocates it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        free_bytes = shutil.disk_usage(folder).free
    except OSError as error:
        cause = f"{folder} cannot be written to ({error_summary(error)})"
        return SystemCheck(CHECK_FAILED, topic, f"{cause}. Name another folder in {variable}.")
    text = f"{folder}, with {format_megabytes(free_bytes)} free"
    if free_bytes < _LOW_DISK_SPACE_BYTES:
        remedy = f"Free some disk space, or name another folder in {variable}."
        return SystemCheck(CHECK_NOTE, topic, f"{text}. {remedy}")
    return SystemCheck(CHECK_OK, topic, text)
