"""Training the papers' models on the toy dataset."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import toys
from toys import Notices

from dvcapp.core.errors import UserError
from dvcapp.core.features import StridedFeatures
from dvcapp.core.models.presets import configure_preset
from dvcapp.core.progress import CancelledError, NullReporter
from dvcapp.engine.checkpoint import load_checkpoint
from dvcapp.engine.papers.proposal_generator import ProposalGenerator
from dvcapp.engine.papers.proposer import predict_proposals, window_starts
from dvcapp.engine.papers.training import resume
from dvcapp.engine.papers.training.proposing import fit_anchors
from dvcapp.engine.papers.training.train import train


@pytest.fixture
def train_toy(toy_data, tmp_path):
    def run(recipe, name="model", reporter=None, data=toy_data, **overrides):
        output = tmp_path / f"{name}.safetensors"
        train(toys.job(data, output, recipe, **overrides), reporter or NullReporter())
        return load_checkpoint(output)

    return run


class CancellingReporter(NullReporter):
    def __init__(self, epoch, step):
        self.cancel_at = f"Epoch {epoch}", step

    def progress(self, stage, done=0, total=0):
        if (stage.partition(" of")[0], done) == self.cancel_at:
            raise CancelledError


@pytest.mark.parametrize("recipe", toys.RECIPES_WITH_PAM)
def test_every_recipe_learns_and_draws_its_curves(train_toy, recipe, tmp_path):
    checkpoint = train_toy(recipe, epochs=5, post_attention="km")
    first, *_, last = checkpoint.training["history"]
    assert last["validation_loss"] < 0.8 * first["validation_loss"]
    assert checkpoint.settings.post_attention == "km"
    assert checkpoint.settings.visual_width == 12
    assert checkpoint.training["features"]["i3d"] == ["published"]
    assert ("red" in checkpoint.vocabulary) == (recipe != "bmt-proposer")
    assert {path.suffix for path in tmp_path.iterdir()} == {".safetensors", ".png", ".csv"}


@pytest.mark.parametrize("recipe", toys.RECIPES_WITH_PAM)
@pytest.mark.usefixtures("blank_curves")
def test_resuming_gives_the_same_bits(train_toy, recipe, monkeypatch):
    overrides = {"average": 0.9, "post_attention": "qm", "epochs": 3}
    uninterrupted = train_toy(recipe, "whole", **overrides)
    with monkeypatch.context() as patch:
        patch.setattr(resume, "SAVE_EVERY_S", 0)
        with pytest.raises(CancelledError):
            train_toy(recipe, "parts", CancellingReporter(2, 2), **overrides)
    notices = Notices()
    resumed = train_toy(recipe, "parts", notices, **overrides)
    assert any(text.startswith("Resuming after step") for text in notices.texts)
    assert resumed.training == uninterrupted.training
    torch.testing.assert_close(resumed.tensors, uninterrupted.tensors, atol=0, rtol=0)


def test_transformer_xl_learns_and_xlrg_takes_other_steps(train_toy):
    xl, xlrg = (train_toy(f"transformer-{name}", name, epochs=3) for name in ("xl", "xlrg"))
    for checkpoint in (xl, xlrg):
        first, *_, last = checkpoint.training["history"]
        assert last["validation_loss"] < 0.8 * first["validation_loss"]
    assert xl.training["history"] != xlrg.training["history"]
    with pytest.raises(ValueError, match="no cross-attention, so post_attention must be none"):
        configure_preset("transformer-xl", {"post_attention": "km"})


@pytest.mark.usefixtures("blank_curves")
def test_another_runs_resume_file_is_kept(train_toy, tmp_path):
    with pytest.raises(CancelledError):
        train_toy("mart", reporter=CancellingReporter(2, 0))
    before = (tmp_path / "model.resume").read_bytes()
    with pytest.raises(UserError, match="other data or settings"):
        train_toy("mart", seed=1)
    assert (tmp_path / "model.resume").read_bytes() == before


@pytest.mark.parametrize(("recipe", "terms_per_token"), [("vtransformer", 1), ("mart", 35 / 15)])
@pytest.mark.usefixtures("blank_curves")
def test_a_summed_modulation_loss_counts_every_query(train_toy, recipe, terms_per_token):
    """A video has 15 targets. MART's queries are its 18 tokens and its 17 video slots."""

    def loss(**overrides):
        unchanging = {"epochs": 1, "batch": 100, "learning_rate": 0, "dropout": 0}
        training = train_toy(recipe, post_attention="qm", **unchanging, **overrides).training
        assert training["recipe"].get("modulation_reduction") == overrides.get(
            "modulation_reduction"
        )
        return training["history"][0]["loss"]

    caption_loss = loss(gamma=0)
    ratio = (loss(modulation_reduction="sum") - caption_loss) / (loss() - caption_loss)
    assert ratio == pytest.approx(terms_per_token, rel=1e-3)


@pytest.mark.usefixtures("blank_curves")
def test_seeds_differ(train_toy):
    first, second = (train_toy("mart", f"seed{n}", epochs=1, seed=n) for n in (0, 1))
    assert first.training["history"] != second.training["history"]


@pytest.mark.usefixtures("blank_curves")
def test_training_stops_early_and_keeps_the_best_epoch(train_toy):
    checkpoint = train_toy("bmt", epochs=200, patience=1, learning_rate=0.05)
    history, kept = checkpoint.training["history"], checkpoint.training["epoch"]
    assert len(history) == kept + 1 < 200
    assert history[kept - 1]["score"] == max(epoch["score"] for epoch in history)


