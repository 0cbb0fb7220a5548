"""Caption pictures with llama.cpp's server, for baselines.py."""

import base64
import json
import socket
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_SLOTS = 8  # the server takes this many clips at a time, and decodes their captions in one batch
_LOOPBACK = "127.0.0.1"
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # never through a proxy


def caption_with_llama_cpp(
    clips: list[list[Path]], question: str, max_tokens: int, *, folder: Path, threads: int
) -> list[dict]:
    """Start `llama-server` on write_gguf.py's files, and caption each clip's images with it."""
    with socket.create_server((_LOOPBACK, 0)) as placeholder:
        port = placeholder.getsockname()[1]
    address = f"http://{_LOOPBACK}:{port}"

    def caption(images: list[Path]) -> dict:
        content = [*map(_image_part, images), {"type": "text", "text": question}]
        body = {
            "messages": [{"role": "user", "content": content}],
            "temperature": 0,
            "max_tokens": max_tokens,
        }
        request = urllib.request.Request(
            f"{address}/v1/chat/completions",
            data=json.dumps(body).encode(),
            headers={"Content-Type": "application/json"},
        )
        with _OPENER.open(request) as response:
            reply = json.load(response)
        return {
            "text": reply["choices"][0]["message"]["content"].strip(),
            "tokens": reply["usage"]["prompt_tokens"],
        }

    command = ["llama-server", "--offline", "--no-warmup", "--cache-ram", "0"]
    command += ["--model", folder / "model.gguf", "--mmproj", folder / "mmproj.gguf"]
    command += ["--host", _LOOPBACK, "--port", port, "--threads", threads]
    command += ["--parallel", _SLOTS, "--ctx-size", 256 * _SLOTS]
    log_path = folder / "server.log"
    with log_path.open("wb") as log:
        server = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
    try:
        while not _is_ready(address):
            if server.poll() is not None:
                raise RuntimeError(f"llama-server has stopped; see {log_path}")
            time.sleep(0.05)
        with ThreadPoolExecutor(_SLOTS) as pool:
            return list(pool.map(caption, clips))
    finally:
        server.kill()
        server.wait()


def _image_part(path: Path) -> dict:
    encoded = base64.b64encode(path.read_bytes()).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/bmp;base64,{encoded}"}}


def _is_ready(address: str) -> bool:
    try:
        _OPENER.open(f"{address}/health").close()
    except OSError:
        return False
    return True
