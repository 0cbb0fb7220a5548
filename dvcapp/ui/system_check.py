"""Whether this machine has a display and a sound device."""

import os
import sys

from PySide6 import __version__
from PySide6.QtWidgets import QApplication

from dvcapp.core.errors import UserError, error_summary

_DISPLAY_VARIABLES = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
NO_PORTAUDIO = "PortAudio is not installed", "On Debian, install the package libportaudio2."


def require_display() -> None:
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        remedy = "Start it from a desktop, or work without one through `dvcapp analyze`."
        raise UserError("The window", "there is no display", remedy)


def try_window() -> str:
    require_display()
    return f"Qt {__version__} on {QApplication(['dvcapp']).platformName()}"


def try_sound() -> str:
    try:
        import sounddevice
    except OSError as error:
        raise UserError("Sound", *NO_PORTAUDIO) from error
    try:
        return str(sounddevice.query_devices(kind="output")["name"])
    except sounddevice.PortAudioError as error:
        cause = f"no sound device works ({error_summary(error)})"
        raise UserError("Sound", cause, "Videos play in silence until one is connected.") from error
