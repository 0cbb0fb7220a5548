"""The papers' models train, draft and trace on the simulated GPU, even when its memory runs out."""

from dataclasses import replace

import pytest
import torch
import toys
from helpers import span
from simulated_gpu import (
    CUBLAS_OUT_OF_MEMORY,
    CUDA_OUT_OF_MEMORY,
    MPS_OUT_OF_MEMORY,
    NO_KERNEL_IMAGE,
    OLD_DRIVER,
    Fault,
    devices_in,
    drafts_in,
    notices_in,
)

from dvcapp.captioners.registry import checkpoint_ref
from dvcapp.core.annotation.records import Draft
from dvcapp.core.devices import DeviceError
from dvcapp.core.jobs import AnalyzeJob, Finished, RuntimeConfig, TrialJob
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.checkpoint import load_checkpoint
from dvcapp.engine.papers.training.train import train
from dvcapp.engine.worker import Worker

EVENTS = (span(0, 7.68), span(7.68, 15.36), span(15.36, 23.04))
CAPTIONS = ["A blue box clicks.", "A red box hums.", "A green box clicks."]
EVERY_NETWORK_USES = "layer_norm"


@pytest.fixture(scope="module")
def small_data(tmp_path_factory):
    return toys.write_dataset(tmp_path_factory.mktemp("small"), count=8)


def training_job(data, output, recipe, device):
    """Without dropout, the steps do not depend on how a batch is split."""
    settings = {"epochs": 1, "batch": 3, "warm_up": 0.0, "average": 0.9, "dropout": 0.0}
    kind = "km" if recipe in toys.RECIPES_WITH_PAM else "none"
    job = toys.job(data, output, recipe, post_attention=kind, **settings)
    dataset = replace(job.dataset, train=job.dataset.train[:2])
    return replace(job, dataset=dataset, runtime=replace(job.runtime, device=device))


def losses(checkpoint):
    history = load_checkpoint(checkpoint).training["history"]
    return [epoch[name] for epoch in history for name in ("loss", "validation_loss")]


@pytest.fixture
def analyze_job(toy_models, toy_video):
    runtime = RuntimeConfig(features=(toy_video.parent,))
    return AnalyzeJob(toy_video, checkpoint_ref(toy_models[0]), runtime, spans=EVENTS)


def texts_in(replies):
    return [draft.text for draft in drafts_in(replies)]


@pytest.mark.parametrize(
    "recipe", [*toys.RECIPES_WITH_PAM, pytest.param("transformer-xlrg", marks=pytest.mark.long)]
)
@pytest.mark.usefixtures("blank_curves")
def test_training_in_micro_batches_takes_the_steps_of_the_cpu(gpu, small_data, tmp_path, recipe):
    on_cpu, on_gpu = tmp_path / "cpu.safetensors", tmp_path / "gpu.safetensors"
    train(training_job(small_data, on_cpu, recipe, "cpu"), toys.Notices())
    # A backward pass that fails leaves gradients behind, which must not count.
    gpu.fail(Fault(MPS_OUT_OF_MEMORY, operator="backward", times=1))
    replies = gpu.run(training_job(small_data, on_gpu, recipe, "sim"))
    assert replies[-1] == Finished()
    assert "on SIM" in notices_in(replies)
    assert "going on in micro-batches of" in notices_in(replies)
    assert losses(on_gpu) == pytest.approx(losses(on_cpu), rel=1e-3)


def test_training_that_cannot_fit_moves_to_the_cpu_unless_the_gpu_was_named(
    gpu, small_data, tmp_path
):
    output = tmp_path / "model.safetensors"
    gpu.fail(Fault(CUDA_OUT_OF_MEMORY, operator="backward"))
    replies = gpu.run(training_job(small_data, output, "vtransformer", "sim"))
    assert "micro-batches of 1." in notices_in(replies)
    assert str(replies[-1].error).startswith("Device sim: it has run out of memory.")
    assert not output.exists()

    replies = gpu.run(training_job(small_data, output, "vtransformer", None))
    assert "out of memory, so dvcapp is going on with the CPU" in notices_in(replies)
    assert replies[-1] == Finished()
    assert len(losses(output)) == 2


