"""Comparing with golden values, and reaching the layers in between."""

import torch

from dvcapp.engine.papers.convert.key_map import convert_state_dict


def same(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def loaded(network, weights):
    network.load_state_dict(convert_state_dict(network.config.architecture, weights))
    return network.eval()


def recorded(modules):
    """Return a list that each module adds its output to whenever it runs."""
    outputs = []
    for module in modules:
        module.register_forward_hook(lambda _module, _inputs, output: outputs.append(output))
    return outputs


def up_to(stop, ids):
    """The authors' code goes on writing after the stop token. Drop that, and the start token."""
    ids = ids.tolist()[1:]
    return tuple(ids[: ids.index(stop) + 1] if stop in ids else ids)
