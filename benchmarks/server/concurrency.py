"""Time `dvcapp analyze` on 64 events, against a mock server that takes a second for each reply.

It compares one request at a time with eight at once. Drafting is timed from the first request to
the last draft. The whole command also includes starting Python, torch and the `openai` client.

By default the video is a tiny one, so that decoding takes no part in the result.

Usage: python benchmarks/server/concurrency.py [VIDEO]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np

from dvcapp.media.probe import probe

EVENT_COUNT = 64
REPLY_S = 1.0
TOKENS_PER_FRAME = 144
MIN_SPEED_UP = 6

arrivals_s: list[float] = []


class SlowHandler(BaseHTTPRequestHandler):
    """Answers every chat completion after `REPLY_S`."""

    def do_POST(self) -> None:
        arrivals_s.append(time.perf_counter())
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        frame_count = len(request["messages"][0]["content"]) // 2
        time.sleep(REPLY_S)
        choice = {"message": {"content": "A rabbit wakes up."}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 20 + TOKENS_PER_FRAME * frame_count}
        body = json.dumps({"choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class MockServer(ThreadingHTTPServer):
    request_queue_size = 64


def write_tiny_video(path: Path) -> Path:
    """Write a second of eight frames for each event."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=8, width=160, height=96)
        for index in range(8 * EVENT_COUNT):
            picture = np.full((96, 160, 3), index % 256, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    return path


def write_segments(path: Path, video: Path) -> Path:
    """Divide a video into equal events."""
    event_s = probe(video).duration_us / 1e6 / EVENT_COUNT
    times = [[index * event_s, (index + 1) * event_s] for index in range(EVENT_COUNT)]
    path.write_text(json.dumps({video.stem: {"timestamps": times}}))
    return path


def time_analyze(video: Path, url: str, concurrency: int, scratch: Path) -> tuple[float, float]:
    """Return the seconds of drafting, and those of the whole command."""
    options = {
        "--project": scratch / f"{concurrency}.dvcproj",
        "--segments": write_segments(scratch / "segments.json", video),
        "--model": "openai:mock",
        "--server": url,
        "--concurrency": concurrency,
    }
    arguments = [str(word) for option in options.items() for word in option]
    command = [sys.executable, "-m", "dvcapp", "analyze", str(video), *arguments]
    environment = os.environ | {"DVCAPP_CACHE": str(scratch), "DVCAPP_DATA": str(scratch)}
    arrivals_s.clear()
    started_s = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        drafts_s = [time.perf_counter() for _ in process.stdout]
    if process.returncode != 0 or len(drafts_s) != EVENT_COUNT:
        sys.exit(f"The command gave {len(drafts_s)} drafts, and the status {process.returncode}.")
    return drafts_s[-1] - arrivals_s[0], time.perf_counter() - started_s


def main(video: Path | None) -> None:
    server = MockServer(("127.0.0.1", 0), SlowHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_address[1]}/v1"
    with tempfile.TemporaryDirectory() as scratch:
        video = video or write_tiny_video(Path(scratch, "tiny.mp4"))
        one, eight = (time_analyze(video, url, count, Path(scratch)) for count in (1, 8))
    for title, slow_s, fast_s in zip(("Drafting", "Whole command"), one, eight, strict=True):
        print(f"{title}: {slow_s:.1f} s with 1, {fast_s:.1f} s with 8, {slow_s / fast_s:.1f}×")
    if one[0] / eight[0] < MIN_SPEED_UP:
        sys.exit(f"Drafting is less than {MIN_SPEED_UP}× faster.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, nargs="?")
    main(parser.parse_args().video)
