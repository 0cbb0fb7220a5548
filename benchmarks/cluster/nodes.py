"""Draft clips on two Ray nodes, kill a node and then the driver, and compare with one process.

The nodes are Linux namespaces with no route out, so the models must be downloaded already. Each
has one worker with one thread, and a cache of its own. The second node has the clips under another
path. The single process uses two threads, and takes the clips in the opposite order.

Usage: python benchmarks/cluster/nodes.py FOLDER [--clips 40] [--model fast] [--quick]
       python benchmarks/cluster/nodes.py --stand-in    # tiny videos and a model that sleeps
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import namespaces
import psutil
import sleeper
from huggingface_hub.constants import HF_HUB_CACHE
from namespaces import Machine

from dvcapp.core.time import SECOND_US
from dvcapp.media.probe import probe
from dvcapp.store.project import Project

HEAD_ADDRESS = "192.0.2.1"  # from a range that is reserved for examples
SECOND_ADDRESS = "192.0.2.2"
SINGLE_ADDRESS = "192.0.2.3"
RAY_ADDRESS = f"{HEAD_ADDRESS}:6379"
RAY_PROGRAM = Path(sys.executable).with_name("ray")

Captions = dict[str, list[tuple[int, int, str]]]  # the times and texts of each video's drafts


class Experiment:
    """Runs one `dvcapp analyze` command in several ways, each time into a new project."""

    def __init__(self, scratch: Path, videos: Path, options: list[str]) -> None:
        self._scratch = scratch
        self._videos = videos
        self._options = options
        self._files = sorted(videos.iterdir())
        self._elsewhere = shutil.copytree(videos, scratch / "elsewhere")

    def one_process(self) -> Captions:
        project = self._scratch / "one.dvcproj"
        machine = self._machine("single", SINGLE_ADDRESS, OMP_NUM_THREADS="2")
        self._finish(self._analyze(machine, project, *reversed(self._files)))
        machine.power_off()
        return self._captions(project)

    def two_nodes(self) -> Captions:
        project = self._scratch / "two.dvcproj"
        with self._cluster() as (head, _):
            self._finish(self._analyze_on_cluster(head, project))
        self._report_shares()
        return self._captions(project)

    def killed_node(self) -> Captions:
        project = self._scratch / "node.dvcproj"
        with self._cluster() as (head, second):
            driver = self._analyze_on_cluster(head, project)
            self._wait_until_midway(driver)
            second.power_off()
            self._finish(driver)
        self._report_shares()
        return self._captions(project)

    def killed_driver(self) -> Captions:
        project = self._scratch / "driver.dvcproj"
        with self._cluster() as (head, _):
            driver = self._analyze_on_cluster(head, project)
            self._wait_until_midway(driver)
            [python] = psutil.Process(driver.pid).children()
            python.kill()
            driver.wait()
            self._finish(self._analyze_on_cluster(head, project))
        self._report_shares()
        return self._captions(project)

    def _machine(self, name: str, address: str, **variables: str) -> Machine:
        home = self._scratch / name
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        # Without this file, Ray's head asks the clouds' metadata services where it is running.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        folders = dict.fromkeys(["HOME", "DVCAPP_CACHE", "DVCAPP_DATA", "RAY_TMPDIR"], str(home))
        offline = {"HF_HUB_CACHE": HF_HUB_CACHE, "HF_HUB_OFFLINE": "1"}
        return Machine(name, address, folders | offline | variables)

    @contextmanager
    def _cluster(self) -> Iterator[tuple[Machine, Machine]]:
        head = self._machine("head", HEAD_ADDRESS)
        second = self._machine("second", SECOND_ADDRESS, DVCAPP_VIDEOS=str(self._elsewhere))
        second.run("mount", "-t", "tmpfs", "tmpfs", self._videos)  # which hides them from it
        head.run(RAY_PROGRAM, "get-auth-token", "--generate")
        shutil.copytree(self._scratch / "head/.ray", self._scratch / "second/.ray")
        for machine, options in (
            (head, "--head --include-dashboard=false"),
            (second, f"--address={RAY_ADDRESS}"),
        ):
            options += f" --node-ip-address={machine.address} --disable-usage-stats"
            options += " --num-cpus=1 --object-store-memory=200000000"
            machine.run(RAY_PROGRAM, "start", *options.split())
        yield head, second
        second.power_off()
        head.power_off()

    def _analyze(self, machine: Machine, project: Path, *arguments: str | Path) -> subprocess.Popen:
        command = [sys.executable, "-m", "dvcapp", "analyze", *arguments, "-p", project]
        with (self._scratch / "messages.txt").open("w") as messages:
            return machine.start(*command, *self._options, stdout=subprocess.PIPE, stderr=messages)

    def _analyze_on_cluster(self, head: Machine, project: Path) -> subprocess.Popen:
        return self._analyze(head, project, self._videos, "--ray", RAY_ADDRESS)

    def _wait_until_midway(self, driver: subprocess.Popen) -> None:
        names = set()
        for line in driver.stdout:
            names.add(line.partition("\t")[0])
            if len(names) >= len(self._files) // 2:
                print(f"  Killed after {len(names)} videos.", flush=True)
                return
        sys.exit((self._scratch / "messages.txt").read_text())

    def _finish(self, driver: subprocess.Popen) -> None:
        driver.communicate()
        messages = (self._scratch / "messages.txt").read_text()
        if driver.returncode != 0:
            sys.exit(messages)
        print(f"  {messages.splitlines()[-1]}", flush=True)

    def _report_shares(self) -> None:
        """Say how many videos each node has worked on, as far as its cache of features shows."""
        for name in ("head", "second"):
            count = len(list((self._scratch / name).glob("features/*")))
            if count:
                print(f"  The {name} node has the features of {count} videos.")

    def _captions(self, project_path: Path) -> Captions:
        """Return a project's drafts, after checking that each video has exactly one whole run."""
        captions = {}
        with Project(project_path) as project:
            assert project.database.check_integrity() == []
            for annotations in project.load_annotations():
                [run] = annotations.runs
                assert run.finished and run.drafts
                captions[annotations.video.name] = [
                    (draft.span.start_us, draft.span.end_us, draft.text) for draft in run.drafts
                ]
        assert len(captions) == len(self._files)
        return captions


