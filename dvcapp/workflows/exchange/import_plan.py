"""What an import would add to a project, and the preview that describes it to the user."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from dvcapp.core.annotation.fields import describe_content
from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.annotation.schema import DEFAULT_SCHEMA, Schema
from dvcapp.core.annotation.schema_changes import describe_additions
from dvcapp.core.text import pluralize
from dvcapp.formats.context import ParseResult
from dvcapp.formats.registry import get_format
from dvcapp.formats.tables.table import quote_names
from dvcapp.store.bulk_import import ImportBatch
from dvcapp.store.project import Project
from dvcapp.store.sightings import Sighting

_EXAMPLES_PER_FILE = 3
_MAX_FILES_WITH_EXAMPLES = 3
_MAX_EXAMPLE_LENGTH = 80
_COUNT_WARNINGS = {
    "flagged": (
        "Events that are reversed, too short or without a caption are kept as they are, "
        "and flagged: {:,}."
    ),
    "rejected": "Events that the file marks as rejected are left out: {:,}.",
    "unreviewed": (
        "Events that the file marks as drafts are imported as reviewed labels: {:,}. "
        "Use --drafts to keep them as drafts."
    ),
    "untimed": (
        "Captions that have no times, in videos of unknown duration, are placed at 0:00: {:,}."
    ),
    "mixed": (
        "Videos in which the annotator already has other events: {:,}. Those events stay. "
        "Use --annotator to import under another name, or --replace to remove them."
    ),
    "completed": "Events that the project already has get their track and fields: {:,}.",
    "unfitting": (
        "Values that do not fit their field's type or choices are kept as they are: {:,}. "
        "`dvcapp check` lists them."
    ),
    "replaced": "Events that are not in the file are removed: {:,}.",
    "renamed": 'Videos are renamed to the file\'s id, which differs only by the prefix "v_": {:,}.',
    "other_duration": (
        "Videos whose duration in the file differs from the project's by over a second: {:,}. "
        "They may be different versions of the video."
    ),
    "two_splits": "Videos that are now in two splits: {:,}. `dvcapp check` lists them.",
}


@dataclass
class ImportPlan:
    """The records that an import would write, with the counts for its preview."""

    files: Sequence[ParseResult]
    content_version: int | None  # of the project, before the plan was made
    remake: Callable[[Project], "ImportPlan"]  # plans the same import again
    batch: ImportBatch = field(default_factory=ImportBatch)
    # Counts of new "events", new "drafts" and "known" events, and one for each warning above.
    counts: Counter[str] = field(default_factory=Counter)
    run_ids: set[str] = field(default_factory=set)  # of the runs in `batch`
    sightings: Sequence[tuple[str, Sighting]] = ()  # each with its video's id
    notes: Sequence[str] = ()  # warnings about single videos
    old_schema: Schema = DEFAULT_SCHEMA  # the project's
    new_schema: Schema = DEFAULT_SCHEMA  # with the tracks and fields that only the files have

    @property
    def offered_columns(self) -> list[str]:
        """The columns whose values are left out, and which could be imported as fields."""
        reports = [report for file in self.files for report in file.columns]
        return list(dict.fromkeys(name for report in reports for name in report.offered))

    @property
    def summary(self) -> str:
        additions = []
        if self.batch.revisions or not self.counts["drafts"]:
            additions.append(pluralize(self.counts["events"], "event"))
        if self.counts["drafts"]:
            additions.append(pluralize(self.counts["drafts"], "draft"))
        videos = pluralize(len(self.batch.new_videos), "video")
        summary = f"The import adds {', '.join(additions)} and {videos}."
        if self.batch.revisions:
            noun = "name" if len(self.batch.revisions) == 1 else "names"
            names = ", ".join(f'"{name}"' for name in self.batch.revisions)
            summary += f" The events go under the annotator {noun} {names}."
        if self.counts["known"]:
            known = pluralize(self.counts["known"], "event")
            summary += f" It skips {known} that the project already has."
        if gains := describe_additions(self.old_schema, self.new_schema):
            summary += f" The schema gains {gains}."
        return summary

    def contents(self) -> Iterator[str]:
        """Yield how each file was read and, if there are few files, their first events."""
        shown_columns = None
        for file in self.files:
            videos = [*file.videos, *file.predictions]
            event_count = sum(len(video.captions) for video in videos)
            video_count = len({video.name for video in videos})
            yield (
                f"{file.path.name}: {get_format(file.format).title}, with "
                f"{pluralize(event_count, 'event')} in {pluralize(video_count, 'video')}."
            )
            if file.columns != shown_columns:  # the files of a folder mostly have the same
                yield from (f"  {line}" for report in file.columns for line in report.lines())
                if file.columns and file.own_name:
                    yield "  No column names the video, so it is named after the file."
            shown_columns = file.columns
            if len(self.files) > _MAX_FILES_WITH_EXAMPLES:
                continue
            captions = ((video, caption) for video in videos for caption in video.captions)
            for video, caption in islice(captions, _EXAMPLES_PER_FILE):
                content = describe_content(caption.text, caption.track, caption.fields)
                text = normalize_whitespace(content)[:_MAX_EXAMPLE_LENGTH]
                yield f"  {video.name}  {caption.span}  {text}"

    def warnings(self) -> Iterator[str]:
        for file in self.files:
            yield from _file_warnings(file)
        yield from self.notes
        if self.offered_columns:
            yield (
                f"These columns are left out: {quote_names(self.offered_columns)}. "
                "Keep them as fields with --all-fields, or some with --field."
            )
        for key, template in _COUNT_WARNINGS.items():
            if self.counts[key]:
                yield template.format(self.counts[key])


def _file_warnings(file: ParseResult) -> Iterator[str]:
    for item in file.skipped:
        yield f"{file.path}: skipped {item}."
    for note in file.notes:
        yield f"{file.path}: {note}"
