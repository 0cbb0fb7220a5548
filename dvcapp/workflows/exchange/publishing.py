"""A dataset as others get it: a folder that Hugging Face's `datasets` loads, and a manifest."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dvcapp.core.annotation.records import CaptionedVideo, EventStatus, stable_id
from dvcapp.core.annotation.video_annotations import CONSENSUS
from dvcapp.core.errors import UserError
from dvcapp.core.splits import canonical_split
from dvcapp.formats import fields
from dvcapp.formats.annotations import jsonl
from dvcapp.formats.registry import HUGGINGFACE
from dvcapp.media.cutting import cut_clip
from dvcapp.media.probe import probe
from dvcapp.system import paths
from dvcapp.system.files import atomic_write_folder, file_sha256, safe_file_name
from dvcapp.workflows.exchange.selection import SelectedCaptions

MANIFEST_NAME = "manifest.json"
_CARD = """# Dense video captions

Exported by dvcapp. Each row is one event: `start` and `end` are seconds in the video `video_id`.
`status` says whether a person accepted a model's draft, edited it, wrote the caption or imported
it; `draft` means that nobody has reviewed it. `manifest.json` has the counts, models and hashes.
"""
_LONGEST_SPLIT = 100  # it names a folder
_BLANKS = {"video_duration": 0.0}  # a column of nulls would get another type in another split


def anonymize(videos: Sequence[CaptionedVideo]) -> list[CaptionedVideo]:
    """Give annotators numbers for names, and leave out their notes, which may name them too."""
    people = sorted({c.annotator for v in videos for c in v.captions if c.annotator} - {CONSENSUS})
    numbers: dict[str | None, str] = {name: f"annotator {n}" for n, name in enumerate(people, 1)}
    return [
        replace(
            v,
            captions=tuple(
                replace(c, annotator=numbers.get(c.annotator, c.annotator), flag=None)
                for c in v.captions
            ),
        )
        for v in videos
    ]


def build_manifest(
    gathered: SelectedCaptions, format_name: str, version: str, hashes: Mapping[str, str]
) -> bytes:
    """It has no date and no path, so that the same work always gives the same bytes."""
    videos = gathered.videos
    statuses = Counter(caption.status for video in videos for caption in video.captions)
    by_split = defaultdict(list)
    for video in videos:
        for split in video.splits:
            by_split[canonical_split(split)].append(video)
    models = {
        (run.model, str(run.provenance.get("checkpoint_sha256", ""))) for run in gathered.runs
    }
    content = {
        "version": version,
        "written_by": f"dvcapp {paths.version()}",
        "format": format_name,
        **_counts(videos),
        "splits": {split: _counts(by_split[split]) for split in sorted(by_split)},
        "annotators": sorted({c.annotator for v in videos for c in v.captions if c.annotator}),
        "shares": {
            s: round(statuses[s] / max(statuses.total(), 1), 4)
            for s in EventStatus
            if s is not EventStatus.REJECTED
        },
        "models": [{"name": name, "sha256": sha256 or None} for name, sha256 in sorted(models)],
        "sha256": dict(sorted(hashes.items())),
    }
    return f"{json.dumps(content, indent=2)}\n".encode()


def _counts(videos: Sequence[CaptionedVideo]) -> dict[str, int]:
    return {"videos": len(videos), "events": sum(len(video.captions) for video in videos)}


def write_dataset(
    gathered: SelectedCaptions,
    output: Path,
    version: str | None,
    warn: Callable[[str], None],
    *,
    clips: bool,
) -> None:
    """Write the rows of each split and, with `clips`, each event's piece of video beside them."""
    _check_replaceable(output)
    by_split = _by_split([video for video in gathered.videos if video.captions], output, warn)
    with atomic_write_folder(output) as folder:
        for split, videos in by_split.items():
            (folder / split).mkdir()
            rows = [
                row for v in videos for row in _rows(v, folder / split if clips else None, warn)
            ]
            name = "metadata.jsonl" if clips else "events.jsonl"
            (folder / split / name).write_bytes(jsonl.dump_lines(rows).encode(errors="replace"))
        files = "".join(f'  - split: "{split}"\n    path: "{split}/*"\n' for split in by_split)
        head = f"---\nconfigs:\n- config_name: default\n  data_files:\n{files}---\n\n"
        (folder / "README.md").write_bytes((head + _CARD).encode())
        hashes = {
            p.relative_to(folder).as_posix(): file_sha256(p)
            for p in folder.rglob("*")
            if p.is_file()
        }
        (folder / MANIFEST_NAME).write_bytes(
            build_manifest(gathered, HUGGINGFACE, version or "", hashes)
        )


def _check_replaceable(output: Path) -> None:
    """Only an earlier export is replaced, and only if nobody has added to it or changed it."""
    if not output.exists():
        return
    try:
        ours = json.loads((output / MANIFEST_NAME).read_bytes())["sha256"].items()
        known = {MANIFEST_NAME} | {
            name
            for name, sha256 in ours
            if name != "README.md" or sha256 == file_sha256(output / name)
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        known = set()
    found = {p.relative_to(output).as_posix() for p in output.rglob("*") if not p.is_dir()}
    if not output.is_dir() or found - known:
        cause = (
            f"it holds {min(found - known)}, which dvcapp did not write"
            if found
            else "it is a file"
        )
        raise UserError(output, cause, "Choose a new or empty folder.")


def _by_split(
    videos: Sequence[CaptionedVideo], output: Path, warn: Callable[[str], None]
) -> dict[str, list[CaptionedVideo]]:
    if not videos:
        raise UserError(
            output, "there are no events to put in it", "Review some, or export drafts."
        )
    rest = "unassigned" if any(video.splits for video in videos) else "train"
    found = defaultdict(list)
    for video in videos:
        if len(video.splits) > 1:
            cause = f'"{video.name}" is in {" and ".join(video.splits)}'
            raise UserError(output, cause, "Give it one split with `dvcapp split`.")
        split = (
            re.sub(r"\W", "_", canonical_split(video.splits[0]), flags=re.ASCII)[:_LONGEST_SPLIT]
            if video.splits
            else rest
        )
        found[{"val": "validation", "all": "all_"}.get(split, split)].append(video)
    if count := len(found.get("unassigned", ())):
        warn(f'Videos without a split, which went into "unassigned": {count:,}.')
    return found


def _rows(
    video: CaptionedVideo, clips: Path | None, warn: Callable[[str], None]
) -> Iterator[dict[str, object]]:
    if clips is not None and (video.path is None or not video.path.exists()):
        raise UserError(
            video.path or video.name,
            "there is no file to cut clips from",
            "Find it with `dvcapp relink`.",
        )
    media = probe(video.path) if clips and video.path else None
    for number, caption in enumerate(video.captions):
        record = fields.caption_record(video, caption)
        row = {k: _BLANKS.get(k, "") if v is None else v for k, v in record.items() if k != "flag"}
        if clips is None or media is None:
            yield row
        elif caption.span.length_us > 0 and caption.span.start_us < media.duration_us:
            name = f"{safe_file_name(video.name).replace('%', '_')}_{stable_id(video.name)[:6]}_{number}.mp4"
            cut_clip(media, caption.span, clips / name)
            yield {"file_name": name, **row}
        else:
            warn(f"{video.name}: left out {caption.span}, which holds no frame to cut.")
