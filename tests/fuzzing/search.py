"""Fuzz one parser, guided by coverage. This needs `pip install atheris`.

Inputs that raise anything but a `UserError`, or that take over five seconds, are saved in OUT.
TARGET is the name of a built-in format, or recipes, clips or glove.

Usage: python tests/fuzzing/search.py TARGET OUT [SECONDS]

SECONDS counts CPU time, so that a busy machine does not make the search shallower.
"""

import argparse
import hashlib
import os
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import atheris

sys.path.append(str(Path(__file__).parents[1]))  # the targets use the samples of other tests

with atheris.instrument_imports(include=["dvcapp"]):
    from targets import TARGETS, mutate, run_target

SLOW_SECONDS = 5
OWN_MUTATOR_SHARE = 0.6  # libFuzzer makes the other mutations


def mutate_input(data, max_size, seed):
    rng = random.Random(seed)
    if rng.random() < OWN_MUTATOR_SHARE:
        return mutate(data, rng)[:max_size]
    return atheris.Mutate(data, max_size)


def find_failure(target, data, scratch):
    """Return a description of how the input fails, or "" if it does not."""
    started = time.process_time()
    failure = ""
    try:
        run_target(target, data, scratch)
    except Exception as error:
        failure = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
    if time.process_time() - started > SLOW_SECONDS:
        failure += "too slow"
    return failure


def main(target, out, seconds):
    scratch = Path(tempfile.mkdtemp(dir="/dev/shm"))
    corpus = out / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[target].seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    counts = Counter()
    started, cpu_started = time.monotonic(), time.process_time()
    deadline = time.process_time() + seconds

    def test_one_input(data):
        counts["inputs"] += 1
        failure = find_failure(target, data, scratch)
        if failure:
            counts["failures"] += 1
            path = out / hashlib.sha256(failure.encode()).hexdigest()[:8]
            if not path.exists():  # one input is kept for each distinct traceback
                path.write_bytes(data)
                print(f"{path}:\n{failure}", flush=True)
        if time.process_time() > deadline:
            summary = f"{counts['inputs']:,} inputs, {counts['failures']} failures"
            cpu_seconds = time.process_time() - cpu_started
            spent = f"{time.monotonic() - started:.0f} s, of which {cpu_seconds:.0f} s on the CPU"
            print(f"{target}: {summary} in {spent}", flush=True)
            os._exit(1 if counts["failures"] else 0)

    options = ["-max_len=40000", "-len_control=0", "-timeout=300", f"-artifact_prefix={out}/"]
    atheris.Setup([sys.argv[0], str(corpus), *options], test_one_input, custom_mutator=mutate_input)
    atheris.Fuzz()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("out", type=Path)
    parser.add_argument("seconds", type=float, nargs="?", default=600)
    main(**vars(parser.parse_args()))