def test_proposing_drafting_and_tracing_give_what_the_cpu_gives(gpu, analyze_job, toy_models):
    def run_on(device):
        job = replace(analyze_job, runtime=replace(analyze_job.runtime, device=device))
        trial = TrialJob(job.source, job.model, job.runtime, Trial(EVENTS, text="A red box hums."))
        replies = gpu.run(replace(job, spans=None, proposer=toy_models[1]), trial)
        assert replies.count(Finished()) == 2
        assert set(devices_in(replies)) == {device.upper()}
        return drafts_in(replies)

    for on_gpu, on_cpu in zip(run_on("sim"), run_on("cpu"), strict=True):
        assert on_gpu.text == on_cpu.text
        assert on_gpu.span.iou(on_cpu.span) > 0.99
        for first, second in zip(on_gpu.trace.layers, on_cpu.trace.layers, strict=True):
            torch.testing.assert_close(first.alpha, second.alpha, atol=1e-4, rtol=0)


@pytest.mark.parametrize("error", [CUDA_OUT_OF_MEMORY, MPS_OUT_OF_MEMORY, CUBLAS_OUT_OF_MEMORY])
def test_drafting_halves_its_batches(gpu, analyze_job, error):
    gpu.fail(Fault(error, operator=EVERY_NETWORK_USES, times=1))
    replies = gpu.run(analyze_job)
    assert "going on with events in batches of 1." in notices_in(replies)
    assert (devices_in(replies), texts_in(replies)) == (["SIM"], CAPTIONS)


@pytest.mark.parametrize(
    ("error", "cause", "remedy"),
    [
        (NO_KERNEL_IMAGE, "no kernel image", "pip install --torch-backend cu1"),
        (OLD_DRIVER, "is too old for torch", "version 580 or newer"),
        (CUDA_OUT_OF_MEMORY, "run out of memory", "Close other programs"),
    ],
)
def test_a_gpu_that_fails_at_once_is_explained_once(gpu, analyze_job, error, cause, remedy):
    gpu.fail(Fault(error))
    replies = gpu.run(analyze_job, analyze_job)
    assert notices_in(replies).count("going on with the CPU") == 1
    assert cause in notices_in(replies)
    assert remedy in notices_in(replies)
    assert (devices_in(replies), texts_in(replies)) == (["CPU", "CPU"], 2 * CAPTIONS)

    [outcome] = gpu.run(replace(analyze_job, runtime=RuntimeConfig("sim")))
    assert isinstance(outcome.error, DeviceError)
    assert cause in outcome.error.cause
    assert remedy in outcome.error.remedy


def run_twice_and_fail_after_the_first_draft(job):
    from simulated_gpu.device import set_faults

    replies = []

    def send(reply):
        replies.append(reply)
        if isinstance(reply, Draft):
            set_faults([Fault(NO_KERNEL_IMAGE, operator=EVERY_NETWORK_USES)])

    worker = Worker()
    first_outcome = worker.run(job, send, lambda: False)
    first_replies = [*replies, first_outcome]
    replies.clear()
    worker.run(job, send, lambda: False)
    return first_replies, replies


def test_a_gpu_that_fails_after_some_drafts_doubles_none(gpu, analyze_job):
    gpu.fail(Fault(CUDA_OUT_OF_MEMORY, operator=EVERY_NETWORK_USES, times=1))  # so batches of one
    first, second = gpu.call(run_twice_and_fail_after_the_first_draft, analyze_job)
    assert (devices_in(first), texts_in(first)) == (["SIM"], CAPTIONS[:1])
    assert "no kernel image" in notices_in(first)
    assert "SIM failed partway through it" in first[-1].error.cause
    assert (devices_in(second), texts_in(second)) == (["CPU"], CAPTIONS)


def test_the_command_line_saves_each_draft_once_when_the_gpu_fails(
    gpu, dvcapp, toy_models, toy_video, project
):
    gpu.fail(Fault(CUDA_OUT_OF_MEMORY, operator=EVERY_NETWORK_USES))
    models = "--model", toy_models[0], "--model", toy_models[1], "--features", toy_video.parent
    status, out, err = dvcapp("analyze", toy_video, "-p", project.path, *models)
    assert status == 0
    assert err.index("on SIM") < err.index("going on with the CPU") < err.index("on CPU")
    runs = project.runs.for_video(project.require_video("boxes").id)
    assert sorted((run.device, len(run.drafts)) for run in runs) == [
        ("CPU", len(out.splitlines())),
        ("SIM", 0),
    ]
    assert out
