"""packaging/install.py: which build of torch it picks, and which commands it runs."""

import importlib.util
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from dvcapp.system import nvidia
from dvcapp.system.nvidia import NvidiaGpu

ROOT = Path(__file__).parents[2]
RTX_4090 = NvidiaGpu("RTX 4090", driver=580, capability=8.9)
GTX_1080 = NvidiaGpu("GTX 1080", driver=580, capability=6.1)
K80 = NvidiaGpu("K80", driver=470, capability=3.7)


@pytest.fixture
def script(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))  # the script adds to it
    spec = importlib.util.spec_from_file_location("install", ROOT / "packaging" / "install.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def install(script, tmp_path, monkeypatch):
    """Set up a copy of the checkout beside a GTX 1080. Commands are returned, and not run."""
    (tmp_path / "packaging").mkdir()
    for name in ("pyproject.toml", script.CONSTRAINTS):
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / ".venv").mkdir()
    monkeypatch.setattr(script, "ROOT", tmp_path)
    monkeypatch.setattr(nvidia, "list_gpus", lambda: [GTX_1080])

    def run(*, dev=False, torch_build=None, failing=None):
        commands = {}

        def note(_python, _dash_m, module, *arguments):
            commands[module] = " ".join(map(str, arguments))
            return module != failing

        monkeypatch.setattr(script, "run", note)
        environment = script.VirtualEnvironment(tmp_path / ".venv")
        script.install(environment, dev=dev, torch_build=torch_build)
        return commands

    return run


@pytest.mark.parametrize(
    ("gpus", "on_windows", "on_linux"),
    [
        ([], None, None),
        ([RTX_4090], "cu130", None),
        ([NvidiaGpu("RTX 4090", driver=550, capability=8.9)], "cu126", "cu126"),
        ([NvidiaGpu("RTX 5090", driver=572, capability=12.0)], "cu130", None),
        ([GTX_1080], "cu126", "cu126"),
        ([NvidiaGpu("A GPU whose driver knows no capabilities", driver=470)], "cu126", "cu126"),
        ([K80], None, None),
        ([K80, RTX_4090], "cu130", None),
    ],
)
def test_the_build_suits_the_gpu(script, gpus, on_windows, on_linux):
    assert script.choose_torch_build("win32", gpus) == on_windows
    assert script.choose_torch_build("linux", gpus) == on_linux


def test_the_chosen_build_is_installed_in_the_tested_versions(script, install):
    versions = script.tested_versions()
    packages = f"torch=={versions['torch']}+cu126 torchvision=={versions['torchvision']}+cu126"
    assert install()["uv"].endswith(f"--torch-backend cu126 {packages}")


def test_it_installs_again_only_when_more_is_needed(install, tmp_path):
    assert install()["pip"].endswith("--editable .")
    assert install() == {}
    assert install(dev=True)["pip"].endswith("--editable .[dev]")
    assert install() == install(dev=True) == {}
    with (tmp_path / "pyproject.toml").open("ab") as file:
        file.write(b"# changed\n")
    assert "pip" in install()


def test_an_installed_torch_is_replaced_only_on_request(script, install, tmp_path):
    libraries = script.VirtualEnvironment(tmp_path / ".venv").libraries
    name = f"torch-{script.tested_versions()['torch']}+cpu.dist-info"
    (libraries / "python3.11" / "site-packages" / name).mkdir(parents=True)
    assert "uv" not in install()
    assert "--torch-backend cu130" in install(torch_build="cu130")["uv"]


def test_failures_are_explained_and_can_be_repeated(install, capsys):
    with pytest.raises(SystemExit, match="The cpu build of torch could not be installed"):
        install(torch_build="cpu", failing="uv")
    with pytest.raises(SystemExit, match="dvcapp could not be installed"):
        install(failing="pip")
    capsys.readouterr()
    assert "--editable" in install(failing="uv")["pip"]
    assert "run this with --torch cu126" in capsys.readouterr().err


def test_it_starts_without_any_library():
    command = [sys.executable, "-I", "-S", ROOT / "packaging" / "install.py", "--help"]
    assert "--torch" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_upper_bounds_admit_the_tested_versions_and_no_later_series(script):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    ranges = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    tested = script.tested_versions()
    for name in ("torch", "torchvision", "av"):
        assert tested[name] in ranges[name]
        major, minor, _ = map(int, tested[name].split("."))
        next_series = f"{major + 1}.0" if name == "av" else f"{major}.{minor + 1}"
        assert next_series not in ranges[name]
