"""A short, seeded run of the fuzzing that `search.py` does for minutes."""

import json
import random

import pytest
from fuzzing.targets import TARGETS, mutate, run_target

from dvcapp.core.errors import UserError
from dvcapp.formats.registry import read_file

MUTATIONS_PER_TARGET = 300
LABEL_STUDIO_EXPORT = TARGETS["label-studio"].seeds[0]


@pytest.mark.parametrize("name", TARGETS)
def test_mutated_files_are_read_or_explained(name, tmp_path):
    rng = random.Random(name)
    crashes = []
    for _ in range(MUTATIONS_PER_TARGET):
        data = rng.choice(TARGETS[name].seeds)
        for _ in range(rng.randint(1, 3)):
            data = mutate(data, rng)
        try:
            run_target(name, data, tmp_path)
        except Exception as error:
            crashes.append((error, data[:500]))
    assert crashes == []


def test_half_a_character_in_a_name_is_replaced(tmp_path):
    path = tmp_path / "tasks.json"
    path.write_bytes(LABEL_STUDIO_EXPORT.replace(b'{"id": 1}', rb'{"email": "a\ud800"}'))
    assert read_file(path).videos[0].captions[0].annotator == "a\ufffd"


@pytest.mark.parametrize("rate", [10**400, "inf", "nan", -1], ids=["huge", "inf", "nan", "-1"])
def test_an_impossible_frame_rate_counts_as_none(rate, tmp_path):
    [task] = json.loads(LABEL_STUDIO_EXPORT)
    task["data"]["fps"] = rate
    path = tmp_path / "tasks.json"
    path.write_text(json.dumps([task]))
    with pytest.raises(UserError, match="frame-rate"):
        read_file(path)
