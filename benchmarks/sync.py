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

RATE_HZ = 48_000
FPS = 30
FRAMES_PER_CLICK = 30
BYTES_PER_SAMPLE = 4


@contextmanager
def running(command: list[str]) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def recorder() -> Iterator[list[tuple[float, bytes]]]:
    """Yield a growing list of recorded chunks, each with the time at which it arrived."""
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
            chunks = []

            def read() -> None:
                while chunk := process.stdout.read1():
                    chunks.append((time.perf_counter(), chunk))

            threading.Thread(target=read, daemon=True).start()
            yield chunks


def click_times(chunks: list[tuple[float, bytes]]) -> np.ndarray:
    """Return when each click began. The least delayed chunk ties the samples to the clock."""
    samples = np.frombuffer(b"".join(chunk for _, chunk in chunks), np.float32)
    ends_s = np.cumsum([len(chunk) / BYTES_PER_SAMPLE / RATE_HZ for _, chunk in chunks])
    first_sample_at = (np.array([arrived for arrived, _ in chunks]) - ends_s).min()
    loud = np.flatnonfirst_sample_at(np.abs(samples) > 0.1)
    return first_sample_at + loud[np.diff(loud, prepend=-RATE_HZ) > RATE_HZ // 5] / RATE_HZ


def main() -> None:
    # A click a second, long enough to survive the stretching that keeps the pitch.
    tone = f"aevalsrc=0.8*sin(2*PI*2000*t)*lt(mod(t\\,1)\\,0.06):s={RATE_HZ}:d=25"
    mix = "-map 1:v -map 0:a -c:v copy -c:a aac"
    video = rig.encode_once(
        "clicks.mp4", rig.full_hd(), input_options=f"-f lavfi -i {tone}", output_options=mix
    )
    with recorder() as chunks:
        window = rig.window_on(video)
        painted = {}
        rig.wait_for_previews(window)
        rig.on_paint(window, lambda index: painted.setdefault(index, time.perf_counter()))
        rig.wait_until(lambda: chunks)
        for speed in (1.0, 2.0):
            window.player.set_speed(speed)
            window.player.seek(500_000)
            rig.wait_until(lambda: window.player.shown_index == FPS // 2)
            window.player.toggle()
            for title, first_s in (("from the start", 1), ("after a seek", 14)):
                if first_s > 1:
                    window.player.seek(first_s * 1_000_000 - 500_000)
                painted.clear()
                first_chunk = len(chunks)
                frames = range(first_s * FPS, (first_s + 8) * FPS, FRAMES_PER_CLICK)
                rig.wait_until(lambda last=frames[-1]: window.player.shown_index >= last + FPS // 2)
                heard = click_times(chunks[first_chunk:])
                # A frame that was skipped is judged by the next one that was painted.
                shown = [painted[min(n for n in painted if n >= frame)] for frame in frames]
                late_ms = 1000 * (np.array(shown) - heard)
                print(
                    f"{speed:g}× {title}: picture later than sound by {late_ms.mean():+.0f} ms, "
                    f"from {late_ms.min():+.0f} to {late_ms.max():+.0f}, over {len(heard)} clicks",
                    flush=True,
                )
            window.player.pause()
            rig.wait(0.5)
        window.close()


if __name__ == "__main__":
    main()
