"""Record what the window really plays, and compare each click with its frame's painting.

Usage: python benchmarks/sync.py   (needs Linux, ffmpeg, a display, pulseaudio and its ALSA plug-in)

It starts a sound server of its own, so nothing is heard and the user's own is left alone.
"""

import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rig

RATE_HZ, FPS, CLICK_FRAMES = 48_000, 30, 30


@contextmanager
def running(command: list[str]) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def recorder() -> Iterator[list[tuple[float, bytes]]]:
    """Yield a growing list of recorded pieces, each with the time at which it arrived."""
    home = Path(rig.SCRATCH.name)
    os.environ.update(HOME=str(home), XDG_RUNTIME_DIR=str(home), PULSE_SERVER=f"unix:{home}/s")
    (home / ".asoundrc").write_text("pcm.!default { type pulse }")
    server = ["pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"]
    server += ["-L", f"module-native-protocol-unix socket={home}/s"]
    server += ["-L", f"module-null-sink sink_name=test rate={RATE_HZ} norewinds=1"]
    listen = f"parec -d test.monitor --format=float32le --rate={RATE_HZ} --channels=1"
    with running(server):
        while subprocess.run(["pactl", "info"], capture_output=True).returncode:
            time.sleep(0.1)
        with running([*listen.split(), "--latency-msec=5"]) as process:
            pieces = []

            def read() -> None:
                while piece := process.stdout.read1():
                    pieces.append((time.perf_counter(), piece))

            threading.Thread(target=read, daemon=True).start()
            yield pieces


def clicks_heard(pieces: list[tuple[float, bytes]]) -> np.ndarray:
    """Return when each click began. The most punctual piece ties samples to the clock."""
    samples = np.frombuffer(b"".join(piece for _, piece in pieces), np.float32)
    ends_s = np.cumsum([len(piece) / 4 / RATE_HZ for _, piece in pieces])
    zero = (np.array([arrived for arrived, _ in pieces]) - ends_s).min()
    loud = np.flatnonzero(np.abs(samples) > 0.1)
    return zero + loud[np.diff(loud, prepend=-RATE_HZ) > RATE_HZ // 5] / RATE_HZ


def main() -> None:
    # A click a second, long enough to survive the stretching that keeps the pitch.
    tone = f"aevalsrc=0.8*sin(2*PI*2000*t)*lt(mod(t\\,1)\\,0.06):s={RATE_HZ}:d=25"
    mix = "-map 1:v -map 0:a -c:v copy -c:a aac"
    video = rig.made("clicks.mp4", rig.full_hd(), f"-f lavfi -i {tone}", mix)
    with recorder() as pieces:
        window, painted = rig.window_on(video), {}
        rig.surveyed(window)
        rig.on_paint(window, lambda index: painted.setdefault(index, time.perf_counter()))
        rig.until(lambda: pieces)
        for speed in (1.0, 2.0):
            window.player.set_speed(speed)
            window.player.seek(500_000)
            rig.until(lambda: window.player.shown_index == FPS // 2)
            window.player.toggle()
            for title, first_s in (("from the start", 1), ("after a seek", 14)):
                if first_s > 1:
                    window.player.seek(first_s * 1_000_000 - 500_000)
                painted.clear()
                mark = len(pieces)
                frames = range(first_s * FPS, (first_s + 8) * FPS, CLICK_FRAMES)
                rig.until(lambda last=frames[-1]: window.player.shown_index >= last + FPS // 2)
                heard = clicks_heard(pieces[mark:])
                # A frame that was passed over is judged by the next one that was painted.
                shown = [painted[min(n for n in painted if n >= frame)] for frame in frames]
                late_ms = 1000 * (np.array(shown) - heard)
                print(
                    f"{speed:g}× {title}: picture later than sound by {late_ms.mean():+.0f} ms, "
                    f"from {late_ms.min():+.0f} to {late_ms.max():+.0f}, over {len(heard)} clicks",
                    flush=True,
                )
            window.player.pause()
            rig.rest(0.5)
        window.close()


if __name__ == "__main__":
    main()
