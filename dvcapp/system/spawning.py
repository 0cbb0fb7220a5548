"""Start a child process without running the user's script again in it."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from types import ModuleType

from dvcapp.system.sys_path import SYS_PATH_LOCK


def start_process(process: BaseProcess, environment: Mapping[str, str] | None = None) -> None:
    """Start a process of the "spawn" context, whose target must be in an importable module.

    multiprocessing has each child import the parent's main module. A script that uses
    `dvcapp.api` would thus run twice, unless it had a `__main__` guard. So the main module is
    hidden while the child is told what to import. `environment` has variables to set in the child.
    """
    with SYS_PATH_LOCK, _variables_set(environment or {}):
        main_module = sys.modules["__main__"]
        sys.modules["__main__"] = ModuleType("__main__")
        try:
            process.start()
        finally:
            sys.modules["__main__"] = main_module


@contextmanager
def _variables_set(environment: Mapping[str, str]) -> Iterator[None]:
    """Set variables in this process for a moment, since a child can only inherit them."""
    previous = {name: os.environ[name] for name in environment if name in os.environ}
    os.environ.update(environment)
    try:
        yield
    finally:
        for name in environment:
            del os.environ[name]
        os.environ.update(previous)
