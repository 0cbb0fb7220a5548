"""The labels of layers on an axis, which the recipes of earlier figures depend on."""

import pytest

from dvcapp.core.traces.layers import axis_labels, matching_layers

BMT = ["decoder.0.audio", "decoder.0.visual", "decoder.1.audio", "decoder.1.visual"]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["decoder.26.visual", "decoder.29.visual"], ["26", "29"]),
        (["layer.0.memory"], ["layer.0.memory"]),
        (BMT, ["0.audio", "0.visual", "1.audio", "1.visual"]),
    ],
)
def test_labels_are_those_of_the_first_release_and_each_finds_its_layer(names, labels):
    assert axis_labels(names) == labels
    assert [matching_layers(label, names) for label in labels] == [[name] for name in names]
