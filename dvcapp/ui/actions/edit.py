"""What each command of the table does."""

from collections.abc import Callable
from functools import partial

from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.system.paths import sample_video
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.actions.spec import SUGGESTION_ACTION_IDS
from dvcapp.ui.dialogs import questions
from dvcapp.ui.services import Services
from dvcapp.ui.workbench import Workbench

Table = dict[str, Callable[[], object]]
_ZOOM = 1.5


class Handlers:
    """Switches have no handler: whatever they affect watches them.

    Dialogs are imported when they are wanted, so that the window starts sooner.
    """

    def __init__(self, parts: Services, bench: Workbench, commands: ActionCollection) -> None:
        self._parts = parts
        self._bench = bench
        self._commands = commands
        self.table = self._files() | self._editing() | self._moving() | self._showing()

    def _files(self) -> Table:
        opener, window = self._parts.opener, self._bench.window()
        return {
            "open": lambda: opener.open(questions.ask_files(window, projects=True)),
            "open_folder": lambda: opener.open(questions.ask_folder(window)),
            "open_sample": lambda: opener.open([sample_video()]),
            "add_videos": lambda: opener.add(questions.ask_files(window, projects=False)),
            "add_folder": lambda: opener.add(questions.ask_folder(window)),
            "relink": self._relink,
            "close": opener.close_project,
            "quit": window.close,
            "keys": self._show_keys,
            "about": partial(questions.show_about, window),
        }

    def _editing(self) -> Table:
        parts, review = self._parts, self._parts.review
        return {
            "undo": parts.document.undo,
            "redo": parts.document.redo,
            "accept": review.accept,
            "reject": review.reject,
            "edit": partial(self._bench.focus_widget, self._bench.editor.caption),
            "flag": review.flag,
            "unflag": review.unflag,
            "add": review.add,
            "split": review.split,
            "merge": review.merge,
            "start_here": review.start_here,
            "end_here": review.end_here,
            "replace": self._replace,
            "finish": review.finish,
            "skip": self._skip,
            "reopen": review.reopen,
            **{
                name: partial(review.take_suggestion, n)
                for n, name in enumerate(SUGGESTION_ACTION_IDS)
            },
        }

    def _moving(self) -> Table:
        player, go = self._parts.player, self._parts.navigation
        return {
            "play": player.toggle,
            "play_event": go.play_event,
            "audition_start": partial(go.audition, end=False),
            "audition_end": partial(go.audition, end=True),
            "slower": partial(player.step_speed, -1),
            "faster": partial(player.step_speed, 1),
            "quieter": partial(self._bench.transport.step_volume, -1),
            "louder": partial(self._bench.transport.step_volume, 1),
            "next_track": self._next_track,
            "frame_back": partial(player.step, -1),
            "frame_on": partial(player.step, 1),
            "second_back": partial(go.jump, -1),
            "second_on": partial(go.jump, 1),
            "cut_back": partial(go.go_to_cut, -1),
            "cut_on": partial(go.go_to_cut, 1),
            "nearest_cut": partial(go.go_to_cut, 0),
            "to_start": partial(go.seek, 0),
            "to_end": go.go_to_end,
            "previous_event": partial(go.step_event, -1),
            "next_event": partial(go.step_event, 1),
            "playhead_event": go.select_at_playhead,
            "next_gap": go.go_to_next_gap,
            "previous_video": partial(go.step_video, -1),
            "next_video": partial(go.step_video, 1),
        }

    def _showing(self) -> Table:
        bench = self._bench
        return {
            "filter": partial(self._in_videos, bench.videos.open_filter_menu),
            "find": partial(self._in_videos, bench.videos.start_search),
            "history": bench.toggle_details_tab,
            "zoom_in": partial(bench.timeline.zoom, _ZOOM),
            "zoom_out": partial(bench.timeline.zoom, 1 / _ZOOM),
            "zoom_event": self._zoom_to_event,
            "zoom_all": bench.timeline.zoom_all,
            "reset_layout": bench.restore_layout,
        }

    def _zoom_to_event(self) -> None:
        if (event := self._parts.document.selected) is not None:
            self._bench.timeline.zoom_to(event.span)

    def _in_videos(self, action: Callable[[], None]) -> None:
        self._bench.docks["Videos"].reveal()
        action()

    def _next_track(self) -> None:
        if (media := self._parts.player.media) is not None:
            track = (media.audio_track_index + 1) % len(media.audio_tracks)
            self._parts.player.set_track(track)
            self._parts.transcription.schedule()
            self._parts.document.announced.emit(f"Sound: {media.audio_tracks[track].title}")

    def _relink(self) -> None:
        if not self._parts.document.missing_ids:
            self._parts.document.announced.emit("No video is missing")
            return
        for folder in questions.ask_folder(self._bench, "Choose a folder that holds the videos"):
            self._parts.media_loader.relink(folder)

    def _skip(self) -> None:
        if (
            reason := questions.ask_text(
                self._bench, "Skip this video", "Why can it not be captioned?"
            )
        ) is not None:
            self._parts.review.skip(reason)

    def _show_keys(self) -> None:
        from dvcapp.ui.dialogs.keys import ShortcutsDialog

        dialog = ShortcutsDialog(self._bench.window(), self._commands)
        dialog.exec()
        dialog.deleteLater()

    def _replace(self) -> None:
        from dvcapp.ui.dialogs.replace import ReplaceDialog

        document = self._parts.document
        if document.project is None or not document.save_typing():
            return
        found = document.project.load_events_by_video(document.annotator)
        videos = sorted(document.videos.values(), key=lambda video: video.name)
        events = [(video, e) for video in videos for e in without_rejected(found.get(video.id, []))]
        word = self._bench.editor.caption.textCursor().selectedText()
        dialog = ReplaceDialog(self._bench.window(), events, word)
        if dialog.exec():
            label = f"Replace “{dialog.find_field.text()}” with “{dialog.replacement_field.text()}”"
            document.edit_videos(label, dialog.revisions)
        dialog.deleteLater()
