"""Install dvcapp into .venv/, with the tested library versions. It is quick when all is there.

This runs on Linux, Windows and macOS, and needs only Python. On Linux, setup.sh installs the
system libraries and then calls it.
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("dvcapp needs Python 3.11 or newer. Install it, and run this script with it.")

import argparse
import hashlib
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from dvcapp.system import nvidia  # noqa: E402 (it needs only the standard library)

CONSTRAINTS = "packaging/constraints.txt"
TORCH_PACKAGES = "torch", "torchvision"
BUILDS = "cpu", nvidia.CUDA_12_BUILD, nvidia.CUDA_13_BUILD


def choose_torch_build(platform: str, gpus: Sequence[nvidia.NvidiaGpu]) -> str | None:
    """Return the build of torch that the first usable GPU needs, or None if pip's default will do.

    That default is the CUDA 13 build on Linux, and has no CUDA on Windows.
    """
    for gpu in gpus:
        build = nvidia.suitable_build(gpu)
        if build is not None:
            is_default = platform == "linux" and build == nvidia.CUDA_13_BUILD
            return None if is_default else build
    return None


def tested_versions() -> dict[str, str]:
    lines = (ROOT / CONSTRAINTS).read_text(encoding="utf-8").splitlines()
    return dict(line.split("==") for line in lines if "==" in line)


def run(*command: str | Path) -> bool:
    """Run a command in the repository's root, and return whether it succeeded.

    Its output goes to standard error, because run.sh leaves standard output to dvcapp.
    """
    return subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode == 0


class VirtualEnvironment:
    """The folder .venv/, and the steps that fill it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.programs = folder / ("Scripts" if os.name == "nt" else "bin")
        self.libraries = folder / ("Lib" if os.name == "nt" else "lib")
        self.python = self.programs / ("python.exe" if os.name == "nt" else "python")
        self._stamp = folder / "installed"  # what the last finished installation was made from

    def is_up_to_date(self, *, dev: bool) -> bool:
        if not self._stamp.exists():
            return False
        stamp = self._stamp.read_text(encoding="utf-8")
        return stamp in (_stamp_text(dev=dev), _stamp_text(dev=True))

    def create(self) -> bool:
        has_pip = self.python.exists() and self._has_package("pip", "")
        return has_pip or run(sys.executable, "-m", "venv", self.folder)

    def has_tested_torch(self) -> bool:
        """Return whether torch is there already, in whichever build the user chose."""
        return self._has_package("torch", tested_versions()["torch"])

    def install_torch(self, build: str) -> bool:
        """Install one build of torch through uv, which knows where each build is published."""
        versions = tested_versions()
        packages = [f"{name}=={versions[name]}+{build}" for name in TORCH_PACKAGES]
        uv_install = self.python, "-m", "uv", "pip", "install", "--python", self.python
        return self._pip_install("uv") and run(*uv_install, "--torch-backend", build, *packages)

    def install_dvcapp(self, *, dev: bool) -> bool:
        if not self._pip_install("--editable", ".[dev]" if dev else "."):
            return False
        # This uses all cores, unlike pip. It may fail: some packages ship files for other Pythons.
        options = "-qq", "-j", "0", "-x", r"[/\\]tests?[/\\]"
        run(self.python, "-m", "compileall", *options, "dvcapp", self.libraries)
        self._stamp.write_text(_stamp_text(dev=dev), encoding="utf-8")
        return True

    def _has_package(self, name: str, version: str) -> bool:
        pattern = f"site-packages/{name}-{version}*.dist-info"
        # Except on Windows, there is a folder for Python's version in between.
        return any(self.libraries.glob(pattern)) or any(self.libraries.glob(f"*/{pattern}"))

    def _pip_install(self, *arguments: str) -> bool:
        options = "--quiet", "--no-compile", "--constraint", CONSTRAINTS
        return run(self.python, "-m", "pip", "install", *options, *arguments)


def _stamp_text(*, dev: bool) -> str:
    """Return a text that changes with the requirements, and when the checkout is moved."""
    requirements = [(ROOT / name).read_bytes() for name in ("pyproject.toml", CONSTRAINTS)]
    digest = hashlib.sha256(b"".join([os.fsencode(ROOT), *requirements])).hexdigest()
    return f"{digest} dev" if dev else digest


def install(environment: VirtualEnvironment, *, dev: bool, torch_build: str | None) -> None:
    """Install whatever is missing, or exit with a message."""
    if torch_build is None and environment.is_up_to_date(dev=dev):
        return
    _say("Installing dvcapp into .venv/. The first time takes a few minutes and up to 7 GB.")
    if not environment.create():
        sys.exit("The environment .venv/ could not be created. On Debian, install python3-venv.")

    if torch_build is not None:
        if not environment.install_torch(torch_build):
            sys.exit(f"The {torch_build} build of torch could not be installed. Leave out --torch.")
    elif not environment.has_tested_torch():
        _install_torch_for_gpu(environment)

    if not environment.install_dvcapp(dev=dev):
        sys.exit("dvcapp could not be installed. Mend what pip says above, and run this again.")
    _say(f"Installed. The program is {environment.programs / 'dvcapp'}.")


def _install_torch_for_gpu(environment: VirtualEnvironment) -> None:
    build = choose_torch_build(sys.platform, nvidia.list_gpus())
    if build is None:
        return
    _say(f"This machine's GPU needs the {build} build of torch.")
    if not environment.install_torch(build):
        _say(
            "Warning: That build could not be installed, so pip's default is used, and models will "
            f"run on the CPU. To try again, run this with --torch {build}."
        )


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true", help="also install what the tests need")
    parser.add_argument(
        "--torch", choices=BUILDS, help="the build of torch; by default, one that suits the GPU"
    )
    options = parser.parse_args()
    if options.torch is not None and sys.platform == "darwin":
        parser.error("macOS has only one build of torch, so leave out --torch")
    install(VirtualEnvironment(ROOT / ".venv"), dev=options.dev, torch_build=options.torch)


if __name__ == "__main__":
    main()
