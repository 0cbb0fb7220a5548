import pytest
import torch

from dvcapp.engine.nn.pam import modulate, modulation_loss

X, Y = torch.tensor([[[1.0, 0.0]]]), torch.tensor([[[3.0, 4.0]]])
KEYS = torch.eye(2)[None]
BY_HAND = [("dm", -0.6), ("qm", 0.15484), ("km", 0.43714)]


def test_alpha_and_z_by_hand():
    pam = modulate(X, Y)
    assert pam.alpha.item() == pytest.approx(0.6)
    assert pam.z.flatten().tolist() == pytest.approx([2.2, 2.4])


def test_negative_alpha_extrapolates():
    assert modulate(X, -Y).z.flatten().tolist() == pytest.approx([3.4, 2.4])


@pytest.mark.parametrize(("variant", "loss"), BY_HAND)
def test_losses_by_hand_with_padding_left_out_and_layers_summed(variant, loss):
    assert modulation_loss(variant, [modulate(X, Y, KEYS)], 0.55) == pytest.approx(loss, abs=1e-5)
    x, y, keys = (torch.cat([rows, torch.randn(1, 1, 2)], dim=1) for rows in (X, Y, KEYS))
    padded = modulate(x, y, keys, torch.tensor([[True, True, False]]))
    total = modulation_loss(variant, [padded, padded], 0.55, torch.tensor([[True, False]]))
    assert total == pytest.approx(2 * loss, abs=2e-5)


def test_each_layer_can_have_its_own_margin():
    pam = modulate(X, Y)
    assert modulation_loss("qm", [pam, pam], [0.55, 0.1]) == pytest.approx(0.15484, abs=1e-5)


def test_gradients_pass_through_alpha():
    x, y = (torch.randn(1, 3, 4, dtype=torch.float64, requires_grad=True) for _ in range(2))
    assert torch.autograd.gradcheck(lambda x, y: modulate(x, y).z, (x, y))
