"""A project as a script works on it, through the same editing layer as the window."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from dvcapp.api import transfer
from dvcapp.api.conversion import (
    EventChanges,
    StrPath,
    as_list,
    parse_path,
    parse_text,
    to_event_info,
    to_video_info,
)
from dvcapp.api.edit_buffer import EditBuffer, VideoEvents
from dvcapp.api.model import CaptionModel, select_model
from dvcapp.api.records import EventInfo, VideoInfo
from dvcapp.api.reporting import ScriptReporter, warn
from dvcapp.core import limits
from dvcapp.core.annotation import edits
from dvcapp.core.annotation.events import event_from_draft, latest_run
from dvcapp.core.annotation.instruction import parse_prompt
from dvcapp.core.annotation.records import (
    Event,
    Revision,
    Video,
    VideoDecision,
    normalize_whitespace,
)
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.core.errors import UserError
from dvcapp.core.text import pluralize
from dvcapp.core.time import Span
from dvcapp.formats.context import ReadOptions
from dvcapp.formats.schema_file import read_schema_file
from dvcapp.formats.tables.mapping import parse_column_choices
from dvcapp.formats.times import TimeUnit
from dvcapp.store.backups import back_up_when_due
from dvcapp.store.project import Project
from dvcapp.system.paths import login_name
from dvcapp.workflows import editing
from dvcapp.workflows.drafting.batch import draft_files
from dvcapp.workflows.editing import Edit
from dvcapp.workflows.exchange.export_options import ExportOptions, read_citation, split_choices
from dvcapp.workflows.exchange.importing import ImportOptions
from dvcapp.workflows.exchange.selection import CaptionFilter
from dvcapp.workflows.exchange.video_matching import NamesakeChoice
from dvcapp.workflows.model_history import active_model
from dvcapp.workflows.videos import is_missing


class ProjectHandle:
    """One annotator's work in a project, which `open_project` returns.

    Each change is saved at once. Inside a `with` block, changes are saved together when the block
    ends, which is much faster, and an exception drops those that are not saved yet. Every method
    raises `UserError` for a bad argument or file, and then changes nothing.
    """

    def __init__(self, path: StrPath, annotator: str | None) -> None:
        self._project = Project(parse_path(path), create=True)
        self._annotator = _choose_annotator(self._project, annotator)
        self._buffer = EditBuffer(self._project, self._annotator)
        self._block_depth = 0  # of `with` blocks, including those of `undo_step`
        self._is_in_undo_step = False
        self._is_backed_up = False
        self._model: CaptionModel | None = None  # the last that `draft` was given by name

    def __enter__(self) -> Self:
        self._block_depth += 1
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._block_depth -= 1
        if self._block_depth:
            return
        if error is not None and self._buffer.pending:
            changes = pluralize(len(self._buffer.pending), "unsaved change")
            error.add_note(f"dvcapp dropped {changes} to {self.path}.")
            self._buffer.discard()
        self.close()

    def __repr__(self) -> str:
        return f"<ProjectHandle {str(self.path)!r}, annotator {self.annotator!r}>"

    @property
    def path(self) -> Path:
        """The project's file."""
        return self._project.path

    @property
    def annotator(self) -> str:
        """The name under which changes are recorded."""
        return self._annotator

    # Listing

    def videos(self) -> list[VideoInfo]:
        """Return the project's videos, in order of id."""
        self._catch_up()
        return [to_video_info(video) for video in self._buffer.videos.values()]

    def drafts(self, video: str | VideoInfo | None = None) -> list[EventInfo]:
        """Return the drafts of the latest run on one video or on each, in start order.

        They are as the model wrote them, whatever has been decided about them since.
        """
        drafts = []
        for each in self._select(video):
            run = latest_run(each.runs)
            if run is not None:
                events = map(event_from_draft, run.drafts)
                drafts += [to_event_info(event, each.video.name, run.model) for event in events]
        return drafts

    def events(self, video: str | VideoInfo | None = None) -> list[EventInfo]:
        """Return the annotator's events in one video or in each, in start order.

        As in the window, they include undecided drafts and rejected events.
        """
        return [
            _describe(each, event)
            for each in self._select(video)
            for event in each.in_start_order()
        ]

    # Editing. Each method makes one change, which is one step of undo.

    def accept(
        self,
        event: EventInfo,
        *,
        caption: str | None = None,
        start: float | None = None,
        end: float | None = None,
        track: str | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> EventInfo:
        """Keep a draft or restore a rejected event, with any corrections, and return it."""
        events, current = self._find(event)
        revision = edits.accept(current)
        changes = EventChanges(caption, start, end, track, fields)
        changed = changes.applied_to(revision, events.video, self._buffer.schema)
        return self._revise(events, "Accept" if changed == revision else "Correct", changed)

    def edit(
        self,
        event: EventInfo,
        *,
        caption: str | None = None,
        start: float | None = None,
        end: float | None = None,
        track: str | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> EventInfo:
        """Change an event, and return it. A draft stays undecided, and a rejection stays."""
        events, current = self._find(event)
        revision = edits.reword_without_accepting(current, current.text)
        changes = EventChanges(caption, start, end, track, fields)
        changed = changes.applied_to(revision, events.video, self._buffer.schema)
        if changed == revision:
            return _describe(events, current)
        return self._revise(events, "Edit", changed)

    def reject(self, event: EventInfo) -> EventInfo:
        """Reject a draft or an event, and return it. It is kept, but left out of exports."""
        events, current = self._find(event)
        return self._revise(events, "Reject", edits.reject(current))

    def flag(self, event: EventInfo, note: str | None = "") -> EventInfo:
        """Flag an event with a note, or with None clear its flag, and return it."""
        events, current = self._find(event)
        if note is None:
            return self._revise(events, "Clear flag", edits.flag(current, None))
        return self._revise(events, "Flag", edits.flag(current, parse_text("The note", note)))

    def add_event(
        self,
        video: str | VideoInfo,
        start: float,
        end: float,
        caption: str = "",
        *,
        track: str = "",
        fields: Mapping[str, Any] | None = None,
    ) -> EventInfo:
        """Write a new event, and return it."""
        self._catch_up()
        events = self._buffer.events_of(self._require_video(video))
        if cause := limits.event_count_error(events.video.name, len(events) + 1):
            raise UserError(self.path, f"with another, {cause}", "Check the events' video ids.")
        changes = EventChanges(caption, start or 0, end, track, fields)
        revision = changes.applied_to(edits.add(Span(0, 0)), events.video, self._buffer.schema)
        return self._revise(events, "Add event", revision)

    def finish(self, video: str | VideoInfo) -> None:
        """Mark a video as finished. Its undecided drafts stay undecided."""
        self._catch_up()
        decisions = [(self._require_video(video).id, VideoDecision("finished"))]
        self._apply(Edit(self._annotator, "Finish video", decisions=decisions))

    @contextmanager
    def undo_step(self, label: str) -> Iterator[None]:
        """Make the edits in a `with` block one step of undo. An exception drops them all."""
        label = normalize_whitespace(parse_text("The label", label)) or "Edit"
        first_index = len(self._buffer.pending)
        was_in_undo_step, self._is_in_undo_step = self._is_in_undo_step, True
        self._block_depth += 1
        try:
            yield
        except BaseException:
            self._buffer.discard(first_index)
            raise
        finally:
            self._block_depth -= 1
            self._is_in_undo_step = was_in_undo_step
        self._buffer.combine(first_index, label)
        if not self._block_depth:
            self.save()

    def undo(self) -> str | None:
        """Undo the annotator's last change, and return its label, or None if there is none."""
        with self._writing():
            is_blank = self._project.database.is_blank
            edit = None if is_blank else editing.undo(self._project, self._annotator)
        return edit.label if edit else None

    def redo(self) -> str | None:
        """Redo the change that was undone last, and return its label, or None if there is none."""
        with self._writing():
            is_blank = self._project.database.is_blank
            edit = None if is_blank else editing.redo(self._project, self._annotator)
        return edit.label if edit else None

    def save(self) -> None:
        """Save the changes that a `with` block has made so far."""
        if self._is_in_undo_step:
            cause = "only edits can be made inside `undo_step`"
            raise UserError(self.path, cause, "Move this call out of that block.")
        if self._buffer.pending:
            self._back_up()
            self._buffer.save()

    def close(self) -> None:
        """Save, and release the file and the model. A later call takes them up again."""
        try:
            self.save()
        finally:
            if self._model is not None:
                self._model.close()
            self._project.close()
            self._buffer.forget()

    # Whole videos and files. Each method saves any waiting changes first.

    def set_schema(self, source: StrPath) -> None:
        """Replace the project's tracks and fields with those of a template or a schema file.

        No event loses a value.
        """
        schema = TEMPLATES.get(os.fspath(source)) or read_schema_file(parse_path(source))
        with self._writing():
            editing.save_schema(self._project, schema)

    def add_videos(self, paths: StrPath | Iterable[StrPath]) -> list[VideoInfo]:
        """Add video files, and the videos in folders, and return them.

        A file that cannot be read is left out with a warning, unless none can be read.
        """
        with self._writing():
            videos = transfer.add_video_files(self._project, as_list(paths))
        return [to_video_info(video) for video in videos]

    def draft(
        self,
        videos: StrPath | VideoInfo | Iterable[StrPath | VideoInfo] | None = None,
        *,
        model: StrPath | CaptionModel | None = None,
        server: str | None = None,
        prompt: str | None = None,
        again: bool = False,
    ) -> list[EventInfo]:
        """Draft videos as `dvcapp analyze` does, and return their drafts.

        `videos` are ids, or files and folders to add, and by default all the project's videos.
        Those that this model has finished are skipped, unless `again` is true. One that fails is
        left out with a warning, unless all do.
        """
        captioner = self._captioner(model, server)
        chosen = self._videos_to_draft(videos)
        files = [video.path for video in chosen if video.path is not None]
        with self._writing(), captioner._running() as runner, ScriptReporter() as reporter:
            if prompt is not None:
                editing.update_settings(self._project, prompt=parse_prompt(prompt))
            result = draft_files(
                files, self._project, captioner._selection, reporter, again=again, runner=runner
            )
        if reporter.failures and not result.drafted and not result.already_done:
            raise reporter.failures[0]
        return [draft for video in chosen for draft in self.drafts(video.name)]

    def import_annotations(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        drafts: bool = False,
        annotator: str | None = None,
        split: str | None = None,
        replace: bool = False,
        track: str | None = None,
        namesakes: NamesakeChoice | None = None,
        format: str | None = None,
        video: str | None = None,
        columns: Mapping[str, str] | None = None,
        fields: str | Iterable[str] = (),
        time_unit: TimeUnit | None = None,
        frame_rate: float | None = None,
        encoding: str | None = None,
    ) -> int:
        """Import files or folders as `dvcapp import` does, and return how many events are new.

        The events go under `annotator`, or else the names in the file, or else this handle's
        annotator. With `drafts`, they are a model's drafts, and `annotator` names the model.
        """
        read_options = ReadOptions(
            format=format,
            video=video,
            columns=parse_column_choices(
                f"{role}={name}" for role, name in (columns or {}).items()
            ),
            fields=tuple(as_list(fields)),
            time_unit=time_unit,
            frame_rate=frame_rate,
            encoding=encoding,
        )
        options = ImportOptions(
            annotator=annotator,
            drafts=drafts,
            split=split,
            replace=replace,
            track=track,
            namesakes=namesakes,
        )
        with self._writing():
            return transfer.import_files(
                self._project, as_list(paths), self._annotator, read_options, options
            )

    def export(
        self,
        output: StrPath,
        format: str,
        *,
        drafts: bool = False,
        annotator: str | None = None,
        video: str | VideoInfo | None = None,
        split: str | None = None,
        track: str | None = None,
        include: str | Iterable[str] = (),
        clips: bool | None = None,
        size: int | str = "",
        fps: float | None = None,
        tasks: str | Iterable[str] = (),
        prompt: str = "",
        placeholder: str = ExportOptions.placeholder,
        shard_size: int = ExportOptions.shard_size,
        manifest: str | None = None,
        names: bool = False,
        title: str = "",
        license: str = "",
        citation: str = "",
    ) -> int:
        """Export as `dvcapp export` does, and return the number of events that were selected.

        By default, these are everyone's reviewed events. The keywords are the command's options.
        """
        self._require_saved_project()
        selection = CaptionFilter(
            drafts=drafts,
            annotator=annotator,
            video=None if video is None else self._require_video(video).name,
            split=split,
            track=track,
        )
        options = ExportOptions(
            format,
            include=split_choices(as_list(include)),
            clips=clips,
            size=str(size),
            fps=fps,
            tasks=split_choices(as_list(tasks)),
            prompt=prompt,
            placeholder=placeholder.strip("<>"),
            shard_size=shard_size,
            version=None if manifest is None else str(manifest),
            keep_names=names,
            title=title,
            license=license,
            citation=read_citation(citation),
        )
        return transfer.export_files(self._project, parse_path(output), selection, options)

    def score(
        self,
        references: StrPath | Iterable[StrPath] | None = None,
        *,
        protocol: str = "dense",
        model: str | None = None,
        split: str | None = None,
        only_predicted: bool = False,
    ) -> dict[str, float]:
        """Score the latest drafts as `dvcapp evaluate` does, and return each metric's value.

        `references` are annotation files or projects, by default this project's reviewed events.
        """
        self._require_saved_project()
        return transfer.score_drafts(
            self.path,
            as_list(self.path if references is None else references),
            protocol=protocol,
            model=model,
            split=split,
            only_predicted=only_predicted,
        )

    def _catch_up(self) -> None:
        """Notice other programs' changes, except in the middle of a run of unsaved edits."""
        if self._buffer.pending:
            return
        if self._project.database.is_blank and self.path.exists():  # another has created it
            self._project.close()
            self._project = Project(self.path, create=True)
            self._buffer = EditBuffer(self._project, self._annotator)
        self._buffer.follow_other_programs()

    def _require_video(self, video: str | VideoInfo) -> Video:
        name = video.video_id if isinstance(video, VideoInfo) else parse_text("The video", video)
        return self._buffer.require_video(name)

    def _require_saved_project(self) -> None:
        self._catch_up()
        self.save()
        if not self._buffer.videos:
            raise UserError(self.path, "it has no videos", "Check its name, or add some.")

    def _select(self, video: str | VideoInfo | None) -> list[VideoEvents]:
        self._catch_up()
        videos = self._buffer.videos.values() if video is None else [self._require_video(video)]
        return [self._buffer.events_of(each) for each in videos]

    def _find(self, event: EventInfo) -> tuple[VideoEvents, Event]:
        """Return an event's video, and the event as it is now."""
        if not isinstance(event, EventInfo):
            remedy = "Pass one of the items that `drafts()` or `events()` returns."
            raise UserError(self.path, f"{event!r:.80} is not an event", remedy)
        self._catch_up()
        events = self._buffer.events_of(self._buffer.require_video(event.video_id))
        current = events.find(event.id)
        if current is None:
            cause = (
                f'"{self._annotator}" has no such event at {event.start:g} s. It was split, '
                "merged, undone or drafted again, or it is not from this project"
            )
            raise UserError(event.video_id, cause, "List the events again.")
        return events, current

    def _revise(self, events: VideoEvents, label: str, revision: Revision) -> EventInfo:
        self._apply(Edit(self._annotator, label, [(events.video.id, revision)]))
        return _describe(events, events[revision.event_id])

    def _apply(self, edit: Edit) -> None:
        self._buffer.add(edit)
        if self._block_depth:
            return
        try:
            self.save()
        except BaseException:
            self._buffer.discard(first_index=len(self._buffer.pending) - 1)
            raise

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Surround a change that goes straight to the file, and not through the buffer."""
        self._catch_up()
        self.save()
        self._back_up()
        try:
            yield
        finally:
            self._buffer.forget()

    def _back_up(self) -> None:
        if not self._is_backed_up:
            self._is_backed_up = True
            try:
                back_up_when_due(self.path)
            except UserError as error:
                warn(str(error))

    def _captioner(self, model: StrPath | CaptionModel | None, server: str | None) -> CaptionModel:
        if isinstance(model, CaptionModel):
            if server is not None:
                cause = "a loaded model keeps the server that it was loaded with"
                raise UserError(model.name, cause, "Pass `server` to `load_model` instead.")
            return model
        selection = select_model(model, server=server)
        if model is None:
            selection = active_model(self._project, selection)
        if self._model is None or self._model._selection != selection:
            if self._model is not None:
                self._model.close()
            self._model = CaptionModel(selection)
        return self._model

    def _videos_to_draft(
        self, wanted: StrPath | VideoInfo | Iterable[StrPath | VideoInfo] | None
    ) -> list[Video]:
        """Return the videos that have files, after adding those that were named by a path."""
        self._catch_up()
        names: list[str] = []
        paths: list[StrPath] = []
        for item in self._buffer.videos if wanted is None else as_list(wanted):
            if isinstance(item, VideoInfo):
                names.append(item.video_id)
            elif isinstance(item, str) and self._buffer.find_video(item):
                names.append(item)
            else:
                paths.append(os.fspath(item))
        if paths:
            names += [video.video_id for video in self.add_videos(paths)]
        videos = list(dict.fromkeys(map(self._buffer.require_video, names)))
        present = [video for video in videos if not is_missing(video)]
        remedy = "Add the files with `add_videos`."
        if not present and (videos or wanted is None):
            raise UserError(self.path, "there is no video file to draft", remedy)
        if len(present) < len(videos):
            warn(f"Videos that have no file are left out: {len(videos) - len(present):,}. {remedy}")
        return present


def _describe(events: VideoEvents, event: Event) -> EventInfo:
    return to_event_info(event, events.video.name, events.model_of(event))


def _choose_annotator(project: Project, name: str | None) -> str:
    """Return the given name or, without one, the name that the window would edit under."""
    if name is not None:
        name = normalize_whitespace(parse_text("The annotator", name))
        if not name:
            raise UserError("The annotator", "the name is empty", "Give a name, or leave it out.")
        return name
    if project.database.is_blank:
        return login_name()
    annotators = project.history.annotators()
    return project.settings.annotator or editing.default_annotator(project, annotators)
