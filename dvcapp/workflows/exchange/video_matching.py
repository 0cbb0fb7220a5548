"""Matching the videos that a file names with those of a project."""

from collections import Counter

from dvcapp.core import splits
from dvcapp.core.annotation.records import CaptionedVideo, Video, new_id
from dvcapp.core.dataset import name_from_path, name_variants
from dvcapp.core.time import to_ms
from dvcapp.store.project import Project


class VideoMatcher:
    """The project's videos, as they will be after the import."""

    def __init__(self, project: Project, counts: Counter[str]) -> None:
        self.annotations = {work.video.id: work for work in project.load_annotations()}
        known = [] if project.database.is_blank else project.videos.all(include_withdrawn=True)
        # What an undone import said about a video is forgotten.
        self.videos_by_id = {
            v.id: v if v.id in self.annotations else Video(v.id, v.name, 0, None, None)
            for v in known
        }
        self._ids = {video.name: video.id for video in known}
        self._entered: dict[str, None] = {}
        self._counts = counts

    def match_or_add(self, found: CaptionedVideo, split: str | None, *, after_file: bool) -> Video:
        old = self._find(found.name, after_file=after_file) or Video(
            new_id(), found.name, 0, None, None
        )
        given = (split,) if split else found.splits
        fresh = [s for s in given if not splits.contains_split(s, old.splits)]
        video = Video(
            old.id,
            old.name if after_file else found.name,
            old.duration_us or to_ms(found.duration_us) * 1000,
            old.fingerprint,
            old.path,
            splits.distinct_splits([*old.splits, *fresh]) if fresh else old.splits,
            old.category or found.category,
        )
        if video.name != old.name:
            self._counts["renamed"] += 1
            del self._ids[old.name]
        self._counts["two splits"] += bool(fresh) and len(video.splits) > 1
        self._counts["length"] += (
            bool(found.duration_us) and abs(found.duration_us - video.duration_us) > 1_000_000
        )
        self.videos_by_id[video.id], self._ids[video.name], self._entered[video.id] = (
            video,
            video.id,
            None,
        )
        return video

    def changes(self) -> tuple[list[Video], list[Video]]:
        """Return the videos that are new, and those of which more is known."""
        videos = [self.videos_by_id[key] for key in self._entered]
        known = [
            v for v in videos if v.id in self.annotations and v != self.annotations[v.id].video
        ]
        return [v for v in videos if v.id not in self.annotations], known

    def _find(self, name: str, *, after_file: bool) -> Video | None:
        """Ids of two datasets never stand for each other. A file's name may stand for either."""
        if name in self._ids:
            return self.videos_by_id[self._ids[name]]
        others = name_variants(name)
        if after_file:  # subtitles are often NAME.en.vtt
            stem, _, language = name.rpartition(".")
            others += (
                name_variants(stem)
                if 2 <= len(language.partition("-")[0]) <= 3 and language[0].isalpha()
                else ()
            )
        for video in (
            self.videos_by_id[self._ids[other]] for other in others if other in self._ids
        ):
            if after_file or (
                video.path
                and name_from_path(video.path) == video.name
                and video.id not in self._entered
            ):
                return video
        return None
