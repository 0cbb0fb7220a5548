"""Keep a server's replies on disk until their video is finished, so that a run can resume.

A resumed run then pays for no event twice. It also repeats the earlier drafts word for word, and so
does not add a second draft beside one that was reviewed in the meantime.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from dvcapp.engine.captioners.base import Question
from dvcapp.server.completions import Completion
from dvcapp.system import paths
from dvcapp.system.files import safe_file_name


class ReplyCache:
    """One model's replies about one video. Failing to read or write one merely costs a request."""

    def __init__(self, server_url: str, model_name: str, video_fingerprint: str) -> None:
        self._model = server_url, model_name
        self._folder = paths.cache_folder() / "replies" / safe_file_name(video_fingerprint)
        self._used_paths: list[Path] = []
        self._is_discarded = False

    def load(self, question: Question) -> Completion | None:
        path = self._path(question)
        self._used_paths.append(path)
        try:
            return Completion(**json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):  # it is missing, or was only partly written
            return None

    def store(self, question: Question, completion: Completion) -> None:
        if self._is_discarded:
            return
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            self._path(question).write_text(json.dumps(asdict(completion)), encoding="utf-8")

    def discard(self) -> None:
        """Delete the replies that were looked up here, so that the next run asks afresh."""
        self._is_discarded = True
        for path in self._used_paths:
            with suppress(OSError):
                path.unlink()
        with suppress(OSError):  # it may hold the replies of another, unfinished run
            self._folder.rmdir()

    def _path(self, question: Question) -> Path:
        request = json.dumps([self._model, asdict(question)])
        return self._folder / f"{hashlib.sha256(request.encode()).hexdigest()}.reply"
