"""One annotator's events in memory, with the edits that are waiting to be saved."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from dvcapp.core.annotation.events import current_events, repeat_key, revised_events
from dvcapp.core.annotation.recaptions import recaptions_by_span, with_recaption
from dvcapp.core.annotation.records import Draft, Event, Revision, Run, Video
from dvcapp.core.annotation.schema import Schema
from dvcapp.core.dataset import name_variants
from dvcapp.core.errors import UserError
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows import editing
from dvcapp.workflows.editing import Edit

# A script that has asked for this many videos will probably ask for the others too, and reading
# them all takes fewer queries.
_MAX_VIDEOS_READ_SINGLY = 16


class VideoEvents:
    """One video's current events. A revision takes the same time however many there are."""

    def __init__(self, video: Video, runs: Sequence[Run], revisions: Sequence[Revision]) -> None:
        self.video = video
        self.runs = runs
        self._drafts = {draft.id: draft for run in runs for draft in run.drafts}
        self._models = {draft.id: run.model for run in runs for draft in run.drafts}
        self._recaptions = recaptions_by_span(runs)
        self._events = {event.id: event for event in current_events(runs, revisions)}
        self._revisions: dict[str, list[Revision]] = defaultdict(list)  # by event id
        for revision in revisions:
            self._revisions[revision.event_id].append(revision)
        self._repeats: dict[object, list[Draft]] = defaultdict(list)
        for draft in self._drafts.values():
            self._repeats[repeat_key(draft)].append(draft)

    def __len__(self) -> int:
        return len(self._events)

    def __getitem__(self, event_id: str) -> Event:
        return self._events[event_id]

    def in_start_order(self) -> list[Event]:
        return sorted(
            self._events.values(),
            key=lambda event: (event.span.start_us, event.span.end_us, event.id),
        )

    def model_of(self, event: Event) -> str | None:
        return self._models[event.draft.id] if event.draft else None

    def find(self, event_id: str) -> Event | None:
        """Return an event by its id, or by that of a draft which repeats the one it began as."""
        if event_id in self._events:
            return self._events[event_id]
        ids = (draft.id for draft in self._repeats_of(event_id))
        return next((self._events[key] for key in ids if key in self._events), None)

    def revise(self, revision: Revision) -> None:
        for draft in self._repeats_of(revision.event_id):
            if draft.id not in self._revisions:
                self._events.pop(draft.id, None)  # as in `current_events`
        revisions = self._revisions[revision.event_id]
        revisions.append(revision)
        [event] = revised_events(revisions, self._drafts)
        self._events[event.id] = with_recaption(event, self._recaptions)

    def _repeats_of(self, draft_id: str) -> Sequence[Draft]:
        draft = self._drafts.get(draft_id)
        return () if draft is None else self._repeats[repeat_key(draft)]


class EditBuffer:
    """Reads each video once, applies edits to it in memory, and saves them all together."""

    def __init__(self, project: Project, annotator: str) -> None:
        self._project = project
        self._annotator = annotator
        self.pending: list[Edit] = []
        self._data_version: int | None = None
        self._schema: Schema | None = None
        self._videos: dict[str, Video] | None = None  # by name
        self._events: dict[str, VideoEvents] = {}  # by video id

    @property
    def schema(self) -> Schema:
        if self._schema is None:
            self._schema = self._project.settings.schema
        return self._schema

    @property
    def videos(self) -> dict[str, Video]:
        if self._videos is None:
            is_blank = self._project.database.is_blank  # reading would create the file
            videos = [] if is_blank else self._project.videos.all()
            self._videos = {video.name: video for video in videos}
        return self._videos

    def find_video(self, name: str) -> Video | None:
        return next((self.videos[key] for key in name_variants(name) if key in self.videos), None)

    def require_video(self, name: str) -> Video:
        video = self.videos.get(name) or self.find_video(name)
        if video is not None:
            return video
        if self._project.database.is_blank:
            remedy = "Check its name, or add videos to create it."
            raise UserError(self._project.path, "there is no such project yet", remedy)
        remedy = "`videos()` lists the ids, which are the file names without their extensions."
        raise UserError(self._project.path, f'it has no video "{name}"', remedy)

    def events_of(self, video: Video) -> VideoEvents:
        if video.id not in self._events:
            self._read(video if len(self._events) < _MAX_VIDEOS_READ_SINGLY else None)
        return self._events[video.id]

    def add(self, edit: Edit) -> None:
        """Apply an edit to the videos, which must have been read, and keep it for `save`."""
        editing.check_edit(self._project.path, edit)
        self.pending.append(edit)
        for video_id, revision in edit.revisions:
            self._events[video_id].revise(revision)

    def combine(self, first_index: int, label: str) -> None:
        """Turn the pending edits from this one onwards into a single edit."""
        edits = self.pending[first_index:]
        revisions = [revision for edit in edits for revision in edit.revisions]
        decisions = [decision for edit in edits for decision in edit.decisions]
        if edits:
            self.pending[first_index:] = [Edit(self._annotator, label, revisions, decisions)]

    def save(self) -> None:
        """Write the pending edits in one transaction. If that fails, they stay pending."""
        with gc_disabled():
            editing.apply_edits(self._project, self.pending)
        self.pending = []

    def discard(self, first_index: int = 0) -> None:
        """Drop the pending edits from this one onwards."""
        del self.pending[first_index:]
        self.forget()

    def forget(self) -> None:
        """Have everything read again when it is next needed. Pending edits are kept."""
        self._schema = self._videos = None
        self._events = {}

    def follow_other_programs(self) -> None:
        """Forget what was read if another program has written to the project since."""
        database = self._project.database
        data_version = None if database.is_blank else database.data_version()
        if data_version != self._data_version:
            self._data_version = data_version
            self.forget()

    def _read(self, only_video: Video | None) -> None:
        pending = defaultdict(list)
        for edit in self.pending:
            for video_id, revision in edit.revisions:
                pending[video_id].append(revision)
        with gc_disabled():
            ids = [only_video.id] if only_video else None
            runs = self._project.runs.by_video(among=ids)
            saved = self._project.history.revisions_by_video(self._annotator, among=ids)
            videos: Iterable[Video] = [only_video] if only_video else self.videos.values()
            for video in videos:
                if video.id not in self._events:
                    revisions = saved[video.id] + pending[video.id]
                    self._events[video.id] = VideoEvents(video, runs[video.id], revisions)
