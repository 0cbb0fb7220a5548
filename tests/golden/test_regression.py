"""The papers' networks against their own recorded outputs. These tests need no outside files."""

import pytest
import regression
import torch
from comparing import find_golden_folder
from safetensors.torch import load_file

CASES = regression.all_cases()


@pytest.mark.parametrize("case", CASES)
def test_the_recorded_values_are_reproduced(case):
    recorded = {
        key.removeprefix(f"{case}/"): tensor
        for key, tensor in load_file(regression.RECORDED).items()
        if key.startswith(f"{case}/")
    }
    with torch.enable_grad():  # some cases train
        values = CASES[case]()
    # Adam magnifies the differences in rounding between processors.
    tolerance = 1e-3 if case.endswith("training") else 1e-4
    torch.testing.assert_close(values, recorded, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(
    ("required", "outcome"), [("", pytest.skip.Exception), ("1", pytest.fail.Exception)]
)
def test_missing_golden_files_skip_unless_they_are_required(
    tmp_path, monkeypatch, required, outcome
):
    monkeypatch.setenv("DVCAPP_DATASETS", str(tmp_path / "data"))
    monkeypatch.setenv("DVCAPP_REQUIRE_DATA", required)
    # Catch both, or an unwanted skip would only skip this test.
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="golden") as raised:
        find_golden_folder()
    assert raised.type is outcome
