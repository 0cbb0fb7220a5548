"""A seeded sample of what `search.py` does for minutes."""

import random

import pytest
from fuzzing.targets import TARGETS, attempt, spoilt

from dvcapp.formats.table import read_file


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
