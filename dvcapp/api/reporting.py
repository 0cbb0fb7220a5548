"""Report the warnings and the progress of a script's calls."""

import logging
from typing import Self

from tqdm import tqdm

from dvcapp.core.annotation.records import Video
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Notice, Reply

_LOGGER = logging.getLogger("dvcapp")


def warn(message: str) -> None:
    """Log a warning, which Python prints to standard error unless logging is set up otherwise."""
    _LOGGER.warning("%s", message)


class ScriptReporter:
    """Logs notices, and shows a progress bar in a terminal. Implements `BatchCallbacks`."""

    def __init__(self) -> None:
        self.failures: list[UserError] = []
        self._bar: tqdm | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        if self._bar is None:
            self._bar = tqdm(disable=None, leave=False)  # None disables it outside a terminal
        if not self._bar.disable:
            self._bar.total = total or None
            self._bar.n = done
            self._bar.set_description("".join(filter(str.isprintable, stage)))

    def notice(self, text: str) -> None:
        warn(text)

    def on_failure(self, error: UserError) -> None:
        self.failures.append(error)
        warn(str(error))

    def on_reply(self, video: Video, reply: Reply) -> None:
        if isinstance(reply, Notice):
            warn(reply.text)
