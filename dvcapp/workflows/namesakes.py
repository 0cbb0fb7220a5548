"""Telling apart different videos whose files have one name, by a number after it."""

from dvcapp.core.annotation.records import Video
from dvcapp.core.jobs import ProbedVideo
from dvcapp.media.probe import MediaInfo
from dvcapp.store.project import Project


class NameResolver:
    """Finds the first of "name", "name-2", "name-3"… that no different video has.

    It remembers the videos that it has passed over. So one resolver should serve all the files that
    are added to a project together, or each namesake would go through all the earlier ones.
    """

    def __init__(self) -> None:
        self._passed_counts: dict[str, int] = {}  # by name
        self._numbers: dict[tuple[str, object], int] = {}  # by name, and path or fingerprint

    def resolve(
        self, project: Project, media: MediaInfo | ProbedVideo, name: str
    ) -> tuple[str, Video | None]:
        """Return the name for a file, and the video that has it already, which is this file's."""
        path = media.path.resolve()
        first_unseen = self._passed_counts.get(name, 0) + 1
        number = min(
            self._numbers.get((name, path), first_unseen),
            self._numbers.get((name, media.fingerprint), first_unseen),
        )
        while True:
            candidate = name if number == 1 else f"{name}-{number}"
            video = project.videos.find_by_name(candidate)
            if video is None or video.path == path:
                return candidate, video
            if video.fingerprint in (None, media.fingerprint):
                return candidate, video
            self._remember(video, name, number)
            number += 1

    def _remember(self, video: Video, name: str, number: int) -> None:
        self._passed_counts[name] = max(number, self._passed_counts.get(name, 0))
        self._numbers.setdefault((name, video.path), number)
        self._numbers.setdefault((name, video.fingerprint), number)
