"""The episodes of LeRobot datasets, as the videos of a project."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from dvcapp.core.annotation.records import Video
from dvcapp.core.excerpts import excerpt_of, file_of
from dvcapp.formats.lerobot.layout import DatasetLayout, find_root
from dvcapp.media.probe import fingerprint


def with_episodes(folder: Path, files: list[Path]) -> list[Path]:
    """Return the video files of a folder, with those of each dataset replaced by its episodes.

    The episodes are seen through the first camera. An older dataset has a file for each episode,
    and is left as it is. So is a dataset of which the folder is only a part.
    """
    root_of = lru_cache(maxsize=None)(lambda parent: _root_within(folder, parent))
    found = []
    seen_roots = set()
    for file in files:
        root = root_of(file.parent)
        if root is None:
            found.append(file)
        elif root not in seen_roots:
            seen_roots.add(root)
            found += _episode_paths(root)
    return found


def _root_within(folder: Path, parent: Path) -> Path | None:
    root = find_root(parent / "video")
    if root is None or not root.is_relative_to(folder.absolute()):
        return None
    return root if DatasetLayout.is_supported(root) else None


def _episode_paths(root: Path) -> list[Path]:
    from dvcapp.formats.lerobot.tables import read_episodes  # pyarrow takes long to import

    layout = DatasetLayout.load(root)
    return [episode.video_path for episode in read_episodes(layout, layout.choose_camera(None))]


class EpisodeLinker:
    """Gives the episodes of one import their files, and reads each file only once."""

    def __init__(self) -> None:
        self._fingerprint_of_file = lru_cache(maxsize=None)(fingerprint)
        self._root_of = lru_cache(maxsize=None)(find_root)

    def is_same_episode(self, video: Video, path: Path) -> bool:
        """Return whether a video of the same name is this episode, perhaps from another camera."""
        if video.fingerprint is None and video.path is None:
            return True  # only annotations have named it
        if video.fingerprint is not None and video.fingerprint == self._fingerprint(path):
            return True
        if video.path is None or excerpt_of(video.path) is None:
            return False
        return self._root_of(file_of(video.path)) == self._root_of(file_of(path.resolve()))

    def longer_name(self, name: str, path: Path, attempt: int) -> str:
        """Return a name for an episode whose own name another video has, as in "pusht/NAME"."""
        root = self._root_of(file_of(path.resolve())) or path.parent
        return f"{root.name}/{name}" if attempt == 1 else f"{root.name}-{attempt}/{name}"

    def link(self, video: Video, path: Path) -> Video:
        """Return the video with this episode as its file, unless it has the same content."""
        new_fingerprint = self._fingerprint(path)
        is_linked = video.path is not None and file_of(video.path).exists()
        if is_linked and new_fingerprint in (None, video.fingerprint):
            return video
        excerpt = excerpt_of(path)
        return replace(
            video,
            duration_us=excerpt.span.length_us if excerpt else video.duration_us,
            fingerprint=new_fingerprint or video.fingerprint,
            path=path.resolve(),
        )

    def _fingerprint(self, path: Path) -> str | None:
        excerpt = excerpt_of(path)
        with suppress(OSError):  # a dataset can be downloaded without its videos
            return self._fingerprint_of_file(file_of(path)) + (excerpt.fragment if excerpt else "")
        return None