@pytest.mark.parametrize("recipe", [*toys.RECIPES_WITH_PAM, "transformer-xlrg"])
@pytest.mark.usefixtures("blank_curves")
def test_bfloat16_stays_near_float32(train_toy, recipe):
    kind = "km" if recipe in toys.RECIPES_WITH_PAM else "none"
    losses = [
        train_toy(recipe, p, epochs=1, precision=p, post_attention=kind, dropout=0).training
        for p in ("fp32", "bf16")
    ]
    full, half = (training["history"][0]["loss"] for training in losses)
    assert half != full
    assert half == pytest.approx(full, rel=0.05)


@pytest.mark.skipif(sys.platform == "win32", reason="it names the loopback interface")
@pytest.mark.parametrize("recipe", ["mart", "bmt-proposer"])
def test_two_processes_match_one(train_toy, toy_data, tmp_path, recipe):
    """Batches of 13 split unevenly, and the last one leaves a process with nothing."""
    overrides = {"dropout": 0, "batch": 13, "post_attention": "km", "learning_rate": 0.001}
    one = train_toy(recipe, **overrides)
    output = tmp_path / "two.safetensors"
    launch = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    command = [sys.executable, *launch.split(), "-m", "dvcapp"]
    command += [*toys.arguments(toy_data, output, recipe, **overrides), "--device", "cpu"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | loopback)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("in 2 processes") == 1
    two = load_checkpoint(output)
    for alone, shared in zip(one.training["history"], two.training["history"], strict=True):
        assert shared.pop("alpha") == pytest.approx(alone.pop("alpha"), abs=1e-4)
        if recipe == "bmt-proposer":
            assert shared.pop("modulation_loss") is alone.pop("modulation_loss") is None
        assert shared == pytest.approx(alone, rel=1e-5)
    # Softmax ignores the keys' bias, so its gradient is rounding noise, which Adam magnifies.
    for name in (name for name in one.tensors if not name.endswith("key.bias")):
        torch.testing.assert_close(two.tensors[name], one.tensors[name], atol=1e-5, rtol=1e-4)


def test_a_proposer_keeps_its_captioners_encoder(toy_models):
    captioner, proposer = map(load_checkpoint, toy_models)
    encoder = {k: tensor for k, tensor in proposer.tensors.items() if k.startswith("encoder.")}
    assert encoder
    torch.testing.assert_close(encoder, {name: captioner.tensors[name] for name in encoder})


@pytest.mark.usefixtures("blank_curves")
def test_glove_is_frozen_in_bmt_and_other_words_are_zeros(train_toy, tmp_path):
    glove = tmp_path / "glove.txt"
    glove.write_text("zebra" + " 2" * 48 + "\nred" + " 0.5" * 48 + "\n")
    checkpoint = train_toy("bmt", epochs=1, glove=glove)
    table = dict(zip(checkpoint.vocabulary, checkpoint.tensors["words.weight"], strict=True))
    assert table["red"].tolist() == [0.5] * 48
    assert not table["blue"].any()
    with pytest.raises(UserError, match="line 2 has 48 numbers, and word_width is 8"):
        train_toy("mart", glove=glove)


def test_videos_with_bad_features_are_left_out_and_counted(train_toy, toy_data, tmp_path):
    data = shutil.copytree(toy_data, tmp_path / "data")
    (data / "v_1_rgb.npy").write_bytes(b"\x93NUMPY")
    (data / "v_2_flow.npy").unlink()
    np.save(data / "v_3_vggish.npy", np.ones((24, 5)))
    notices = Notices()
    training = train_toy("bmt", reporter=notices, data=data, epochs=1).training
    assert training["videos"] + training["validation_videos"] == 27
    assert notices.texts[0].startswith("Videos left out: 3.")


def test_a_video_in_both_splits_is_refused(dvcapp, toy_data, tmp_path):
    labels = json.loads((toy_data / "labels.json").read_text())
    (tmp_path / "val.json").write_text(json.dumps({"v_4": labels["v_4"]}))
    arguments = toys.arguments(toy_data, tmp_path / "m.safetensors", "bmt")
    status, _, err = dvcapp(*arguments, "--validation", tmp_path / "val.json")
    assert status == 1
    assert '"v_4" is a training video too' in err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"widht": 8}, "did you mean width"),
        ({"heads": 5}, "multiple of heads"),
        ({"dropout": "1.5"}, "under 1"),
        ({"epochs": "nan"}, "whole number from 1"),
        ({"margins": "0.1,0.2,0.3"}, "one for each of 2 layers"),
        ({"audio": "whisper"}, "reads no sound"),
        ({"post_attention": "yes"}, "one of none, aoa"),
    ],
)
def test_wrong_settings_are_explained(overrides, message):
    with pytest.raises(ValueError, match=message):
        configure_preset("mart", overrides)


def test_anchors_are_the_centres_of_the_lengths():
    lengths = [1.9, 2.0, 2.1, 9.0, 11.0, 59.0, 60.0, 61.0]
    assert fit_anchors(lengths, 3, seed=0) == pytest.approx((2, 10, 60))


def test_a_long_video_is_proposed_in_windows():
    assert window_starts(768, 768) == [0]
    assert window_starts(1200, 768) == [0, 384, 768]
    config, _ = configure_preset("bmt-proposer", toys.SETTINGS["bmt-proposer"] | {"audio": "none"})
    network = ProposalGenerator(replace(config, visual_width=12, visual_anchors=(4.0,))).eval()
    features = StridedFeatures(np.ones((50, 12), np.float32), 2_560_000, 128_000_000, "published")
    rows = predict_proposals(network, {"visual": features}, 128, 100, NullReporter())
    centres = rows[:, :2].mean(dim=1)
    assert rows[:, :2].min() >= 0
    assert rows[:, :2].max() <= 128
    assert set((centres // 16).int().tolist()) == set(range(8))
