"""The stride of App+Mot features, which two rules work out from a CSV file."""

import numpy as np
import pytest
import torch
from toys import Notices

from dvcapp.core.dataset import VideoSource
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.engine.extractors.provider import FeatureProvider

# At 25 frames a second, ActivityNet's rule takes every 12th frame and YouCook2's every 13th.
STRIDES_US = {"activitynet": 480_000, "youcook2": 520_000}
LENGTHS = "a,10.0,250\nb,10.0,250\n"


@pytest.fixture
def folder(tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}_resnet.npy", np.zeros((20, 2)))
        np.save(tmp_path / f"{name}_bn.npy", np.ones((20, 1)))
    return tmp_path


def load_strides(*search_paths):
    """Return the strides of the videos a and b, and the notices that loading them gave."""
    provider = FeatureProvider(RuntimeConfig(features=search_paths), torch.device("cpu"))
    reporter = Notices()
    videos = [VideoSource(name, None, 10_000_000) for name in "ab"]
    strides_us = [provider.load("app-mot", video, reporter).stride_us for video in videos]
    return strides_us, reporter.texts


@pytest.mark.parametrize("rule", STRIDES_US)
@pytest.mark.parametrize("file_name", ["anet.csv", "yc2.csv", "lengths.csv"])
def test_a_stated_rule_holds_whatever_the_file_is_called(folder, file_name, rule):
    (folder / file_name).write_text(f"stride_rule,{rule}\n{LENGTHS}")
    assert load_strides(folder) == ([STRIDES_US[rule]] * 2, [])


@pytest.mark.parametrize(
    "text",
    [
        LENGTHS + "stride_rule,youcook2",
        "\ufeff Stride_Rule , YouCook2 ,\r\n" + LENGTHS,
        "stride_rule;youcook2\n" + LENGTHS.replace(",", ";"),
        "stride_rule,youcook2\n" + LENGTHS.replace(",", "\t"),
        '"stride_rule","youcook2"\n' + LENGTHS,
    ],
)
def test_the_rule_can_be_on_any_line_and_with_any_delimiter(folder, text):
    (folder / "lengths.csv").write_text(text, encoding="utf-8", newline="")
    assert load_strides(folder) == ([STRIDES_US["youcook2"]] * 2, [])


@pytest.mark.parametrize(
    ("file_name", "rule"),
    [
        ("anet_duration_frame.csv", "activitynet"),
        ("lengths.csv", "activitynet"),
        ("yc2_duration_frame.csv", "youcook2"),
        ("YouCookII.csv", "youcook2"),
    ],
)
def test_a_rule_that_is_guessed_from_the_name_is_reported_once(folder, file_name, rule):
    (folder / file_name).write_text(LENGTHS)
    (folder / "unused.csv").write_text("c,10.0,250\n")
    strides_us, [notice] = load_strides(folder)
    assert strides_us == [STRIDES_US[rule]] * 2
    assert file_name in notice
    assert f"assumed the {rule} rule" in notice
    assert "stride_rule," in notice


def test_each_file_has_its_own_rule(folder):
    (folder / "first.csv").write_text("stride_rule,youcook2\na,10.0,250\n")
    (folder / "second.csv").write_text("stride_rule,activitynet\nb,10.0,250\n")
    assert load_strides(folder) == ([STRIDES_US["youcook2"], STRIDES_US["activitynet"]], [])


@pytest.mark.parametrize("copy_name", ["lengths.csv", "copy.csv"])
def test_a_copy_with_a_rule_overrides_a_file_without_one(folder, tmp_path_factory, copy_name):
    """This is how the rule is stated for a dataset that cannot be written to."""
    (folder / "lengths.csv").write_text(LENGTHS)
    copy = tmp_path_factory.mktemp("own") / copy_name
    copy.write_text(f"stride_rule,youcook2\n{LENGTHS}")
    expected = ([STRIDES_US["youcook2"]] * 2, [])
    assert load_strides(folder, copy) == expected
    assert load_strides(copy, folder) == expected


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("stride_rule,youcook\n", 'its stride_rule "youcook" is not known'),
        ("stride_rule\n", 'its stride_rule "" is not known'),
        ("stride_rule,youcook2\nstride_rule,activitynet\n", "more than one stride_rule"),
    ],
)
def test_an_unclear_rule_is_refused(folder, lines, message):
    (folder / "lengths.csv").write_text(lines + LENGTHS)
    with pytest.raises(UserError, match=message) as raised:
        load_strides(folder)
    assert "lengths.csv" in str(raised.value)
