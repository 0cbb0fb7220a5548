"""Videos that are drafted together get the very drafts that each would get alone."""

from dataclasses import replace

import pytest
import random_models
import torch
from helpers import span, write_video
from safetensors.torch import load_file, save_file

from dvcapp.captioners.registry import checkpoint_ref
from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Draft
from dvcapp.core.jobs import (
    AnalyzeJob,
    Cancelled,
    DraftAheadJob,
    Failed,
    Finished,
    Progress,
    RuntimeConfig,
)
from dvcapp.engine.checkpoint import AdapterConfig, Checkpoint, save_checkpoint
from dvcapp.engine.nn import quantized
from dvcapp.engine.smolvlm import generation
from dvcapp.engine.smolvlm.adapter import PamAdapter
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.engine.worker import Worker
from dvcapp.system.paths import checkpoint_path

SETTINGS = AdapterConfig(side=64, layers=(1,), width=8, heads=2, beams=2, max_tokens=5)
SIZES = replace(random_models.TINY, head_width=16, feed_forward_width=48)
RED, GREEN, BLUE = (200, 30, 30), (30, 200, 30), (30, 30, 200)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """Jobs of a tiny random model, with different numbers of events, frames and prompt tokens."""
    folder = tmp_path_factory.mktemp("ahead")
    random_models.write_smolvlm(folder / SETTINGS.base, SIZES)
    weights_file = folder / SETTINGS.base / "model.safetensors"
    weights = {name: each.bfloat16().float() for name, each in load_file(weights_file).items()}
    save_file(weights, weights_file)  # like the real ones, so that they are packed in 16 bits
    random_models.write_dinov2(folder / "dinov2-small", layers=1)
    torch.manual_seed(0)
    adapter = PamAdapter(
        SETTINGS.layers, decoder_width=32, feature_widths={"visual": 768}, width=8, num_heads=2
    )
    torch.nn.init.normal_(adapter.blocks["1"].out.weight)
    save_checkpoint(Checkpoint(SETTINGS, adapter.state_dict(), {}), folder / "tiny.safetensors")

    def job(name, colours, **options):
        video = write_video(folder / f"{name}.mp4", colours, 100)
        model = checkpoint_ref(folder / "tiny.safetensors")
        return AnalyzeJob(video, model, RuntimeConfig("cpu", pretrained_dir=folder), **options)

    return [
        job("one", [RED], spans=(span(0, 4),), prompt_context=PromptContext(topic="a red wall")),
        job("proposed", [GREEN, BLUE, RED]),
        job("many", [BLUE, GREEN], spans=tuple(span(n / 4, 8) for n in range(15))),
    ]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DVCAPP_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def group_sizes(monkeypatch):
    """The number of batches in each search, which share its steps."""
    sizes = []
    search = SmolVLMCaptioner._search

    def note_and_search(captioner, caches, *arguments):
        sizes.append(len(caches))
        return search(captioner, caches, *arguments)

    monkeypatch.setattr(SmolVLMCaptioner, "_search", note_and_search)
    return sizes


def run(worker, *jobs):
    """Return the replies that are stored, with one id for all drafts."""
    replies = []
    for job in jobs:
        replies.append(worker.run(job, replies.append, lambda: False))
    return [
        replace(reply, id="") if isinstance(reply, Draft) else reply
        for reply in replies
        if not isinstance(reply, Progress)
    ]


def together_and_alone(jobs, monkeypatch, tmp_path):
    worker = Worker()
    assert run(worker, DraftAheadJob.of(jobs))[-1] == Finished()
    together = run(worker, *jobs)
    monkeypatch.setenv("DVCAPP_CACHE", str(tmp_path / "other cache"))
    alone = run(Worker(), *jobs)
    assert alone.count(Finished()) == len(jobs)
    return together[1:], alone[-len(together) + 1 :]  # without the notices of loading


def test_drafts_and_traces_do_not_depend_on_the_other_videos(jobs, monkeypatch, tmp_path):
    together, alone = together_and_alone(jobs, monkeypatch, tmp_path)
    assert together == alone
    assert len({each.trace for each in together if isinstance(each, Draft)}) > len(jobs)


