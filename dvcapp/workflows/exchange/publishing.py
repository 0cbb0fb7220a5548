"""Prepare a dataset for other people: remove annotators' names, and describe it in a manifest."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dvcapp.core.annotation.records import CaptionedVideo, EventStatus
from dvcapp.core.annotation.video_annotations import CONSENSUS
from dvcapp.core.errors import UserError
from dvcapp.core.splits import canonical_split
from dvcapp.system import paths
from dvcapp.workflows.exchange.dataset_card import CARD_NAME, PLOTS_NAME
from dvcapp.workflows.exchange.selection import SelectedCaptions


@dataclass(frozen=True)
class Manifest:
    """What an earlier export's manifest says about its files."""

    version: str  # empty for a dataset folder that was not published under one
    format: str
    hashes: Mapping[str, str]  # the SHA-256 of each file, by its relative path


def anonymize(selected: SelectedCaptions) -> SelectedCaptions:
    """Replace annotators' names with numbers, and drop their notes, which may name them too."""
    # Those who have only rejected drafts come last, so that they change nobody else's number.
    names = dict.fromkeys([*_annotators(selected.videos), *_annotators(selected.rejected)])
    people = [name for name in names if name != CONSENSUS]
    pseudonyms: dict[str | None, str] = {
        name: f"annotator {number}" for number, name in enumerate(people, start=1)
    }

    def anonymous(video: CaptionedVideo) -> CaptionedVideo:
        captions = tuple(
            replace(each, annotator=pseudonyms.get(each.annotator, each.annotator), flag=None)
            for each in video.captions
        )
        return replace(video, captions=captions)

    return replace(
        selected,
        videos=list(map(anonymous, selected.videos)),
        rejected=list(map(anonymous, selected.rejected)),
    )


def build_manifest(
    selected: SelectedCaptions, format_name: str, version: str, hashes: Mapping[str, str]
) -> bytes:
    """Return the JSON that lists an export's counts, models and the SHA-256 of each file.

    It has no date and no absolute path, so the same annotations always give the same bytes.
    """
    videos = selected.videos
    videos_by_split = defaultdict(list)
    for video in videos:
        for split in video.splits:
            videos_by_split[canonical_split(split)].append(video)
    models = {
        (run.model, str(run.provenance.get("checkpoint_sha256", ""))) for run in selected.runs
    }
    manifest = {
        "version": version,
        "written_by": f"dvcapp {paths.version()}",
        "format": format_name,
        **_counts(videos),
        "splits": {split: _counts(videos_by_split[split]) for split in sorted(videos_by_split)},
        "annotators": _annotators(videos),
        "shares": _status_shares(videos),
        "models": [{"name": name, "sha256": sha256 or None} for name, sha256 in sorted(models)],
        "sha256": dict(sorted(hashes.items())),
    }
    return f"{json.dumps(manifest, indent=2)}\n".encode()


def read_manifest(path: Path) -> Manifest | None:
    """Return the manifest at `path`, or None if there is none that dvcapp can read."""
    try:
        content = json.loads(path.read_bytes())
        return Manifest(str(content["version"]), str(content["format"]), dict(content["sha256"]))
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None


def check_overwrite(
    manifest_path: Path,
    format_name: str,
    version: str | None,
    hashes: Mapping[str, str],
    warn: Callable[[str], None],
) -> None:
    """Keep one version from standing for two contents. `hashes` are those of the new files.

    Raises `UserError` if the same version was published here with other content.
    """
    earlier = read_manifest(manifest_path)
    if earlier is None or not earlier.version:
        return
    if PLOTS_NAME in hashes and PLOTS_NAME not in earlier.hashes:
        # The first release wrote a shorter card. Completing it does not change the data.
        hashes = {name: value for name, value in hashes.items() if name != PLOTS_NAME}
        hashes |= {name: value for name, value in earlier.hashes.items() if name == CARD_NAME}
    shared_names = earlier.hashes.keys() & hashes.keys()
    changes_a_file = any(earlier.hashes[name] != hashes[name] for name in shared_names)
    if not version:
        if changes_a_file:
            warn(
                f'{manifest_path}: files of the published version "{earlier.version}" are replaced '
                "with other content. Publish them under a new version with --manifest."
            )
    elif version == earlier.version and hashes != earlier.hashes:
        if changes_a_file or format_name == earlier.format:
            cause = f'the version "{version}" is already published here, with other content'
            remedy = "Publish under a new version, or delete the earlier export and its manifest."
            raise UserError(manifest_path, cause, remedy)
        warn(
            f'{manifest_path}: this replaces the manifest of the version "{version}" in the format '
            f"{earlier.format}. Give each format its own name to keep both."
        )


def _annotators(videos: Sequence[CaptionedVideo]) -> list[str]:
    return sorted({each.annotator for video in videos for each in video.captions if each.annotator})


def _counts(videos: Sequence[CaptionedVideo]) -> dict[str, int]:
    return {"videos": len(videos), "events": sum(len(video.captions) for video in videos)}


def _status_shares(videos: Sequence[CaptionedVideo]) -> dict[str, float]:
    counts = Counter(caption.status for video in videos for caption in video.captions)
    total = max(counts.total(), 1)
    return {
        status: round(counts[status] / total, 4)
        for status in EventStatus
        if status is not EventStatus.REJECTED
    }
