"""What a batch tells its caller, while it runs and at its end."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from dvcapp.core.annotation.records import Video
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Reply
from dvcapp.core.progress import ProgressReporter


class BatchCallbacks(ProgressReporter, Protocol):
    """What `draft_files` reports to its caller as it goes."""

    def on_reply(self, video: Video, reply: Reply) -> None:
        """Receive a reply from the model process. It has already been saved."""

    def on_failure(self, error: UserError) -> None:
        """Receive the reason why one file or folder could not be drafted."""


@dataclass
class BatchResult:
    """How many of a batch's videos were drafted, skipped or failed."""

    drafted: int = 0
    already_done: int = 0
    failed: int = 0
    unlisted: list[Path] = field(default_factory=list)  # skipped, as the segments file lacks them
