"""`analyze --workers` and `--ray`, with real processes that really die.

Every Ray process runs in a network namespace with no route out, and ends with that namespace.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import write_video

from dvcapp.store.project import Project

ISOLATE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
API_KEY = "sk-never-in-a-log"
PLUGIN = """
import os
import time

from dvcapp.api import CaptionerBackend


class Mortal:
    '''Its process dies in the video "once" the first time, and in "always" every time.

    It does not finish "early" before "late".
    '''

    def __init__(self, context):
        pass

    def caption(self, spans, context):
        names = "OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES"
        yield " ".join(os.environ.get(name) or "none" for name in names)
        marker = context.path.with_suffix(".died")
        if context.path.stem == "always" or (context.path.stem == "once" and not marker.exists()):
            marker.touch()
            os._exit(9)
        while context.path.stem == "early" and not context.path.with_name("late.seen").exists():
            time.sleep(0.1)
        context.path.with_suffix(".seen").touch()
        yield f"It has a key: {'DVCAPP_API_KEY' in os.environ}."


BACKEND = CaptionerBackend(title="Mortal", load=Mortal)
"""


@pytest.fixture(scope="module")
def namespaces():
    try:
        subprocess.run([*ISOLATE, "ip", "link", "set", "lo", "up"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("Ray runs only in a network namespace, and `unshare` and `ip` cannot make one")


class Machine:
    """A home folder with the plug-in installed, in which `dvcapp analyze` runs."""

    def __init__(self, home):
        self.home = home
        metadata = home / "mortal-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: mortal\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text("[dvcapp.captioners]\nmortal = mortal:BACKEND")
        (home / "mortal.py").write_text(PLUGIN)
        # Without this file, Ray's head asks the clouds' metadata services where it is running.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment = os.environ | {
            "HOME": str(home),
            "DVCAPP_CACHE": str(home / "cache"),
            "DVCAPP_API_KEY": API_KEY,
            "PYTHONPATH": os.pathsep.join([str(home), os.environ.get("PYTHONPATH", "")]),
        }
        self.environment.pop("CUDA_VISIBLE_DEVICES", None)

    def add_videos(self, *names):
        for number, name in enumerate(names):
            write_video(self.home / f"videos/{name}.mp4", [(50 * number, 0, 0)], 50)
        segments = {name: {"timestamps": [[0, 1], [1, 2]]} for name in names}
        (self.home / "segments.json").write_text(json.dumps(segments))

    def analyze(self, options):
        arguments = f"analyze videos -p p.dvcproj --segments segments.json --model mortal {options}"
        return [sys.executable, "-m", "dvcapp", *arguments.split()]

    def run(self, command):
        options = {"cwd": self.home, "env": self.environment, "timeout": 600}
        finished = subprocess.run(command, capture_output=True, text=True, **options)
        assert "Traceback" not in finished.stderr
        return finished.returncode, finished.stderr

    def run_isolated(self, *commands):
        """Run commands in turn in one namespace. Ray's logs go to the home folder's "ray"."""
        # Ray puts sockets in its folder, whose path must therefore be short.
        set_up = "ip link set lo up", "mount --bind . /mnt", "export RAY_TMPDIR=/mnt"
        script = " && ".join([*set_up, *map(shlex.join, commands)])
        return self.run([*ISOLATE, "sh", "-c", script])

    def captions(self):
        """Return, by video name, the captions of each of its runs."""
        with Project(self.home / "p.dvcproj") as project:
            return {
                each.video.name: [[draft.text for draft in run.drafts] for run in each.runs]
                for each in project.load_annotations()
            }


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_a_dead_worker_is_replaced_and_its_video_is_drafted_once(machine):
    machine.add_videos("a", "once", "z")
    machine.environment["OMP_NUM_THREADS"] = "1"
    status, err = machine.run(machine.analyze("--workers 2 --device cpu"))
    assert (status, "3 drafted, 0 already done, 0 failed" in err) == (0, True)
    assert (machine.home / "videos/once.died").exists()
    assert machine.captions() == {
        name: [["1 none", "It has a key: True."]] for name in ("a", "once", "z")
    }


def test_ray_repeats_the_job_of_a_dead_process_and_logs_no_key(namespaces, machine):
    machine.add_videos("a", "once")
    status, err = machine.run_isolated(machine.analyze("--ray local --device cpu"))
    assert (status, "2 drafted, 0 already done, 0 failed" in err) == (0, True), err
    assert (machine.home / "videos/once.died").exists()
    for [[_, second_caption]] in machine.captions().values():
        assert second_caption == "It has a key: True."

    logs = {path.name: path.read_bytes() for path in machine.home.rglob("*") if path.is_file()}
    assert b"Usage reporting is disabled" in logs["dashboard.log"]
    assert [name for name, content in logs.items() if API_KEY.encode() in content] == []


def test_without_ray_the_option_says_how_to_get_it(dvcapp, clip, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    status, _, err = dvcapp("analyze", clip, "-p", tmp_path / "p.dvcproj", "--ray", "local")
    assert (status, 'pip install ".[ray]"' in err) == (1, True)
    monkeypatch.setattr(sys, "frozen", True, raising=False)  # as in a bundle, which has no pip
    status, _, err = dvcapp("analyze", clip, "-p", tmp_path / "p.dvcproj", "--ray", "local")
    assert (status, "pip" in err, "from source" in err) == (1, False, True)


@pytest.mark.long
@pytest.mark.parametrize("options", ["--workers 2", "--ray local"])
def test_a_video_that_kills_every_process_fails_alone(namespaces, machine, options):
    machine.add_videos("always", "b")
    status, err = machine.run_isolated(machine.analyze(f"{options} --device cpu"))
    assert (status, "1 drafted, 0 already done, 1 failed" in err) == (1, True), err
    assert "the model process stopped unexpectedly (exit status 9)" in err
    assert {name: len(runs) for name, runs in machine.captions().items()} == {"always": 0, "b": 1}


@pytest.mark.long
def test_ray_gives_each_worker_one_of_the_gpus_that_a_node_declares(namespaces, machine):
    machine.add_videos("early", "late")  # the first waits for the second, so each needs a worker
    ray = str(Path(sys.executable).with_name("ray"))
    start = "start --head --node-ip-address=127.0.0.2 --include-dashboard=false"
    start += " --disable-usage-stats --num-gpus=2 --num-cpus=4"
    status, err = machine.run_isolated(
        [ray, "get-auth-token", "--generate"],
        [ray, *start.split()],
        machine.analyze("--ray 127.0.0.2:6379"),
    )
    assert status == 0, err
    assert {first for [[first, _]] in machine.captions().values()} == {"2 0", "2 1"}


@pytest.mark.long
def test_an_address_without_a_cluster_is_explained(namespaces, machine):
    machine.add_videos("a")
    status, err = machine.run_isolated(machine.analyze("--ray 127.0.0.2:6379"))
    assert (status, "The Ray cluster 127.0.0.2:6379: it cannot be used" in err) == (1, True), err


@pytest.mark.long
def test_two_nodes_draft_each_video_once_though_a_node_or_the_driver_is_killed(namespaces):
    script = Path(__file__).parents[2] / "benchmarks/cluster/nodes.py"
    subprocess.run([sys.executable, script, "--stand-in", "--clips", "12"], check=True)
