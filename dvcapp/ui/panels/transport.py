"""The playback controls under the video."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QSlider, QWidget

from dvcapp.core.time import clock_text
from dvcapp.ui.actions.collection import Commands
from dvcapp.ui.playback.player import SPEEDS, Player
from dvcapp.ui.settings import Settings
from dvcapp.ui.widgets import factory, icons
from dvcapp.ui.widgets.factory import Key, button

_LOUDEST, _VOLUME_STEP = 100, 10


class Transport(QWidget):
    def __init__(self, player: Player, commands: Commands, settings: Settings) -> None:
        super().__init__()
        self._player = player
        self._commands = commands
        self._settings = settings
        self.duration_us = 0
        self.time = factory.ElidedLabel()
        self.speed = factory.named(QComboBox(), "Speed")
        self.speed.addItems([f"{speed:g}×" for speed in SPEEDS])
        self.track = factory.named(QComboBox(), "Sound track")
        self.track.setMaximumWidth(110)
        self.volume = QSlider(Qt.Orientation.Horizontal)
        self.volume.setMaximum(_LOUDEST)
        self.volume.setAccessibleName("Volume")
        self.volume.setFixedWidth(64)
        self.volume.setSingleStep(_VOLUME_STEP)
        self.volume.setValue(settings.get("volume", _LOUDEST))
        for widget in (self.speed, self.track, self.volume):
            widget.setToolTip(widget.accessibleName())
            factory.reached_by_tab(widget, Key.Key_Space, *factory.VERTICAL, *factory.HORIZONTAL)
        playing = (
            button(commands[n]) for n in ("frame_back", "play", "frame_on", "play_event", "loop")
        )
        mute, overlay = button(commands["mute"]), button(commands["overlay"])
        sound, finish = (self.track, mute, self.volume), button(commands["finish"], "solid")
        layout = factory.row(*playing, 6, self.time, self.speed, *sound, 6, overlay, finish)
        layout.setContentsMargins(2, 4, 0, 0)
        layout.setStretchFactor(self.time, 1)
        self.setLayout(layout)
        self.speed.activated.connect(lambda index: player.set_speed(SPEEDS[index]))
        self.track.activated.connect(player.set_track)
        self.volume.valueChanged.connect(self.refresh)
        commands["mute"].toggled.connect(self.refresh)
        player.changed.connect(self.refresh)
        player.moved.connect(self._show_time)

    def step_volume(self, steps: int) -> None:
        self.volume.setValue(self.volume.value() + steps * _VOLUME_STEP)

    def refresh(self) -> None:
        player, commands = self._player, self._commands
        muted = commands.is_on("mute")
        player.sound.volume = 0 if muted else self.volume.value() / _LOUDEST
        self._settings.set("volume", self.volume.value())
        commands["play"].setIcon(icons.icon("pause" if player.playing else "play"))
        commands["mute"].setIcon(icons.icon("mute" if muted else "sound"))
        self.speed.setCurrentIndex(SPEEDS.index(player.speed))
        titles = [track.title for track in player.media.tracks] if player.media else []
        if titles != [self.track.itemText(n) for n in range(self.track.count())]:
            self.track.clear()
            self.track.addItems(titles)
            self.track.view().setMinimumWidth(self.track.view().sizeHintForColumn(0) + 20)
        self.track.setCurrentIndex(player.media.track if player.media else -1)
        self.track.setVisible(len(titles) > 1)
        self._show_time(player.time_us)

    def _show_time(self, time_us: int) -> None:
        """Show the time of the frame on screen, since that is what a boundary would get."""
        media = self._player.media
        index = media.index_at(time_us) if media else None
        shown_us = media.frame_span(index).start_us if media and index is not None else time_us
        frame = "" if index is None else f"   frame {index}"
        self.time.setText(f"{clock_text(shown_us)} / {clock_text(self.duration_us)}{frame}")
