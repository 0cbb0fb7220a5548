"""Call a function in a child process, so that a crash or a hang cannot harm the caller."""

import importlib
import multiprocessing
import os
from multiprocessing.connection import Connection
from typing import Any

from dvcapp.core.errors import UserError, error_summary
from dvcapp.system.spawning import start_process

_TIMEOUT_S = 120
_STDERR_DESCRIPTOR = 2


def call_in_subprocess(function_path: str) -> str:
    """Call the function named "package.module.function" in a new process, and return its result.

    A `UserError` from the function is raised again here. Any other exception, a crash or a
    timeout raises `ChildProcessError`.
    """
    context = multiprocessing.get_context("spawn")
    parent_end, child_end = context.Pipe()
    process = context.Process(target=_run_in_child, args=(function_path, child_end), daemon=True)
    start_process(process)
    child_end.close()  # so that the pipe reports its end as soon as the child dies
    try:
        if not parent_end.poll(_TIMEOUT_S):
            raise ChildProcessError("it hangs")
        result = parent_end.recv()
    except (EOFError, BrokenPipeError):  # on Windows, `poll` raises the second
        raise ChildProcessError("it crashes") from None
    finally:
        process.kill()
        process.join()
        parent_end.close()
    if isinstance(result, Exception):
        raise result
    return str(result)


def _run_in_child(function_path: str, pipe: "Connection[Any, Any]") -> None:
    # Drivers print a complaint to stderr about everything that they try.
    os.dup2(os.open(os.devnull, os.O_WRONLY), _STDERR_DESCRIPTOR)
    module_name, _, function_name = function_path.rpartition(".")
    try:
        function = getattr(importlib.import_module(module_name), function_name)
        pipe.send(function())
    except UserError as error:
        pipe.send(error)
    except Exception as error:
        pipe.send(ChildProcessError(error_summary(error)))
