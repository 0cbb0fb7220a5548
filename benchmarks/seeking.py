"""Time seeks, steps back and scrub previews in the real window, beside mpv.

Usage: python benchmarks/seeking.py [VIDEO]   (needs mpv, ffmpeg and a display)

dvcapp is timed until the frame is painted. mpv runs without a picture or a sound output, so its
time is decoding alone. The two take turns on the same frames.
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

SEEKS, STEPS = 30, 70


class Mpv:
    def __init__(self, video: Path) -> None:
        ours, theirs = socket.socketpair()
        options = "--no-config --really-quiet --pause --vo=null --no-audio --hwdec=no --keep-open"
        client = f"--input-ipc-client=fd://{theirs.fileno()}"
        self.process = subprocess.Popen(
            ["mpv", *options.split(), "--idle", client], pass_fds=[theirs.fileno()]
        )
        self._line = ours.makefile("rw")
        self.timed("loadfile", str(video))

    def timed(self, *command: object) -> float:
        """Send a command, and return the seconds until its frame is ready."""
        began = time.perf_counter()
        print(json.dumps({"command": command}), file=self._line, flush=True)
        while json.loads(self._line.readline()).get("event") != "playback-restart":
            pass
        taken = time.perf_counter() - began
        time.sleep(0.1)
        return taken


def main(video: Path | None) -> None:
    video = video or rig.full_hd()
    window, mpv = rig.window_on(video), Mpv(video)
    rig.surveyed(window)
    player, media = window.player, window.player.media
    paints: list[tuple[int, float]] = []
    rig.on_paint(window, lambda index: paints.append((index, time.perf_counter())))

    def timed(act: Callable[[], None], index: int, *, preview: bool = False) -> float:
        paints.clear()
        began, before = time.perf_counter(), player.shown_index
        act()
        rig.until(lambda: paints and paints[-1][0] == index)
        rig.rest(0.1)
        return next(at for n, at in paints if n == index or (preview and n != before)) - began

    def report(title: str, ours: list[float], theirs: list[float]) -> None:
        print(
            f"{title:<44} {1000 * fmean(ours):6.1f} ms, mpv {1000 * fmean(theirs):6.1f} ms, "
            f"ratio {fmean(ours) / fmean(theirs):.3f}",
            flush=True,
        )

    frames = random.Random(0).sample(range(1, len(media.frame_times_us) - 1), SEEKS)
    exact, ours, keyframe, previews, steps, mpv_steps = ([] for _ in range(6))
    for index in frames:
        time_us = int(media.frame_times_us[index])
        exact.append(mpv.timed("seek", time_us / 1e6, "absolute+exact"))
        ours.append(timed(partial(player.seek, time_us), index))
    report("Exact random seek", ours, exact)
    for index in frames:
        time_us = int(media.frame_times_us[index])
        keyframe.append(mpv.timed("seek", time_us / 1e6, "absolute+keyframes"))
        previews.append(timed(partial(player.scrub, time_us), index, preview=True))
    report("Scrub preview, against an exact seek", previews, exact)
    report("Scrub preview, against a keyframe seek", previews, keyframe)
    start = len(media.frame_times_us) * 3 // 5
    mpv.timed("seek", media.frame_times_us[start] / 1e6, "absolute+exact")
    timed(partial(player.seek, int(media.frame_times_us[start])), start)
    for step in range(1, STEPS + 1):
        mpv_steps.append(mpv.timed("frame-back-step"))
        steps.append(timed(partial(player.step, -1), start - step))
    report(f"{STEPS} steps back", steps, mpv_steps)
    mpv.process.terminate()
    window.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, nargs="?")
    main(parser.parse_args().video)
