"""Options that do not go together are refused with exit status 2, before anything is read."""

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("analyze v -p p --ray ray://head:10001", "give local, auto or HOST:PORT"),
        ("train -p p --recipe resnet", "choose a recipe"),
        ("train -o m.safetensors", "exactly one of --clips"),
        ("train -p p --clips c", "exactly one of --clips"),
        ("train -p p --validation v", "only be used with --labels"),
        ("train --labels l --annotator me", "only be used with --project"),
        ("train -p p --glove g", "use GloVe"),
        ("train -p p --recipe bmt --encoder e", "only bmt-proposer"),
        ("train -p p --recipe fast", "use --model fast"),
        ("train -p p --set epochs=2", "papers' recipes"),
        ("train -p p --set epochs", "as NAME=VALUE"),
        ("train -p p --recipe bmt --model fast", "cannot be used with --recipe"),
        ("train -p p --go-back --model fast", "takes only --project"),
        ("train -p p --recipe bmt", "name the checkpoint"),
        ("train --clips c", "name the checkpoint"),
        ("figure --video v --plot layers", "exactly one of RECIPE"),
        ("figure --plot layers --mute sound", "only be used with --video"),
        ("figure --plot layers -p p", "both --project and --output"),
        ("package -p p -o out", "at least one annotator"),
        ("backups -p p --now --restore 1", "cannot be combined"),
    ],
)
def test_wrong_usage_is_explained(dvcapp, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, _, err = dvcapp(*arguments.split())
    assert status == 2
    unwrapped = " ".join(err.replace("│", " ").split())  # Typer draws a box around the message.
    assert message in unwrapped
    assert not list(tmp_path.iterdir())
