"""Match the videos that an annotation file names with those of a project."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from dvcapp.core.annotation.records import CaptionedVideo, Video, new_id
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.dataset import name_from_path, name_variants
from dvcapp.core.errors import UserError
from dvcapp.core.splits import contains_split, distinct_splits
from dvcapp.core.time import SECOND_US, to_ms
from dvcapp.formats.video_names import has_video_beside, strip_sidecar_tags
from dvcapp.store.project import Project
from dvcapp.store.sightings import Sighting, read_sightings
from dvcapp.workflows.exchange.episodes import EpisodeLinker
from dvcapp.workflows.exchange.namesakes import Finding, Likeness, compare_videos, distinct_name

NamesakeChoice = Literal["same", "different"]

_MATCHES = Likeness.SAME, Likeness.SAME_LENGTH, Likeness.UNKNOWN
_NAMESAKE_REMEDY = "Say which with --namesakes same or --namesakes different."
_DURATION_TOLERANCE_US = SECOND_US


class VideoMatcher:
    """The project's videos as they will be after an import. Nothing is written to the project."""

    def __init__(
        self, project: Project, counts: Counter[str], namesakes: NamesakeChoice | None = None
    ) -> None:
        """`counts` receives the numbers for the import's warnings.

        `namesakes` says what a video is whose name matches, but whose folder or duration does not.
        """
        self.new_sightings: list[tuple[str, Sighting]] = []  # each with its video's id
        self._sightings: dict[str, list[Sighting]] = defaultdict(list)  # by video id
        self.notes: list[str] = []  # about the videos that are kept apart
        self._namesakes = namesakes
        self._ids_by_sighted_name: dict[str, list[str]] = defaultdict(list)
        self._project = project
        self._stored: dict[str, Video] = {}  # by id, as the project has them; none is withdrawn
        self.videos_by_id: dict[str, Video] = {}
        self._ids_by_name: dict[str, str] = {}
        self._matched_ids: dict[str, None] = {}  # an ordered set
        self._counts = counts
        self._episodes = EpisodeLinker()
        if project.database.is_blank:
            return
        withdrawn_ids = project.videos.withdrawn_ids()
        for video in project.videos.all(include_withdrawn=True):
            self._ids_by_name[video.name] = video.id
            if video.id in withdrawn_ids:
                # Its import was undone. It keeps its id, but nothing that the import said about it.
                self.videos_by_id[video.id] = _blank_video(video.id, video.name)
            else:
                self.videos_by_id[video.id] = self._stored[video.id] = video
        for video_id, sighting in read_sightings(project.database):
            if video_id in self._stored:
                self._remember(video_id, sighting)
        for video in self._stored.values():
            if video.path is not None:  # as "clip-2" may have been added from a clip.mp4
                self._note_name(video.id, name_from_path(video.path))

    def stored_annotations(self, video_ids: Sequence[str]) -> Iterator[VideoAnnotations | None]:
        """Yield what the project holds for each video, without traces, or None for a new one."""
        stored = (self._stored[key] for key in video_ids if key in self._stored)
        annotations = self._project.iter_annotations(stored, traces=False)
        for video_id in video_ids:
            yield next(annotations) if video_id in self._stored else None

    def add_sighting(self, video_id: str, sighting: Sighting) -> None:
        """Remember what a file says about a video, if that is more than its name."""
        if sighting != Sighting(sighting.name) and sighting not in self._sightings[video_id]:
            self.new_sightings.append((video_id, sighting))
            self._remember(video_id, sighting)

    def name_among_namesakes(
        self,
        source: Path,
        name: str,
        sighting: Sighting,
        *,
        named_after_file: bool,
        would_mix: Callable[[VideoAnnotations], bool],
    ) -> str:
        """Return the name of the video that a file means: a known one, or else a free name.

        `would_mix` says whether the file's events would join unrelated ones by the same author.
        Raises `UserError` if the evidence fits both one video and two.
        """
        named = self._find(name, named_after_file=named_after_file)
        if named is not None and not self._is_taken(named.name):
            named = None  # its import was undone
        findings = self._compare_with_namesakes(name, sighting, named)
        if not findings:
            return name
        video, (likeness, reason) = min(findings, key=lambda pair: pair[1].likeness.value)
        if likeness is Likeness.ELSEWHERE and self._namesakes is None:
            [annotations] = self.stored_annotations([video.id])
            is_in_doubt = annotations is not None and would_mix(annotations)
            likeness = Likeness.UNCLEAR if is_in_doubt else Likeness.UNKNOWN
        if likeness in _MATCHES or self._namesakes == "same":
            return name if video is named else video.name
        if likeness is Likeness.UNCLEAR and self._namesakes is None:
            cause = f'its video "{name}" {reason}, so it may not be the project\'s "{video.name}"'
            raise UserError(source, cause, _NAMESAKE_REMEDY)

        others = [(each, self._sightings[each.id]) for each, _ in findings]
        stem = new_name = distinct_name(sighting, others)
        number = 1
        while self._is_taken(new_name):
            number += 1
            new_name = f"{stem}-{number}"
        self.notes.append(
            f'{source}: its video "{name}" {reason}, so it is kept apart as "{new_name}". If they '
            "are one video, undo the import and repeat it with --namesakes same."
        )
        return new_name

    def _compare_with_namesakes(
        self, name: str, sighting: Sighting, named: Video | None
    ) -> list[tuple[Video, Finding]]:
        """Compare with the video of this name, and with any that a file once called so."""
        findings = []
        if named is not None:
            findings.append((named, self._compare(sighting, named)))
        for video_id in self._ids_by_sighted_name.get(sighting.name, ()):
            if named is not None and video_id == named.id:
                continue
            video = self.videos_by_id[video_id]
            finding = self._compare(sighting, video)
            if name == sighting.name:
                is_match = finding.likeness in (Likeness.SAME, Likeness.SAME_LENGTH)
            else:  # the file itself has several videos of this name, which must stay apart
                is_match = finding.likeness is Likeness.SAME and video_id not in self._matched_ids
            if is_match or (named is not None and finding.likeness is Likeness.DIFFERENT):
                findings.append((video, finding))
        return findings

    def _remember(self, video_id: str, sighting: Sighting) -> None:
        self._sightings[video_id].append(sighting)
        self._note_name(video_id, sighting.name)

    def _note_name(self, video_id: str, name: str) -> None:
        if video_id not in self._ids_by_sighted_name[name]:
            self._ids_by_sighted_name[name].append(video_id)

    def _compare(self, sighting: Sighting, video: Video) -> Finding:
        return compare_videos(sighting, video, self._sightings[video.id])

    def _is_taken(self, name: str) -> bool:
        """Return whether a video has this name, unless its import was undone."""
        video_id = self._ids_by_name.get(name)
        return video_id in self._stored or video_id in self._matched_ids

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
        if video == existing:
            video = existing  # a large project's videos should not be in memory twice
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
        if video is not None and video.id in self._stored and _is_language_tag(ending):
            return stem
        return strip_sidecar_tags(name)

    def changes(self) -> tuple[list[Video], list[Video]]:
        """Return the videos that the import adds, and those that it updates."""
        added = []
        updated = []
        for video_id in self._matched_ids:
            video = self.videos_by_id[video_id]
            if video_id not in self._stored:
                added.append(video)
            elif video != self._stored[video_id]:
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
