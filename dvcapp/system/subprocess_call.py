"""Calling a function in a process of its own, which may crash or hang without harm."""

import importlib
import multiprocessing
import os
from multiprocessing.connection import Connection
from typing import Any

from dvcapp.core.errors import UserError, error_summary

_PATIENCE_S = 120


def call_in_subprocess(function: str) -> str:
    """Return what `module.name` does. Raises its `UserError`, or else `ChildProcessError`."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_call, args=(function, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        result = ours.recv() if ours.poll(_PATIENCE_S) else ChildProcessError("it hangs")
    except EOFError:
        result = ChildProcessError("it crashes")
    finally:
        process.kill()
        process.join()
        ours.close()
    if isinstance(result, Exception):
        raise result
    return str(result)


def _call(function: str, pipe: "Connection[Any, Any]") -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # drivers complain there about all they try
    module, _, name = function.rpartition(".")
    try:
        pipe.send(getattr(importlib.import_module(module), name)())
    except UserError as error:
        pipe.send(error)
    except Exception as error:
        pipe.send(ChildProcessError(error_summary(error)))
