"""The Play menu: playback, speed, volume and audio tracks."""

from dvcapp.ui.actions.context import ActionContext, has_event, has_media, has_video
from dvcapp.ui.actions.spec import MenuId, MenuSpec

MENU = MenuSpec(MenuId.PLAY, "&Play")


def _has_audio(context: ActionContext) -> bool:
    media = context.services.player.media
    return media is not None and media.has_audio


@MENU.action(
    "play",
    "Play or pause",
    keys=["Space", "Ctrl+Space"],
    mac_keys=["Space", "Ctrl+Shift+Space"],
    enabled_when=has_media,
)
def play_or_pause(context: ActionContext) -> None:
    context.services.player.toggle()


@MENU.action(
    "play_event", "Play the selected event", keys=["Shift+Space", "F5"], enabled_when=has_event
)
def play_event(context: ActionContext) -> None:
    context.services.navigation.play_event()


MENU.toggle("loop", "Loop the selected event", keys=["L"], checked=False)


@MENU.action(
    "audition_start", "Play the start of the event", keys=["Shift+I", "F6"], enabled_when=has_event
)
def play_event_start(context: ActionContext) -> None:
    context.services.navigation.audition(end=False)


@MENU.action(
    "audition_end", "Play the end of the event", keys=["Shift+O", "F7"], enabled_when=has_event
)
def play_event_end(context: ActionContext) -> None:
    context.services.navigation.audition(end=True)


MENU.separator()


@MENU.action("slower", "Play slower", keys=["-", "F3"], enabled_when=has_video)
def play_slower(context: ActionContext) -> None:
    context.services.player.step_speed(-1)


@MENU.action("faster", "Play faster", keys=["+", "=", "F4"], enabled_when=has_video)
def play_faster(context: ActionContext) -> None:
    context.services.player.step_speed(1)


MENU.separator()


@MENU.action("quieter", "Volume down", keys=["9"], enabled_when=has_video, auto_repeat=True)
def volume_down(context: ActionContext) -> None:
    context.workbench.transport.step_volume(-1)


@MENU.action("louder", "Volume up", keys=["0"], enabled_when=has_video, auto_repeat=True)
def volume_up(context: ActionContext) -> None:
    context.workbench.transport.step_volume(1)


MENU.toggle("mute", "Mute", keys=["Shift+M"], checked=False)


@MENU.action("next_track", "Next audio track", keys=["T"], enabled_when=_has_audio)
def next_audio_track(context: ActionContext) -> None:
    player = context.services.player
    media = player.media
    if media is None:
        return
    index = (media.audio_track_index + 1) % len(media.audio_tracks)
    player.set_track(index)
    context.services.transcription.schedule()
    context.announce(f"Audio track: {media.audio_tracks[index].title}")
