"""A seeded sample of what `search.py` does for minutes."""

import json
import random

import pytest
from fuzzing.targets import TARGETS, attempt, spoilt

from dvcapp.core.errors import UserError
from dvcapp.formats.registry import read_file


@pytest.mark.parametrize("target", TARGETS)
def test_spoilt_files_are_read_or_explained(target, tmp_path):
    dice, faults = random.Random(target), []
    for _ in range(300):
        data = dice.choice(TARGETS[target][1])
        for _ in range(dice.randint(1, 3)):
            data = spoilt(data, dice)
        try:
            attempt(target, data, tmp_path)
        except Exception as error:
            faults.append((error, data[:500]))
    assert faults == []


def test_half_a_character_in_a_name_is_replaced(tmp_path):
    seed = TARGETS["label-studio"][1][0].replace(b'{"id": 1}', rb'{"email": "a\ud800"}')
    (file := tmp_path / "tasks.json").write_bytes(seed)
    assert read_file(file).videos[0].captions[0].annotator == "a\ufffd"


@pytest.mark.parametrize("rate", [10**400, "inf", "nan", -1])
def test_an_impossible_frame_rate_counts_as_none(rate, tmp_path):
    [task] = json.loads(TARGETS["label-studio"][1][0])
    task["data"]["fps"] = rate
    (file := tmp_path / "tasks.json").write_text(json.dumps([task]))
    with pytest.raises(UserError, match="frame-rate"):
        read_file(file)
