"""Match the videos that an annotation file names with those of a project."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from dvcapp.core.annotation.records import CaptionedVideo, Video, new_id
from dvcapp.core.dataset import name_from_path, name_variants
from dvcapp.core.splits import contains_split, distinct_splits
from dvcapp.core.time import SECOND_US, to_ms
from dvcapp.formats.video_names import has_video_beside, strip_sidecar_tags
from dvcapp.store.project import Project
from dvcapp.workflows.exchange.episodes import EpisodeLinker

_DURATION_TOLERANCE_US = SECOND_US


class VideoMatcher:
    """The project's videos as they will be after an import. Nothing is written to the project."""

    def __init__(self, project: Project, counts: Counter[str]) -> None:
        """`counts` receives the numbers for the import's warnings."""
        self.annotations = {each.video.id: each for each in project.load_annotations()}
        self.videos_by_id: dict[str, Video] = {}
        self._ids_by_name: dict[str, str] = {}
        self._matched_ids: dict[str, None] = {}  # an ordered set
        self._counts = counts
        self._episodes = EpisodeLinker()
        if project.database.is_blank:
            return
        for video in project.videos.all(include_withdrawn=True):
            self._ids_by_name[video.name] = video.id
            if video.id in self.annotations:
                self.videos_by_id[video.id] = video
            else:
                # Its import was undone. It keeps its id, but nothing that the import said about it.
                self.videos_by_id[video.id] = _blank_video(video.id, video.name)

    def match_or_add(
        self, parsed: CaptionedVideo, split: str | None, *, named_after_file: bool
    ) -> Video:
        """Return the project's video for one from a file, completed with what the file adds.

        `split` overrides the file's splits. `named_after_file` says that the name comes from a
        file's name and not from a dataset's id, in which case it never renames a video.
        """
        if parsed.path is not None:
            parsed = replace(parsed, name=self._name_for_episode(parsed.name, parsed.path))
        existing = self._find(parsed.name, named_after_file=named_after_file)
        if existing is None:
            existing = _blank_video(new_id(), parsed.name)
        if parsed.path is not None:
            existing = self._episodes.link(existing, parsed.path)
        given_splits = (split,) if split else parsed.splits
        new_splits = [name for name in given_splits if not contains_split(name, existing.splits)]
        splits = existing.splits
        if new_splits:
            splits = distinct_splits([*splits, *new_splits])
        video = replace(
            existing,
            name=existing.name if named_after_file else parsed.name,
            duration_us=existing.duration_us or to_ms(parsed.duration_us) * 1000,
            splits=splits,
            category=existing.category or parsed.category,
        )
        if video.name != existing.name:
            self._counts["renamed"] += 1
            del self._ids_by_name[existing.name]
        if new_splits and len(splits) > 1:
            self._counts["two_splits"] += 1
        duration_gap_us = abs(parsed.duration_us - video.duration_us)
        if parsed.duration_us and duration_gap_us > _DURATION_TOLERANCE_US:
            self._counts["other_duration"] += 1
        self.videos_by_id[video.id] = video
        self._ids_by_name[video.name] = video.id
        self._matched_ids[video.id] = None
        return video

    def name_for_sidecar(self, name: str, path: Path) -> str:
        """Return the video of an annotation file that is named after it, such as NAME.en.vtt."""
        if self._find(name, named_after_file=True) or has_video_beside(path, name):
            return name
        stem, _, ending = name.rpartition(".")
        video = self._find(stem, named_after_file=True)
        # Of a video that the project already has, even a rare language's tag is recognised.
        if video is not None and video.id in self.annotations and _is_language_tag(ending):
            return stem
        return strip_sidecar_tags(name)

    def changes(self) -> tuple[list[Video], list[Video]]:
        """Return the videos that the import adds, and those that it updates."""
        added = []
        updated = []
        for video_id in self._matched_ids:
            video = self.videos_by_id[video_id]
            if video_id not in self.annotations:
                added.append(video)
            elif video != self.annotations[video_id].video:
                updated.append(video)
        return added, updated

    def _name_for_episode(self, name: str, path: Path) -> str:
        """Return an episode's own name or, if another dataset's episode has that, a longer one."""
        candidate = name
        attempt = 0
        while (video := self._find(candidate, named_after_file=False)) is not None:
            if self._episodes.is_same_episode(video, path):
                break
            attempt += 1
            candidate = self._episodes.longer_name(name, path, attempt)
        return candidate

    def _find(self, name: str, *, named_after_file: bool) -> Video | None:
        """Return the video with this name or a variant of it.

        A variant matches only if one of the two names comes from a file, because "v_1" and "1"
        may be the ids of different videos in two datasets.
        """
        if name in self._ids_by_name:
            return self.videos_by_id[self._ids_by_name[name]]
        for variant in name_variants(name):
            if variant not in self._ids_by_name:
                continue
            video = self.videos_by_id[self._ids_by_name[variant]]
            if named_after_file or self._can_be_renamed(video):
                return video
        return None

    def _can_be_renamed(self, video: Video) -> bool:
        if video.path is None or video.id in self._matched_ids:
            return False
        return name_from_path(video.path) == video.name


def _blank_video(video_id: str, name: str) -> Video:
    return Video(id=video_id, name=name, duration_us=0, fingerprint=None, path=None)


def _is_language_tag(text: str) -> bool:
    """Return whether the text looks like "en", "deu" or "pt-BR"."""
    language = text.partition("-")[0]
    return 2 <= len(language) <= 3 and language[0].isalpha()