def copy_shortest_clips(source: Path, count: int, folder: Path) -> None:
    def duration(path: Path) -> int:
        with av.open(str(path)) as container:
            return container.duration

    folder.mkdir()
    for path in sorted(sorted(source.glob("*.mp4")), key=duration)[:count]:
        shutil.copy(path, folder)


def write_one_segment_each(videos: Path) -> Path:
    segments = {
        path.stem: {"timestamps": [[0, probe(path).duration_us / SECOND_US]]}
        for path in videos.iterdir()
    }
    segments_file = videos.with_name("segments.json")
    segments_file.write_text(json.dumps(segments))
    return segments_file


def timed(label: str, run: Callable[[], Captions]) -> Captions:
    print(label, flush=True)
    started_s = time.perf_counter()
    captions = run()
    draft_count = sum(map(len, captions.values()))
    elapsed_s = time.perf_counter() - started_s
    print(f"  {len(captions)} runs, one a video, with {draft_count} drafts ({elapsed_s:.0f} s).")
    return captions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("folder", type=Path, nargs="?", help="its shortest MP4 files are drafted")
    source.add_argument("--stand-in", action="store_true")
    parser.add_argument("--clips", type=int, default=40)
    parser.add_argument("--model", default="fast")
    parser.add_argument(
        "--quick", action="store_true", help="caption each clip as one event, from one frame"
    )
    arguments = parser.parse_args()
    namespaces.restart_in_isolation()
    os.environ.pop("OMP_NUM_THREADS", None)

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        videos = scratch / "videos"
        if arguments.stand_in:
            sleeper.install(scratch / "site")
            segments_file = sleeper.write_videos(videos, arguments.clips)
            options = ["--model", "sleeper:1", "--segments", str(segments_file)]
        else:
            copy_shortest_clips(arguments.folder, arguments.clips, videos)
            options = ["--model", arguments.model]
            if arguments.quick:
                options += ["--segments", str(write_one_segment_each(videos)), "--frames", "1"]

        experiment = Experiment(scratch, videos, [*options, "--device", "cpu"])
        expected = timed("One process", experiment.one_process)
        all_agree = True
        for label, run in (
            ("Two nodes", experiment.two_nodes),
            ("Two nodes, one of which is killed", experiment.killed_node),
            ("Two nodes, with the driver killed and started again", experiment.killed_driver),
        ):
            captions = timed(label, run)
            different = [name for name in expected if captions[name] != expected[name]]
            print(f"  {len(expected) - len(different)} have the same times and captions.")
            for name in different:
                print(f"    {name}: {expected[name]} became {captions[name]}")
            all_agree = all_agree and not different
    sys.exit(0 if all_agree else 1)


if __name__ == "__main__":
    main()
