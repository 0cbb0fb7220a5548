"""The default model's PAM blocks, without the model."""

import torch

from dvcapp.engine.smolvlm.adapter import PamBlock


def standardised(rows):
    block = PamBlock("audio", decoder_width=8, feature_width=16, width=4, num_heads=2, dropout=0)
    block.standardise_rows(rows)
    return block.row_key[0](rows).detach()


def test_standardising_removes_what_all_rows_share():
    torch.manual_seed(0)
    rows = 3 * torch.randn(16) + torch.randn(200, 16)
    deviation, mean = torch.std_mean(standardised(rows), dim=0, correction=0)
    torch.testing.assert_close(mean, torch.zeros(16), atol=1e-4, rtol=0)
    torch.testing.assert_close(deviation, torch.ones(16), atol=1e-4, rtol=0)


def test_rows_that_hardly_vary_are_not_blown_up():
    torch.manual_seed(0)
    rows = torch.randn(16) + 1e-4 * torch.randn(200, 16)
    for each in (rows, rows[:1]):
        assert standardised(each).abs().max() < 0.05