@pytest.mark.skipif(not quantized._fp16_works(), reason="only FBGEMM is known to allow sharing")
def test_the_videos_share_their_steps_and_their_own_jobs_decode_nothing(jobs, group_sizes):
    given = [jobs[0], jobs[2], replace(jobs[0], spans=(span(1, 2),))]
    worker = Worker()
    run(worker, DraftAheadJob.of(given))
    assert group_sizes == [5, 1]  # batches of 1 + 1 + 2 + 4 + 8 spans have 32 beams
    assert run(worker, *given).count(Finished()) == 3
    assert group_sizes == [5, 1]

    run(worker, replace(jobs[0], prompt_context=PromptContext(topic="something else")))
    assert group_sizes == [5, 1, 1]


@pytest.mark.parametrize("is_padded", [False, True])
def test_products_that_round_by_their_shape_are_shared_only_if_padded(
    is_padded, jobs, group_sizes, monkeypatch, tmp_path
):
    """cuBLAS is such a library, and steps are padded on CUDA."""
    multiply = quantized.Fp16Linear.__call__

    def multiply_by_shape(layer, inputs):
        rows = inputs.flatten(0, -2)
        output = torch.cat([multiply(layer, row[None]) for row in rows]) * (1 + 1e-6 * len(rows))
        return output.unflatten(0, inputs.shape[:-1])

    monkeypatch.setattr(quantized.Fp16Linear, "__call__", multiply_by_shape)
    if is_padded:
        monkeypatch.setattr(generation, "_min_rows", lambda _: generation.MAX_SHARED_BEAMS)
    together, alone = together_and_alone(jobs[:2], monkeypatch, tmp_path)
    assert together == alone
    assert (max(group_sizes) > 1) == is_padded


def test_a_bad_video_fails_only_in_its_own_job(jobs, group_sizes, tmp_path):
    bad = replace(jobs[0], source=tmp_path / "bad.mp4")
    bad.source.write_text("Not a video.")
    worker = Worker()
    assert run(worker, DraftAheadJob.of([bad, jobs[0]]))[-1] == Finished()
    [failed] = run(worker, bad)
    assert isinstance(failed, Failed)
    assert run(worker, jobs[0])[-1] == Finished()
    assert group_sizes == [1]


def test_copies_of_a_video_in_one_group_each_get_drafts_of_their_own(jobs):
    copies = [jobs[2], jobs[2]]
    worker, replies = Worker(), []
    for job in (DraftAheadJob.of(copies), *copies):
        assert worker.run(job, replies.append, lambda: False) == Finished()
    drafts = [reply for reply in replies if isinstance(reply, Draft)]
    assert tuple(each.span for each in drafts) == 2 * jobs[2].spans
    assert len({each.id for each in drafts}) == len(drafts)


def test_running_out_of_memory_leaves_the_work_to_each_job(jobs, monkeypatch):
    def run_out_of_memory(captioner, batches):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(SmolVLMCaptioner, "generate_together", run_out_of_memory)
    replies = run(Worker(), DraftAheadJob.of(jobs[:2]), jobs[0])
    assert replies.count(Finished()) == 2
    assert sum(isinstance(reply, Draft) for reply in replies) == 1


def test_it_can_be_cancelled_and_leaves_the_threads_as_they_were(jobs, group_sizes):
    worker, replies = Worker(), []
    thread_count = torch.get_num_threads()

    def has_begun():
        return any(getattr(reply, "stage", "").startswith("Drafting") for reply in replies)

    assert worker.run(DraftAheadJob.of(jobs), replies.append, has_begun) == Cancelled()
    assert not group_sizes
    assert torch.get_num_threads() == thread_count


@pytest.mark.long
@pytest.mark.model
@pytest.mark.parametrize("name", ["fast", "accurate"])
def test_the_built_in_models_draft_the_same_together(name, datasets, monkeypatch, tmp_path):
    model = checkpoint_ref(checkpoint_path(name))
    clips = sorted((datasets / "clips-with-sound").glob("*.mp4"))[:2]
    jobs = [AnalyzeJob(clip, model, RuntimeConfig("cpu")) for clip in clips]
    together, alone = together_and_alone(jobs, monkeypatch, tmp_path)
    assert together == alone
