"""Batches shrink when the device runs out of memory."""

import pytest
import torch
from toys import Notices

from dvcapp.core.errors import ModelError
from dvcapp.engine.batching import AdaptiveBatcher


def with_memory_for(capacity):
    """Return a batch function that fails partway through any batch that is too large."""

    def process_batch(items):
        yield items[0]
        if len(items) > capacity:
            raise torch.OutOfMemoryError
        yield from items[1:]

    return process_batch


def test_a_batch_that_does_not_fit_is_halved_and_nothing_is_lost():
    batcher = AdaptiveBatcher("events", torch.device("cuda"), cpu_batch_size=8, gpu_batch_size=64)
    reporter = Notices()
    assert list(batcher.run(with_memory_for(20), range(100), reporter)) == list(range(100))
    assert [text.partition("going on with ")[2] for text in reporter.texts] == [
        "events in batches of 32.",
        "events in batches of 16.",
    ]
    with pytest.raises(ModelError, match="use the CPU"):
        list(batcher.run(with_memory_for(0), range(3), reporter))
