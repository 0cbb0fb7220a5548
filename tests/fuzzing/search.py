"""Fuzz one parser, guided by coverage. It needs `pip install atheris`.

Inputs that raise anything but a `UserError`, or take over five seconds, are left in OUT.

Usage: python tests/fuzzing/search.py TARGET OUT [PROCESSOR_SECONDS]
"""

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

with atheris.instrument_imports(include=["dvcapp"]):
    from targets import TARGETS, attempt, spoilt

target, out, seconds = sys.argv[1], Path(sys.argv[2]), float([*sys.argv, 600][3])
folder, tally = Path(tempfile.mkdtemp(dir="/dev/shm")), Counter()
(corpus := out / target).mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(TARGETS[target][1]):
    (corpus / f"seed-{number}").write_bytes(seed)


def mutate(data, most, seed):
    dice = random.Random(seed)
    return spoilt(data, dice)[:most] if dice.random() < 0.6 else atheris.Mutate(data, most)


def try_one(data):
    began, fault = time.process_time(), ""
    try:
        attempt(target, data, folder)
    except Exception as error:
        fault = "".join([*traceback.format_tb(error.__traceback__), type(error).__name__])
    fault += "too slow" * (time.process_time() - began > 5)
    if fault and not (path := out / hashlib.sha256(fault.encode()).hexdigest()[:8]).exists():
        path.write_bytes(data)
        print(f"{path}:\n{fault}", flush=True)
    tally.update(inputs=1, faults=bool(fault))
    if began - start > seconds:
        print(f"{target}: {tally['inputs']:,} inputs, {tally['faults']} faults", flush=True)
        os._exit(bool(tally["faults"]))


start = time.process_time()
options = "-max_len=40000", "-len_control=0", "-timeout=300", f"-artifact_prefix={out}/"
atheris.Setup([sys.argv[0], str(corpus), *options], try_one, custom_mutator=mutate)
atheris.Fuzz()
