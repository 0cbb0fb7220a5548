"""Start a child process without running the user's script again in it."""

import sys
from multiprocessing.process import BaseProcess
from types import ModuleType

from dvcapp.system.sys_path import SYS_PATH_LOCK


def start_process(process: BaseProcess) -> None:
    """Start a process of the "spawn" context, whose target must be in an importable module.

    multiprocessing has each child import the parent's main module. A script that uses
    `dvcapp.api` would thus run twice, unless it had a `__main__` guard. So the main module is
    hidden while the child is told what to import.
    """
    with SYS_PATH_LOCK:
        main_module = sys.modules["__main__"]
        sys.modules["__main__"] = ModuleType("__main__")
        try:
            process.start()
        finally:
            sys.modules["__main__"] = main_module
