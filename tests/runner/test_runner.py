"""Starting, cancelling and killing a real model process."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from helpers import needs_posix

from dvcapp.captioners.registry import checkpoint_ref
from dvcapp.core.jobs import AnalyzeJob, Cancelled, Failed, RuntimeConfig
from dvcapp.runner.local import LocalRunner
from dvcapp.system.paths import checkpoint_path
from dvcapp.system.sys_path import SYS_PATH_LOCK


@pytest.fixture
def job(tmp_path):
    return AnalyzeJob(
        tmp_path / "missing.mp4", checkpoint_ref(checkpoint_path("fast")), RuntimeConfig()
    )


def wait_for_reply(runner):
    while (reply := runner.poll(0.1)) is None:
        pass
    return reply


@needs_posix
def test_a_dead_process_is_explained_and_the_next_job_gets_a_new_one(job):
    with LocalRunner() as runner:
        runner.submit(job)
        os.kill(runner.pid, signal.SIGKILL)
        assert "the model process stopped unexpectedly (signal 9)" in str(
            wait_for_reply(runner).error
        )
        [reply] = runner.replies(job)
    assert isinstance(reply, Failed)
    assert "no such file" in reply.error.cause


@needs_posix
def test_a_process_that_ignores_cancel_is_killed(job, monkeypatch):
    monkeypatch.setattr("dvcapp.runner.local.CANCEL_GRACE_S", 0.2)
    with LocalRunner() as runner:
        runner.submit(job)
        pid = runner.pid
        os.kill(pid, signal.SIGSTOP)
        runner.cancel()
        assert wait_for_reply(runner) == Cancelled()
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_the_process_does_not_outlive_its_parent():
    script = """
import os, pathlib
from dvcapp.core.jobs import AnalyzeJob, RuntimeConfig
from dvcapp.core.models.model_info import ModelRef
from dvcapp.runner.local import LocalRunner

runner = LocalRunner()
runner.submit(AnalyzeJob(pathlib.Path("missing.mp4"), ModelRef("papers"), RuntimeConfig()))
print(runner.pid, flush=True)
os._exit(0)
"""
    # multiprocessing's helper holds standard error open until the model process has gone too.
    parent = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert int(parent.stdout) > 0


def test_the_process_starts_while_another_thread_imports_opencv(job, tmp_path):
    (tmp_path / "typing.py").write_text("raise ImportError('this is not the standard library')")
    is_importing = threading.Event()

    def import_like_opencv():
        with SYS_PATH_LOCK:
            sys.path.insert(0, str(tmp_path))
            is_importing.set()
            time.sleep(0.3)
            sys.path.remove(str(tmp_path))

    threading.Thread(target=import_like_opencv).start()
    is_importing.wait()
    with LocalRunner() as runner:
        [reply] = runner.replies(job)
    assert "no such file" in reply.error.cause
