"""Imitation machines, made of Linux namespaces, that can reach each other and nothing else.

They need `unshare`, `nsenter` and `ip`, and either root or unprivileged user namespaces.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import psutil

_INSIDE_VARIABLE = "DVCAPP_BENCHMARK_IS_ISOLATED"
_SWITCH = "switch"  # a bridge that joins the machines, and leads nowhere else
_UNSHARE = ["unshare", "--net", "--pid", "--uts", "--fork", "--kill-child", "--mount-proc"]


def restart_in_isolation() -> None:
    """Run this script again without a network, and so that its processes cannot outlive it."""
    if _INSIDE_VARIABLE not in os.environ:
        os.environ[_INSIDE_VARIABLE] = "1"
        os.execvp("unshare", [*_UNSHARE, "--map-root-user", sys.executable, *sys.argv])
    _ip(f"link add name {_SWITCH} up type bridge")


def _ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)


class Machine:
    """A host name, a network, a table of processes and a table of mounts of its own."""

    def __init__(self, name: str, address: str, environment: Mapping[str, str]) -> None:
        self.address = address
        self._environment = {**os.environ, **environment}
        self._holder = subprocess.Popen(
            [*_UNSHARE, "sh", "-c", "echo && exec sleep infinity"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._holder.stdout.readline()  # the namespaces exist now
        [first_process] = psutil.Process(self._holder.pid).children()
        self.pid = first_process.pid
        self.run("hostname", name)
        port = f"port{self.pid}"
        _ip(f"link add name {port} master {_SWITCH} up type veth peer name eth0 netns {self.pid}")
        self.run("ip", "address", "add", f"{address}/24", "dev", "eth0")
        self.run("ip", "link", "set", "eth0", "up")
        self.run("ip", "link", "set", "lo", "up")

    def start(self, *command: str | Path, **options: object) -> subprocess.Popen:
        """Start a program here. It is the only child of the process that is returned."""
        enter = ["nsenter", f"--target={self.pid}", "--net", "--pid", "--uts", "--mount", "--wd"]
        return subprocess.Popen([*enter, *command], env=self._environment, text=True, **options)

    def run(self, *command: str | Path) -> None:
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output, _ = process.communicate()
        if process.returncode != 0:
            raise RuntimeError(f"{command} failed:\n{output}")

    def power_off(self) -> None:
        """Kill all its processes at once. From then on, it answers no packet."""
        if self._holder.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
            self._holder.wait()
