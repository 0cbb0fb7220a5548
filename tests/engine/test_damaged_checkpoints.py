"""A checkpoint that is damaged inside is refused, with or without a checksum."""

import random
import shutil
from pathlib import Path

import pytest
import torch

from dvcapp.core.errors import ModelError, UserError
from dvcapp.engine.checkpoint import load_checkpoint, save_checkpoint
from dvcapp.engine.papers.training.resume import ResumeFile, TrainerState

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def middle_of_the_weights(path):
    header_bytes = int.from_bytes(path.read_bytes()[:8], "little")
    return (header_bytes + path.stat().st_size) // 2


@pytest.fixture(params=["bmt", "adapted"])
def old(request, tmp_path):
    return Path(shutil.copy(FORMAT_1 / f"{request.param}.safetensors", tmp_path))


def test_any_change_to_a_new_checkpoint_is_found(old):
    checkpoint = load_checkpoint(old)
    save_checkpoint(checkpoint, old)
    assert load_checkpoint(old).settings == checkpoint.settings
    intact = old.read_bytes()
    format_number = intact.index(rb"\"format\": 1") + len(rb"\"format\": ")
    for offset in (middle_of_the_weights(old), len(intact) - 4, format_number):
        old.write_bytes(intact)
        overwrite(old, offset, bytes([intact[offset] ^ 1]))
        with pytest.raises(ModelError, match=r"damaged.*checksum"):
            load_checkpoint(old)


@pytest.mark.parametrize("garbage", [random.Random(0).randbytes(512), b"\xff" * 16])
def test_garbage_in_a_checkpoint_of_the_first_release_is_found(old, garbage):
    overwrite(old, middle_of_the_weights(old), garbage)
    with pytest.raises(ModelError, match=r"damaged.*cannot be weights"):
        load_checkpoint(old)


def test_a_damaged_checkpoint_drafts_nothing(dvcapp, project, tmp_path):
    path = Path(shutil.copy(FORMAT_1 / "bmt.safetensors", tmp_path))
    overwrite(path, middle_of_the_weights(path), random.Random(0).randbytes(512))
    options = "--model", path, "--features", FORMAT_1 / "features.h5"
    options += "--segments", FORMAT_1 / "segments.json"
    status, out, err = dvcapp("analyze", FORMAT_1 / "boxes.mp4", "-p", project.path, *options)
    assert (status, out) == (1, "")
    assert f"{path}: it is not a checkpoint, or it is damaged" in err


def test_training_does_not_resume_from_a_damaged_state(tmp_path):
    resume = ResumeFile(tmp_path / "m.safetensors", "identity")
    resume.save({"weight": torch.ones(64), "step": torch.tensor(3)}, TrainerState(done=3))
    restored = {"weight": torch.zeros(64)}
    assert (resume.restore(restored).done, restored["weight"].sum()) == (3, 64)
    overwrite(resume.path, resume.path.stat().st_size - 100, bytes(8))
    with pytest.raises(UserError, match="damaged"):
        resume.restore(restored)
