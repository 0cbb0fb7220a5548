"""Time seeks, steps back, scrub previews and the next event in the real window, beside mpv.

Usage: python benchmarks/seeking.py [VIDEO]   (needs mpv, ffmpeg and a display)

dvcapp is timed until the frame is painted. mpv runs without a picture or a sound output, so its
time is decoding alone. The two take turns on the same frames. Before it goes to the next event,
dvcapp stays on the present one for two seconds, which is about the time to read a short caption.
"""

import argparse
import json
import random
import socket
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

import rig

from dvcapp.core.annotation.records import Revision, new_id
from dvcapp.core.time import Span

SEEKS = 30
STEPS = 70
EVENTS = 10
DWELL_S = 2
EVENT_LENGTH_US = 500_000


class Mpv:
    """An mpv process, controlled through its JSON IPC over a socket pair."""

    def __init__(self, video: Path) -> None:
        ours, theirs = socket.socketpair()
        options = "--no-config --really-quiet --pause --vo=null --no-audio --hwdec=no --keep-open"
        client = f"--input-ipc-client=fd://{theirs.fileno()}"
        self.process = subprocess.Popen(
            ["mpv", *options.split(), "--idle", client], pass_fds=[theirs.fileno()]
        )
        self._ipc = ours.makefile("rw")
        self.timed("loadfile", str(video))

    def timed(self, *command: object) -> float:
        """Send a command, and return the seconds until its frame is ready."""
        started_at = time.perf_counter()
        print(json.dumps({"command": command}), file=self._ipc, flush=True)
        while json.loads(self._ipc.readline()).get("event") != "playback-restart":
            pass
        elapsed_s = time.perf_counter() - started_at
        time.sleep(0.1)
        return elapsed_s


def main(video: Path | None) -> None:
    if video is None:
        video = rig.full_hd()
    window = rig.window_on(video)
    mpv = Mpv(video)
    rig.wait_for_previews(window)
    player = window.player
    media = player.media
    paints: list[tuple[int, float]] = []
    rig.on_paint(window, lambda index: paints.append((index, time.perf_counter())))

    def timed(act: Callable[[], None], index: int, *, preview: bool = False) -> float:
        """Return the seconds until frame `index` is painted or, with `preview`, any new one."""
        paints.clear()
        previous_index = player.shown_index
        started_at = time.perf_counter()
        act()
        rig.wait_until(lambda: paints and paints[-1][0] == index)
        rig.wait(0.1)
        first_painted_at = next(
            painted_at
            for painted_index, painted_at in paints
            if painted_index == index or (preview and painted_index != previous_index)
        )
        return first_painted_at - started_at

    def report(title: str, ours: list[float], theirs: list[float]) -> None:
        print(
            f"{title:<44} {1000 * fmean(ours):6.1f} ms, mpv {1000 * fmean(theirs):6.1f} ms, "
            f"ratio {fmean(ours) / fmean(theirs):.3f}",
            flush=True,
        )

    frames = random.Random(0).sample(range(1, len(media.frame_times_us) - 1), SEEKS)
    seeks = []
    mpv_seeks = []
    for index in frames:
        time_us = int(media.frame_times_us[index])
        mpv_seeks.append(mpv.timed("seek", time_us / 1e6, "absolute+exact"))
        seeks.append(timed(partial(player.seek, time_us), index))
    report("Exact random seek", seeks, mpv_seeks)
    previews = []
    mpv_keyframe_seeks = []
    for index in frames:
        time_us = int(media.frame_times_us[index])
        mpv_keyframe_seeks.append(mpv.timed("seek", time_us / 1e6, "absolute+keyframes"))
        previews.append(timed(partial(player.scrub, time_us), index, preview=True))
    report("Scrub preview, against an exact seek", previews, mpv_seeks)
    report("Scrub preview, against a keyframe seek", previews, mpv_keyframe_seeks)
    start = len(media.frame_times_us) * 3 // 5
    mpv.timed("seek", media.frame_times_us[start] / 1e6, "absolute+exact")
    timed(partial(player.seek, int(media.frame_times_us[start])), start)
    steps = []
    mpv_steps = []
    for step in range(1, STEPS + 1):
        mpv_steps.append(mpv.timed("frame-back-step"))
        steps.append(timed(partial(player.step, -1), start - step))
    report(f"{STEPS} steps back", steps, mpv_steps)

    first, *others = sorted(frames[: EVENTS + 1])
    revisions = []
    for index in (first, *others):
        start_us = int(media.frame_times_us[index])
        span = Span(start_us, start_us + EVENT_LENGTH_US)
        revisions.append(Revision(new_id(), span, "A rabbit walks across a meadow.", None))
    video_id = window.document.video.id
    window.document.edit_videos("Fill", [(video_id, revision) for revision in revisions])
    rig.wait_until(lambda: len(window.document.events) == len(revisions))
    timed(partial(window.services.navigation.go_to_event, revisions[0].event_id), first)
    moves = []
    for index in others:
        rig.wait(DWELL_S)
        moves.append(timed(window.action_collection["next_event"].trigger, index))
    mpv_moves = [mpv_seeks[frames.index(index)] for index in others]
    report("The next event, against an exact seek", moves, mpv_moves)
    mpv.process.terminate()
    window.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, nargs="?")
    main(parser.parse_args().video)
