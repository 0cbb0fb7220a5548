"""The playback controls below the video."""

import math

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QComboBox, QSlider, QWidget

from dvcapp.core.time import format_timestamp
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.playback.player import SPEEDS, Player
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets import factory, icons
from dvcapp.ui.widgets.factory import Key, action_button

_VOLUME_KEY = "volume"  # in settings.ini
_MAX_VOLUME = 100
_VOLUME_STEP = 10
_GROUP_GAP_PX = 6
_POPUP_PADDING_PX = 20
_MIN_WIDTH_PX = 380
_COMPACT_BELOW_PX = 580  # a narrower bar leaves out some controls, which the menus also have


class TransportBar(QWidget):
    """The play and step buttons, the current time, and the speed, audio track and volume."""

    def __init__(self, player: Player, actions: ActionCollection, settings: UserSettings) -> None:
        super().__init__()
        self._player = player
        self._actions = actions
        self._settings = settings
        self.duration_us = 0
        self.time_label = factory.ElidedLabel()
        self.speed = factory.with_accessible_name(QComboBox(), "Playback speed")
        self.speed.addItems([f"{speed:g}×" for speed in SPEEDS])
        self.track = factory.with_accessible_name(QComboBox(), "Audio track")
        self.track.setMaximumWidth(110)
        self.volume = factory.with_accessible_name(QSlider(Qt.Orientation.Horizontal), "Volume")
        self.volume.setMaximum(_MAX_VOLUME)
        self.volume.setFixedWidth(64)
        self.volume.setSingleStep(_VOLUME_STEP)
        self.volume.setValue(settings.get(_VOLUME_KEY, _MAX_VOLUME))
        for widget in (self.speed, self.track, self.volume):
            widget.setToolTip(widget.accessibleName())
            factory.set_tab_focus(
                widget, Key.Key_Space, *factory.VERTICAL_KEYS, *factory.HORIZONTAL_KEYS
            )
        self._build_layout()
        self.speed.activated.connect(lambda index: player.set_speed(SPEEDS[index]))
        self.track.activated.connect(player.set_track)
        self.volume.valueChanged.connect(self.refresh)
        actions["mute"].toggled.connect(self.refresh)
        player.changed.connect(self.refresh)
        player.position_changed.connect(self._show_time)

    def step_volume(self, steps: int) -> None:
        self.volume.setValue(self.volume.value() + steps * _VOLUME_STEP)

    def refresh(self) -> None:
        """Apply and save the volume, and make every control show the player's state."""
        player = self._player
        is_muted = self._actions.is_checked("mute")
        player.audio.volume = 0 if is_muted else self.volume.value() / _MAX_VOLUME
        self._settings.set(_VOLUME_KEY, self.volume.value())
        self._actions["play"].setIcon(icons.icon("pause" if player.playing else "play"))
        self._actions["mute"].setIcon(icons.icon("mute" if is_muted else "sound"))
        self.speed.setCurrentIndex(SPEEDS.index(player.speed))
        self._show_audio_tracks()
        self._show_time(player.time_us)

    def minimumSizeHint(self) -> QSize:
        return QSize(_MIN_WIDTH_PX, super().minimumSizeHint().height())

    def resizeEvent(self, _: QResizeEvent) -> None:
        for widget in self._optional_widgets:
            widget.setVisible(self.width() >= _COMPACT_BELOW_PX)
        self._show_time(self._player.time_us)

    def _build_layout(self) -> None:
        actions = self._actions
        loop_button = action_button(actions["loop"])
        overlay_button = action_button(actions["overlay"])
        self._optional_widgets = loop_button, overlay_button, self.volume
        layout = factory.hbox(
            action_button(actions["frame_back"]),
            action_button(actions["play"]),
            action_button(actions["frame_on"]),
            action_button(actions["play_event"]),
            loop_button,
            _GROUP_GAP_PX,
            self.time_label,
            self.speed,
            self.track,
            action_button(actions["mute"]),
            self.volume,
            _GROUP_GAP_PX,
            overlay_button,
            action_button(actions["finish"], role="solid"),
        )
        layout.setContentsMargins(2, 4, 0, 0)
        layout.setStretchFactor(self.time_label, 1)
        self.setLayout(layout)

    def _show_audio_tracks(self) -> None:
        media = self._player.media
        titles = [] if media is None else [track.title for track in media.audio_tracks]
        listed = [self.track.itemText(index) for index in range(self.track.count())]
        if titles != listed:
            self.track.clear()
            self.track.addItems(titles)
            popup = self.track.view()
            popup.setMinimumWidth(popup.sizeHintForColumn(0) + _POPUP_PADDING_PX)
        self.track.setCurrentIndex(-1 if media is None else media.audio_track_index)
        self.track.setVisible(len(titles) > 1)

    def _show_time(self, time_us: int) -> None:
        """Show when the frame on screen starts, since a boundary set here would get that time."""
        media = self._player.media
        duration = format_timestamp(self.duration_us)
        if media is None:
            parts = [format_timestamp(time_us), f" / {duration}"]
        else:
            index = media.frame_index_at(time_us)
            frame_start = format_timestamp(media.frame_span(index).start_us)
            parts = [frame_start, f" / {duration}", f"   frame {index}"]
        metrics = self.time_label.fontMetrics()
        room_px = self.time_label.width() if self.isVisible() else math.inf
        while len(parts) > 1 and metrics.horizontalAdvance("".join(parts)) > room_px:
            parts.pop()
        self.time_label.setText("".join(parts))
