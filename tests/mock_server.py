"""An OpenAI-compatible server on the loopback interface, whose replies a test decides."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS_PER_FRAME = 100
HANG_UP = object()  # as a reply, this closes the connection without a word


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def parts(self):
        return self.body["messages"][0]["content"]

    @property
    def times(self):
        """The time before each frame, in seconds."""
        texts = [part["text"] for part in self.parts[:-1] if part["type"] == "text"]
        return [float(re.fullmatch(r"<([\d.]+) seconds>", text)[1]) for text in texts]

    @property
    def instruction(self):
        return self.parts[-1]["text"]

    @property
    def token_limit(self):
        return self.body.get("max_tokens") or self.body["max_completion_tokens"]

    @property
    def is_count(self):
        """Whether it is sent only to learn the number of its tokens."""
        return self.token_limit < 100


@dataclass
class Reply:
    status: int = 200
    body: object = ""  # text is sent as it is, and anything else as JSON
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", prompt_tokens=None, logprobs=None, **message):
    message = {"role": "assistant", "content": content, **message}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason, "logprobs": logprobs}
    usage = prompt_tokens and {"prompt_tokens": prompt_tokens}
    return Reply(body={"object": "chat.completion", "choices": [choice], "usage": usage})


def failure(status, message, **headers):
    return Reply(status, {"error": {"message": message, "code": None}}, headers)


def describe(request):
    """Caption a request by the whole second of its first frame."""
    tokens = 20 + TOKENS_PER_FRAME * len(request.times)
    second = int(request.times[0]) if request.times else None
    return completion(f"Second {second}.", prompt_tokens=tokens)


class MockServer:
    """Answers each chat request with `respond(request)`. It can be stopped and started again."""

    def __init__(self, respond=describe):
        self.respond = respond
        self.requests = []
        self.most_at_once = 0
        self.port = 0
        self.closing = threading.Event()  # a reply that hangs should wait for this
        self._at_once = 0
        self._lock = threading.Lock()
        self._server = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.stop()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def captions_asked(self):
        return [each for each in self.requests if each.body and not each.is_count]

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.mock = self
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        server, self._server = self._server, None
        if server is not None:
            server.shutdown()
            server.server_close()

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            if request.path == "/v1/models":
                return Reply(body={"object": "list", "data": [{"id": "mock"}, {"id": "other"}]})
            if request.path != "/v1/chat/completions":
                return Reply(404, {"detail": "Not Found"})
            return self.respond(request)
        finally:
            with self._lock:
                self._at_once -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Stay quiet when a client breaks off a request."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.mock.answer(Request(self.path, headers, json.loads(sent or "{}")))
        if reply is HANG_UP:
            return
        is_text = isinstance(reply.body, str)
        body = (reply.body if is_text else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "text/html" if is_text else "application/json")
        self.send_header("Content-Length", str(len(body)))
        for name, value in reply.headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass
