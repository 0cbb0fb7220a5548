"""The splits of a folder of training clips."""

import json

import pytest

from dvcapp.core.errors import UserError
from dvcapp.formats.clips import read_clips


def write_clip_folder(path, *splits):
    clips = {f"c{n}": {"split": split, "captions": ["a dog"]} for n, split in enumerate(splits)}
    (path / "captions.json").write_text(json.dumps(clips))
    return path


def test_splits_are_read_however_they_are_spelt(tmp_path):
    folder = write_clip_folder(tmp_path, " Train", "validate", "VAL", "test")
    assert [clip.name for clip in read_clips(folder, "val")] == ["c1", "c2"]


def test_a_mistyped_split_is_not_dropped_in_silence(tmp_path):
    with pytest.raises(UserError, match='"c1" is in the unknown split "trian"'):
        read_clips(write_clip_folder(tmp_path, "train", "trian"), "train")
