"""Checks that this machine has a display and an audio device. `dvcapp doctor` runs both."""

import os
import sys

import PySide6
from PySide6.QtWidgets import QApplication

from dvcapp.core.errors import UserError, error_summary

_DISPLAY_VARIABLES = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
# The cause and the remedy of a `UserError`.
NO_PORTAUDIO = "PortAudio is not installed", "On Debian, install the package libportaudio2."


def require_display() -> None:
    """Raise `UserError` on Linux without a display, where Qt would abort the process."""
    if sys.platform == "linux" and not any(os.environ.get(name) for name in _DISPLAY_VARIABLES):
        remedy = "Start it from a desktop, or work without one through `dvcapp analyze`."
        raise UserError("The window", "there is no display", remedy)


def try_window() -> str:
    """Start Qt, and return its version and platform. Call this in a process of its own."""
    require_display()
    application = QApplication(["dvcapp"])
    return f"Qt {PySide6.__version__} on {application.platformName()}"


def try_sound() -> str:
    """Return the name of the default audio output, or raise `UserError` if there is none."""
    try:
        import sounddevice
    except OSError as error:
        raise UserError("Sound", *NO_PORTAUDIO) from error
    try:
        return str(sounddevice.query_devices(kind="output")["name"])
    except sounddevice.PortAudioError as error:
        cause = f"no sound device works ({error_summary(error)})"
        raise UserError("Sound", cause, "Videos play in silence until one is connected.") from error
