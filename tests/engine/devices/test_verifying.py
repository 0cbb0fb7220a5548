"""Verifying captions on a device that keeps a GPU's rules."""

import pytest
from helpers import span, write_video
from simulated_gpu import CUDA_OUT_OF_MEMORY, BatchAbove, Fault, notices_in

from dvcapp.core.jobs import Finished, RuntimeConfig, VerifyJob
from dvcapp.core.support import CaptionSupport


@pytest.mark.model
def test_captions_are_verified_on_the_gpu_even_when_its_memory_runs_out(gpu, tmp_path):
    video = write_video(tmp_path / "two.mp4", [(201, 0, 0), (0, 0, 201)], 100)
    captions = (span(0, 4), "Red"), (span(4, 8), "Red")
    gpu.fail(Fault(CUDA_OUT_OF_MEMORY, operator="convolution", when=BatchAbove(1)))
    replies = gpu.run(VerifyJob(video, RuntimeConfig(device="sim"), captions))
    assert replies[-1] == Finished()
    assert "frames in batches of 1" in notices_in(replies)
    true, false = [reply for reply in replies if isinstance(reply, CaptionSupport)]
    assert true.support > false.support
