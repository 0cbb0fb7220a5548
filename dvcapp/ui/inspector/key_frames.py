"""Showing on the video itself where in its key frames a model attended when it wrote a word."""

from dvcapp.core.time import format_timestamp
from dvcapp.core.traces.time_series import KeyFrameAttention
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.inspector.view_state import WordCursor
from dvcapp.ui.panels.video_view import VideoView
from dvcapp.ui.services import Services

_MIN_RANGE = 1e-12  # avoids a division by zero


class KeyFrameOverlay:
    """Shades the video by the selected word's attention, while one of its key frames is on screen.

    The model saw no other frames, so those are never shaded. Selecting a word moves a paused video
    to the key frame that got most of its attention, unless it is on a key frame already.
    """

    def __init__(
        self, services: Services, actions: ActionCollection, video_view: VideoView
    ) -> None:
        self._view_state = services.trace_view
        self._player = services.player
        self._navigation = services.navigation
        self._actions = actions
        self._video_view = video_view
        self._cursor: WordCursor | None = None
        self._attention: KeyFrameAttention | None = None
        self._view_state.changed.connect(self._refresh)
        self._player.frame_changed.connect(self._show_attention)
        self._player.changed.connect(self._show_attention)

    def _refresh(self) -> None:
        is_new_word = self._view_state.cursor != self._cursor
        self._cursor = self._view_state.cursor
        attention = self._attention = self._view_state.key_frame_attention
        if attention is not None and is_new_word and not self._player.playing:
            frame_span = self._player.frame_span
            if not any(map(frame_span.contains, attention.times_us)):
                self._navigation.seek(attention.times_us[int(attention.shares.argmax())])
        self._show_attention()

    def _show_attention(self) -> None:
        attention = self._attention
        media = self._player.media
        if attention is None or media is None or self._player.playing:
            self._video_view.show_attention(None, "")
            return
        shortcut = self._actions.shortcut_hint("next_key_frame")
        frame_indices = [media.frame_index_at(time_us) for time_us in attention.times_us]
        if self._player.shown_index not in frame_indices:
            label = f"This is not a key frame. Press {shortcut} for the next one."
            self._video_view.show_attention(None, label)
            return
        index = frame_indices.index(self._player.shown_index)
        # Attention is often spread almost evenly, and shows little unless its scale is stretched.
        low = float(attention.patches.min()) if self._view_state.stretched else 0.0
        high = float(attention.patches.max())
        brightness = 1 - (high - attention.patches[index]) / max(high - low, _MIN_RANGE)
        label = (
            f"Attention of “{attention.word}”: {attention.shares[index]:.0%} goes to key frame "
            f"{index + 1} of {len(frame_indices)}, at {format_timestamp(attention.times_us[index])}"
            f"\nA patch's weight runs from {low:.4f} (darkest) to {high:.4f} (unshaded)"
        )
        self._video_view.show_attention(brightness, label)
