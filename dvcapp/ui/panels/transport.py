"""The playback controls under the video."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QSlider, QWidget

from dvcapp.core.time import format_timestamp
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.playback.player import SPEEDS, Player
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets import factory, icons
from dvcapp.ui.widgets.factory import Key, action_button

_LOUDEST, _VOLUME_STEP = 100, 10


class TransportBar(QWidget):
    def __init__(self, player: Player, commands: ActionCollection, settings: UserSettings) -> None:
        super().__init__()
        self._player = player
        self._commands = commands
        self._settings = settings
        self.duration_us = 0
        self.time_label = factory.ElidedLabel()
        self.speed = factory.with_accessible_name(QComboBox(), "Speed")
        self.speed.addItems([f"{speed:g}×" for speed in SPEEDS])
        self.track = factory.with_accessible_name(QComboBox(), "Sound track")
        self.track.setMaximumWidth(110)
        self.volume = QSlider(Qt.Orientation.Horizontal)
        self.volume.setMaximum(_LOUDEST)
        self.volume.setAccessibleName("Volume")
        self.volume.setFixedWidth(64)
        self.volume.setSingleStep(_VOLUME_STEP)
        self.volume.setValue(settings.get("volume", _LOUDEST))
        for widget in (self.speed, self.track, self.volume):
            widget.setToolTip(widget.accessibleName())
            factory.set_tab_focus(
                widget, Key.Key_Space, *factory.VERTICAL_KEYS, *factory.HORIZONTAL_KEYS
            )
        playing = (
            action_button(commands[n])
            for n in ("frame_back", "play", "frame_on", "play_event", "loop")
        )
        mute, overlay = action_button(commands["mute"]), action_button(commands["overlay"])
        sound, finish = (self.track, mute, self.volume), action_button(commands["finish"], "solid")
        layout = factory.hbox(*playing, 6, self.time_label, self.speed, *sound, 6, overlay, finish)
        layout.setContentsMargins(2, 4, 0, 0)
        layout.setStretchFactor(self.time_label, 1)
        self.setLayout(layout)
        self.speed.activated.connect(lambda index: player.set_speed(SPEEDS[index]))
        self.track.activated.connect(player.set_track)
        self.volume.valueChanged.connect(self.refresh)
        commands["mute"].toggled.connect(self.refresh)
        player.changed.connect(self.refresh)
        player.position_changed.connect(self._show_time)

    def step_volume(self, steps: int) -> None:
        self.volume.setValue(self.volume.value() + steps * _VOLUME_STEP)

    def refresh(self) -> None:
        player, commands = self._player, self._commands
        muted = commands.is_checked("mute")
        player.audio.volume = 0 if muted else self.volume.value() / _LOUDEST
        self._settings.set("volume", self.volume.value())
        commands["play"].setIcon(icons.icon("pause" if player.playing else "play"))
        commands["mute"].setIcon(icons.icon("mute" if muted else "sound"))
        self.speed.setCurrentIndex(SPEEDS.index(player.speed))
        titles = [track.title for track in player.media.audio_tracks] if player.media else []
        if titles != [self.track.itemText(n) for n in range(self.track.count())]:
            self.track.clear()
            self.track.addItems(titles)
            self.track.view().setMinimumWidth(self.track.view().sizeHintForColumn(0) + 20)
        self.track.setCurrentIndex(player.media.audio_track_index if player.media else -1)
        self.track.setVisible(len(titles) > 1)
        self._show_time(player.time_us)

    def _show_time(self, time_us: int) -> None:
        """Show the time of the frame on screen, since that is what a boundary would get."""
        media = self._player.media
        index = media.frame_index_at(time_us) if media else None
        shown_us = media.frame_span(index).start_us if media and index is not None else time_us
        frame = "" if index is None else f"   frame {index}"
        self.time_label.setText(
            f"{format_timestamp(shown_us)} / {format_timestamp(self.duration_us)}{frame}"
        )
