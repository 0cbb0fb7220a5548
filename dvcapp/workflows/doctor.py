"""Trying each thing that dvcapp needs from a machine."""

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

CHECK_OK, CHECK_NOTE, CHECK_FAILED = (
    "ok",
    "note",
    "FAILS",
)  # with a note, the main job can still be done
_AGAIN = "Install dvcapp again."
_LITTLE_ROOM = 10**9
# Each runs in a process of its own, since a broken driver can crash or hang whatever loads it.
_TRIALS = (
    ("Video", "dvcapp.workflows.doctor.try_decoding", CHECK_FAILED, _AGAIN),
    ("Device", "dvcapp.engine.devices.try_device", CHECK_FAILED, _AGAIN),
    (
        "Window",
        "dvcapp.ui.system_check.try_window",
        CHECK_FAILED,
        "See docs/install.md for Qt's libraries.",
    ),
    ("Sound", "dvcapp.ui.system_check.try_sound", CHECK_NOTE, "Videos play in silence."),
)


class SystemCheck(NamedTuple):
    state: str
    topic: str
    text: str


def run_system_checks(library: Path | None) -> Iterator[SystemCheck]:
    versions = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    yield SystemCheck(CHECK_OK, "Program", f"dvcapp {paths.version()}, {versions}")
    for topic, function, gravity, remedy in _TRIALS:
        try:
            yield SystemCheck(CHECK_OK, topic, call_in_subprocess(function))
        except UserError as error:
            yield SystemCheck(CHECK_NOTE, topic, f"{error.cause}. {error.remedy}")
        except ChildProcessError as error:
            yield SystemCheck(gravity, topic, f"{error}. {remedy}")
    if java.is_available():
        yield SystemCheck(CHECK_OK, "Java", "found")
    else:
        yield SystemCheck(
            CHECK_NOTE, "Java", f"missing, so METEOR and SODA_c are left out. {java.INSTALL_HINT}"
        )
    for use in (*paths.BUILT_IN_MODELS, "speech"):
        yield _models_for(use, library)
    yield _folder("Data", paths.data_folder(), "DVCAPP_DATA")
    yield _folder("Cache", paths.cache_folder(), "DVCAPP_CACHE")


def try_decoding() -> str:
    import av

    from dvcapp.media.probe import probe  # here, since PyAV may be what is broken

    frames = len(probe(paths.sample_video()).pts)
    return f"PyAV {av.__version__} finds the sample's {frames:,} frames"


def _models_for(use: str, library: Path | None) -> SystemCheck:
    entries = [entry for entry in paths.public_models().values() if use in entry.needed_for]
    missing = 0
    for entry in entries:
        try:
            folder = (
                downloads.find_in_pretrained_dir(entry, library)
                if library
                else downloads.find_downloaded(entry)
            )
        except UserError as error:
            return SystemCheck(CHECK_NOTE, use, str(error))
        if folder is None:
            missing += entry.weights_bytes
        elif (folder / "model.safetensors").stat().st_size != entry.weights_bytes:
            remedy = f"Run `dvcapp models --remove {entry.name} --fetch {entry.name}`."
            return SystemCheck(
                CHECK_FAILED, use, f"{folder} has weights of the wrong size. {remedy}"
            )
    if missing:
        how = f"on first use, or now with `dvcapp models --fetch {use}`"
        return SystemCheck(CHECK_NOTE, use, f"{format_megabytes(missing)} download {how}.")
    return SystemCheck(CHECK_OK, use, f"{' and '.join(entry.name for entry in entries)} found")


def _folder(topic: str, folder: Path, variable: str) -> SystemCheck:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        free = shutil.disk_usage(folder).free
    except OSError as error:
        cause = f"{folder} cannot be written to ({error_summary(error)})"
        return SystemCheck(CHECK_FAILED, topic, f"{cause}. Name another folder in {variable}.")
    text = f"{folder}, with {format_megabytes(free)} free"
    if free < _LITTLE_ROOM:
        return SystemCheck(
            CHECK_NOTE, topic, f"{text}. Make room, or name another folder in {variable}."
        )
    return SystemCheck(CHECK_OK, topic, text)
