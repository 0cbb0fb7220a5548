"""The Go menu: moving the playhead and the selection."""

from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.records import Video
from dvcapp.core.speech import Transcript
from dvcapp.media import transcripts
from dvcapp.ui.actions.context import ActionContext, has_event, has_media, has_video
from dvcapp.ui.actions.spec import MenuId, MenuSpec

MENU = MenuSpec(MenuId.GO, "&Go")


@MENU.action(
    "frame_back", "Back one frame", keys=["Left"], enabled_when=has_media, auto_repeat=True
)
def back_one_frame(context: ActionContext) -> None:
    context.services.player.step(-1)


@MENU.action(
    "frame_on", "Forward one frame", keys=["Right"], enabled_when=has_media, auto_repeat=True
)
def forward_one_frame(context: ActionContext) -> None:
    context.services.player.step(1)


@MENU.action(
    "second_back",
    "Back one second",
    keys=["Shift+Left", "F8"],
    enabled_when=has_video,
    auto_repeat=True,
)
def back_one_second(context: ActionContext) -> None:
    context.services.navigation.jump(-1)


@MENU.action(
    "second_on",
    "Forward one second",
    keys=["Shift+Right", "F9"],
    enabled_when=has_video,
    auto_repeat=True,
)
def forward_one_second(context: ActionContext) -> None:
    context.services.navigation.jump(1)


@MENU.action(
    "cut_back", "Previous scene cut", keys=["Ctrl+Left"], enabled_when=has_media, auto_repeat=True
)
def previous_cut(context: ActionContext) -> None:
    context.services.navigation.go_to_cut(-1)


@MENU.action(
    "cut_on", "Next scene cut", keys=["Ctrl+Right"], enabled_when=has_media, auto_repeat=True
)
def next_cut(context: ActionContext) -> None:
    context.services.navigation.go_to_cut(1)


@MENU.action("nearest_cut", "Nearest scene cut", keys=["C"], enabled_when=has_media)
def nearest_cut(context: ActionContext) -> None:
    context.services.navigation.go_to_cut(0)


@MENU.action("to_start", "Start of the video", keys=["Home"], enabled_when=has_video)
def go_to_start(context: ActionContext) -> None:
    context.services.navigation.seek(0)


@MENU.action("to_end", "End of the video", keys=["End"], enabled_when=has_video)
def go_to_end(context: ActionContext) -> None:
    context.services.navigation.go_to_end()


MENU.separator()


@MENU.action(
    "previous_event", "Previous event", keys=["Up"], enabled_when=has_event, auto_repeat=True
)
def previous_event(context: ActionContext) -> None:
    context.services.navigation.step_event(-1)


@MENU.action("next_event", "Next event", keys=["Down"], enabled_when=has_event, auto_repeat=True)
def next_event(context: ActionContext) -> None:
    context.services.navigation.step_event(1)


@MENU.action(
    "extend_up",
    "Extend the selection upwards",
    keys=["Shift+Up"],
    enabled_when=has_event,
    auto_repeat=True,
)
def extend_selection_up(context: ActionContext) -> None:
    context.services.navigation.step_event(-1, "extend")


@MENU.action(
    "extend_down",
    "Extend the selection downwards",
    keys=["Shift+Down"],
    enabled_when=has_event,
    auto_repeat=True,
)
def extend_selection_down(context: ActionContext) -> None:
    context.services.navigation.step_event(1, "extend")


@MENU.action(
    "playhead_event", "Select the event at the playhead", keys=["E"], enabled_when=has_event
)
def select_at_playhead(context: ActionContext) -> None:
    context.services.navigation.select_at_playhead()


@MENU.action("next_gap", "Next gap between events", keys=["G"], enabled_when=has_video)
def next_gap(context: ActionContext) -> None:
    context.services.navigation.go_to_next_gap()


@MENU.action("find_speech", "Search the transcripts…", keys=["/"], enabled_when=has_video)
def search_transcripts(context: ActionContext) -> None:
    """Let the user pick an utterance, go there, and select the shortest event around it."""
    from dvcapp.ui.dialogs.speech import SpeechSearchDialog

    dialog = SpeechSearchDialog(context.window, _available_transcripts(context))
    match = dialog.selected_match if dialog.exec() else None
    dialog.deleteLater()
    if match is None:
        return
    video, utterance = match
    if not context.services.navigation.go_to_span(video.id, utterance.span):
        return
    middle_us = (utterance.span.start_us + utterance.span.end_us) // 2
    events = without_rejected(context.document.events)
    around = [event for event in events if event.span.contains(middle_us)]
    if around:
        shortest = min(around, key=lambda event: event.span.length_us)
        context.document.select(shortest.id)


def _available_transcripts(context: ActionContext) -> list[tuple[Video, Transcript]]:
    """Return the shown video's live transcript, and then the others from the cache."""
    document = context.document
    live_transcript = context.services.transcription.transcript
    videos = sorted(document.videos.values(), key=lambda video: video.name)
    found = []
    if document.video is not None and live_transcript is not None:
        found.append((document.video, live_transcript))
        videos = [video for video in videos if video != document.video]
    speech_model = document.project_settings.speech_model
    for video in videos:
        if video.fingerprint:
            found.append((video, transcripts.load_first_track(video.fingerprint, speech_model)))
    return [(video, transcript) for video, transcript in found if transcript.transcribed_us]
