"""The key stays out of everything that is stored or shown, and frames go only where they should."""

import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mock_server import MockServer, Reply, completion, describe, failure

from dvcapp.core.errors import ModelError
from dvcapp.core.models.server import ServerConfig, parse_server_url
from dvcapp.server.connection_test import check_connection

KEY = "sk-test-0123456789abcdef"


def stored_bytes(*folders):
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files)


def echo_the_key(request):
    echo = f"You sent {request.headers['authorization']}"
    return completion(echo) if request.times[0] < 6 else failure(400, echo)


def test_the_key_is_sent_and_then_found_nowhere(analyze, server, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("DVCAPP_API_KEY", f"{KEY}\n")
    monkeypatch.setenv("DVCAPP_CACHE", str(tmp_path / "cache"))
    caplog.set_level(logging.DEBUG)
    server.respond = echo_the_key
    status, out, err = analyze()
    assert (status, server.requests[0].headers["authorization"]) == (1, f"Bearer {KEY}")
    assert "You sent Bearer [key]" in out
    assert "HTTP 400: You sent Bearer [key]" in err
    assert KEY not in out + err + caplog.text
    stored = stored_bytes(tmp_path, os.environ["DVCAPP_DATA"])
    assert b"You sent Bearer [key]" in stored
    assert KEY.encode() not in stored
    assert f"127.0.0.1:{server.port}".encode() not in stored


@pytest.mark.long
def test_the_key_stays_out_of_the_model_process_log(server, clip, segments, tmp_path):
    server.respond = echo_the_key
    cache = tmp_path / "cache"
    environment = {"DVCAPP_API_KEY": f"{KEY}\n", "DVCAPP_CACHE": str(cache), "OPENAI_LOG": "debug"}
    arguments = clip, "-p", tmp_path / "p.dvcproj", "--segments", segments, "--server", server.url
    result = subprocess.run(
        [sys.executable, "-m", "dvcapp", "analyze", "--model", "openai:mock", *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert "HTTP 400: You sent Bearer [key]" in result.stderr
    assert (cache / "model.log").is_file()
    assert KEY.encode() not in stored_bytes(tmp_path)


def test_a_refused_key_is_not_quoted_even_in_part(analyze, server, monkeypatch):
    monkeypatch.setenv("DVCAPP_API_KEY", KEY)
    server.respond = lambda request: failure(401, f"Incorrect API key: {KEY[:10]}***{KEY[-4:]}")
    err = analyze()[2]
    assert "does not accept the key in DVCAPP_API_KEY" in err
    assert KEY[:10] not in err

    server.requests.clear()
    monkeypatch.setenv("DVCAPP_API_KEY", f"{KEY}\nmore")
    err = analyze()[2]
    assert "has a line break" in err
    assert (KEY not in err, server.requests) == (True, [])


def test_no_other_variable_supplies_a_key_a_host_or_a_proxy(analyze, server, listener, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: ambient\nAuthorization: ambient")
    for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, listener.url)
    assert analyze()[0] == 0
    assert "ambient" not in str(server.requests[0].headers)
    assert "authorization" not in server.requests[0].headers
    assert listener.calls == []


def test_a_model_needs_its_server_and_a_server_its_model(
    dvcapp, project, clip, server, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    command = "analyze", clip, "-p", project.path
    status, _, err = dvcapp(*command, "--model", "openai:mock")
    assert (status, "no server is chosen" in err) == (1, True)
    assert dvcapp(*command, "--server", server.url)[0] == 2
    assert "name is missing" in dvcapp(*command, "--model", "openai", "--server", server.url)[2]
    assert server.requests == []


def test_a_redirect_is_not_followed(analyze, server):
    with MockServer() as elsewhere:
        location = {"Location": f"{elsewhere.url}/chat/completions"}
        server.respond = lambda request: Reply(307, "", location)
        assert "redirects the request elsewhere" in analyze()[2]
        assert elsewhere.requests == []


def test_a_project_alone_never_leads_to_its_server(analyze, server, dvcapp, project):
    analyze()
    server.requests.clear()
    video = "-p", project.path, "--video", "clip"
    assert dvcapp("inspect", *video)[0] == 0
    assert "loaded only when you choose it" in dvcapp("inspect", *video, "--text", "A dog.")[2]
    assert server.requests == []


@pytest.mark.parametrize(
    "url",
    [
        "http://ann:hunter2@127.0.0.1/v1",
        "ann:hunter2@127.0.0.1/v1",
        "http://127.0.0.1/v1?key=hunter2",
        "http://127.0.0.1:hunter2/v1",
        "ftp://127.0.0.1/hunter2",
        "http://[hunter2/v1",
        "http:///hunter2",
    ],
)
def test_a_refused_url_is_not_quoted(url):
    with pytest.raises(ModelError) as refusal:
        parse_server_url(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("path", ["", "/", "/v1/ ", "/v1/chat/completions"])
def test_a_url_is_read_as_people_paste_it(path):
    assert parse_server_url(f" HTTP://127.0.0.1:8000{path}") == "http://127.0.0.1:8000/v1"


def test_the_connection_test_sends_a_red_square_and_judges_the_answer(server):
    config = ServerConfig(server.url)
    assert check_connection(config, "").models == ("mock", "other")
    server.respond = lambda request: completion("Red.")
    assert check_connection(config, "mock").works
    server.respond = describe
    assert 'calls a red picture "Second 0"' in check_connection(config, "mock").text
    server.respond = lambda request: failure(404, "No such model")
    assert check_connection(config, "typo").text.endswith("It lists mock, other.")
    server.stop()
    assert "Check that the server is running" in check_connection(config, "mock").text
