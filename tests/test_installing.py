"""The wheel, the desktop files, and the commands that look after a machine."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from dvcapp import api
from dvcapp.cli.maintenance import cache as cache_command
from dvcapp.system import paths

ROOT = Path(__file__).parents[1]


def output(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.mark.model
def test_the_wheel_drafts_a_clip_elsewhere_and_without_the_network(tmp_path, clip, listener):
    """It is installed by itself, and borrows only its libraries from this environment."""
    source, home = tmp_path / "source", tmp_path / "venv"
    for folder in ("dvcapp", "resources"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("*.pyc"))
    for file in ("pyproject.toml", "README.md", "LICENSE", "CREDITS.md"):
        shutil.copy(ROOT / file, source)
    wanted = {path.relative_to(source) for path in source.glob("*/**/*") if path.is_file()}
    pip = sys.executable, "-m", "pip", "--disable-pip-version-check"
    output(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source)
    shutil.rmtree(source)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name.replace("dvcapp/resources/", "resources/") for name in archive.namelist()}
    assert {path.as_posix() for path in wanted} <= packed
    venv.create(home, symlinks=os.name == "posix")
    programs = home / ("Scripts" if os.name == "nt" else "bin")
    output(*pip, "--python", home, "install", "--no-deps", "--no-index", wheel)
    [libraries] = home.rglob("site-packages")
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    environment = {k: v for k, v in os.environ.items() if "PROXY" not in k.upper()}
    environment |= dict.fromkeys(("HF_ENDPOINT", "http_proxy", "https_proxy"), listener.url)
    environment.pop("PYTHONPATH", None)
    there, program = {"cwd": tmp_path, "env": environment}, programs / "dvcapp"
    found = output(programs / "python", "-c", "import dvcapp; print(dvcapp.__file__)", **there)
    assert found.startswith(str(home))
    output(program, "models", "--fetch", "fast", cwd=tmp_path)
    output(program, "analyze", clip, "-p", "p.dvcproj", "--model", "fast", **there)
    drafts = api.traces(tmp_path / "p.dvcproj")
    assert drafts
    assert all(len(each["caption"].split()) >= 3 and each["layers"] for each in drafts)
    assert output(program, "--version", **there) == f"dvcapp {paths.version()}\n"
    assert listener.calls == []


@pytest.mark.skipif(sys.platform != "linux", reason="they are for Linux desktops")
def test_the_desktop_files_come_and_go(tmp_path):
    (program := tmp_path / "my $dir" / "dvcapp").parent.mkdir()
    program.touch(0o755)
    script, share = ROOT / "packaging" / "linux" / "desktop.sh", tmp_path / "share"
    environment = os.environ | {"XDG_DATA_HOME": str(share)}
    output("bash", script, program, env=environment)
    entry = (share / "applications" / "dvcapp.desktop").read_text()
    assert rf'Exec="{tmp_path}/my \\$dir/dvcapp" %F' in entry
    assert {path.suffix for path in share.rglob("dvcapp.*")} == {".desktop", ".svg", ".xml"}
    output("bash", script, "--remove", env=environment)
    assert list(share.rglob("dvcapp.*")) == []


def test_the_doctor_tries_everything_and_says_how_to_mend_it(dvcapp, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DVCAPP_DATA", str(tmp_path / "file" / "data"))
    monkeypatch.setenv("QT_QPA_PLATFORM", "no-such-platform")
    status, out, _ = dvcapp("doctor", "--pretrained", tmp_path)
    rows = (line.split(maxsplit=2) for line in out.splitlines())
    found = {topic: (state, text) for state, topic, text in rows}
    assert status == 1
    assert {found[topic][0] for topic in ("Video", "Device", "Java", "Cache")} <= {"ok", "note"}
    assert found["Window"] == ("FAILS", "it crashes. See docs/install.md for Qt's libraries.")
    assert (found["Data"][0], "DVCAPP_DATA" in found["Data"][1]) == ("FAILS", True)
    assert "from huggingface.co/HuggingFaceTB/SmolVLM2-256M" in found["fast"][1]


def test_an_unexpected_error_goes_to_the_log(cache, monkeypatch, capfd):
    from dvcapp.__main__ import main

    monkeypatch.setattr(cache_command, "cache_folder", lambda: [][7])
    with pytest.raises(SystemExit, match="1"):
        main(["cache"])
    error = capfd.readouterr().err
    assert "Traceback" not in error
    assert str(cache / "dvcapp.log") in error
    assert "[][7]" in (cache / "dvcapp.log").read_text()
