"""The default model drafts, traces, learns and trains on the simulated GPU.

The tests use a tiny SmolVLM2 with random weights, and compare it with itself on the CPU.
"""

import json
from dataclasses import replace

import pytest
import random_models
import torch
from helpers import span, write_video
from simulated_gpu import (
    CUDA_OUT_OF_MEMORY,
    MPS_BUFFER_TOO_LARGE,
    MPS_OUT_OF_MEMORY,
    NO_KERNEL_IMAGE,
    BatchAbove,
    Fault,
    devices_in,
    drafts_in,
    notices_in,
    run_jobs,
)

from dvcapp.captioners.registry import checkpoint_ref
from dvcapp.cli.maintenance import doctor
from dvcapp.core.dataset import LabelledVideo, TrainingData, VideoSource
from dvcapp.core.jobs import (
    AnalyzeJob,
    FinetuneJob,
    Finished,
    RuntimeConfig,
    TrainAdapterJob,
    TrialJob,
)
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.checkpoint import AdapterConfig, Checkpoint, load_checkpoint, save_checkpoint
from dvcapp.engine.smolvlm.adapter import PamAdapter

SETTINGS = AdapterConfig(side=64, layers=(1,), width=8, heads=2, beams=2, max_tokens=3)
COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}
ENDINGS = ("", " stands", " stands still")  # so that micro-batches have unequal shares of tokens
EVENTS = (span(0, 4), span(4, 8), span(8, 12))


def runtime_with(sizes, folder):
    random_models.write_smolvlm(folder / SETTINGS.base, sizes)
    random_models.write_dinov2(folder / "dinov2-small", layers=1)
    return RuntimeConfig(pretrained_dir=folder)


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    return runtime_with(random_models.TINY, tmp_path_factory.mktemp("pretrained"))


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    torch.manual_seed(0)
    adapter = PamAdapter(
        SETTINGS.layers, decoder_width=16, feature_widths={"visual": 768}, width=8, num_heads=2
    )
    path = tmp_path_factory.mktemp("checkpoint") / "tiny.safetensors"
    save_checkpoint(Checkpoint(SETTINGS, adapter.state_dict(), {}), path)
    return path


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DVCAPP_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def clips(tmp_path):
    """A folder of three captioned clips, each of one colour."""
    folder = tmp_path / "clips"
    for name, colour in COLOURS.items():
        write_video(folder / "videos" / f"{name}.mp4", [colour], 25)
    captions = [f"A {name} wall{ending}." for name, ending in zip(COLOURS, ENDINGS, strict=True)]
    index = {
        name: {"split": "train", "captions": [caption]}
        for name, caption in zip(COLOURS, captions, strict=True)
    }
    (folder / "captions.json").write_text(json.dumps(index))
    return folder


def on_cpu(job):
    return replace(job, runtime=replace(job.runtime, device="cpu"))


def assert_same_traces(first, second, tolerance):
    assert first.trace.probabilities == pytest.approx(second.trace.probabilities, abs=tolerance)
    assert first.trace.layers
    for one, other in zip(first.trace.layers, second.trace.layers, strict=True):
        assert one.alpha == pytest.approx(other.alpha, abs=tolerance)


def test_drafting_and_tracing_halve_their_batches_on_mps(gpu, clip, checkpoint, runtime):
    analyze = AnalyzeJob(clip, checkpoint_ref(checkpoint), runtime)
    trial = TrialJob(clip, analyze.model, runtime, Trial(EVENTS, text="A red wall."))
    gpu.fail(
        Fault(MPS_BUFFER_TOO_LARGE, operator="convolution", when=BatchAbove(1)),
        Fault(MPS_OUT_OF_MEMORY, operator="silu", when=BatchAbove(1)),
    )
    replies = gpu.run(analyze, trial)
    assert replies.count(Finished()) == 2
    assert devices_in(replies) == ["SIM", "SIM"]
    assert "going on with frames in batches of 1." in notices_in(replies)
    assert "going on with events in batches of 1." in notices_in(replies)
    *drafts, red, green, blue = drafts_in(replies)
    assert drafts
    assert all(draft.text.endswith(".") and draft.trace.layers for draft in drafts)
    # The CPU rounds to int8 and float16.
    for traced, again in zip((red, green, blue), drafts_in(gpu.run(on_cpu(trial))), strict=True):
        assert_same_traces(traced, again, tolerance=0.05)


@pytest.mark.parametrize(
    ("error", "cause"), [(NO_KERNEL_IMAGE, "no kernel image"), (MPS_OUT_OF_MEMORY, "out of memory")]
)
def test_a_failure_while_loading_is_not_blamed_on_the_files(
    gpu, clip, checkpoint, runtime, error, cause
):
    job = AnalyzeJob(clip, checkpoint_ref(checkpoint), runtime, spans=EVENTS[:1])
    gpu.fail(Fault(error, operator="copy", after=20))
    failure = gpu.run(replace(job, runtime=replace(runtime, device="sim")))[-1].error
    assert failure.subject == "Device sim"
    assert cause in failure.cause
    replies = gpu.run(job, job)
    assert notices_in(replies).count(cause) == 1
    assert (devices_in(replies), len(drafts_in(replies))) == (["CPU", "CPU"], 2)


def run_without_dropout(job):
    """Dropout draws other masks for a batch that is split."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(torch.nn.functional, "dropout", lambda rows, *args, **kwargs: rows)
        return run_jobs([job])


def test_training_in_micro_batches_takes_the_steps_of_whole_batches(gpu, clips, tmp_path):
    # The recipe names the layers that get PAM blocks, so it needs as many as the real model has.
    runtime = runtime_with(replace(random_models.TINY, layers=30), tmp_path)

    def train(name):
        job = TrainAdapterJob(clips, tmp_path / f"{name}.safetensors", runtime, "fast")
        replies = gpu.call(run_without_dropout, job)
        assert replies[-1] == Finished()
        assert "on SIM" in notices_in(replies)
        return notices_in(replies), load_checkpoint(job.output).training["cross_entropy_by_epoch"]

    _, whole_losses = train("whole")
    gpu.fail(Fault(CUDA_OUT_OF_MEMORY, operator="backward", times=1))
    notices, split_losses = train("split")
    assert "going on in micro-batches of 2." in notices
    assert split_losses == pytest.approx(whole_losses, rel=1e-4)
    assert whole_losses[-1] < whole_losses[0]


def test_learning_from_corrections_survives_running_out_of_memory(
    gpu, clips, checkpoint, runtime, tmp_path
):
    def labelled(name):
        source = VideoSource(name, clips / "videos" / f"{name}.mp4", 1_000_000, (span(0, 1),))
        return LabelledVideo(source, (("A wall.",),))

    dataset = TrainingData("walls", (labelled("red"), labelled("green")), (labelled("blue"),))
    job = FinetuneJob(clips, tmp_path / "tuned.safetensors", runtime, checkpoint, dataset)
    gpu.fail(Fault(MPS_OUT_OF_MEMORY, operator="backward", times=1))
    *_, report, outcome = replies = gpu.call(run_few_steps, job)
    assert outcome == Finished()
    assert "going on in micro-batches of 1." in notices_in(replies)
    assert "CPU" not in notices_in(replies)
    assert (report.events, len(report.samples)) == (2, 1)


def run_few_steps(job):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("dvcapp.engine.smolvlm.finetune._TARGET_STEPS", 4)
        return run_jobs([job])


@pytest.mark.long
def test_the_doctor_drafts_on_both_devices_and_compares_them(
    gpu, dvcapp, checkpoint, runtime, monkeypatch
):
    monkeypatch.setattr(doctor, "DEFAULT_MODEL", str(checkpoint))
    monkeypatch.setattr(doctor, "run_system_checks", lambda _: [])
    status, out, err = dvcapp("doctor", "--gpu", "--pretrained", runtime.pretrained_dir)
    assert status == 0, out + err
    cpu, on_gpu, agreement = (line.split(maxsplit=2) for line in out.splitlines())
    assert cpu[:2] == ["ok", "CPU"]
    assert "GB of memory" in cpu[2]
    assert on_gpu[:2] == ["ok", "GPU"]
    assert "the CPU's speed" in on_gpu[2]
    assert agreement[2].startswith("the GPU and the CPU agree")
    print(out)
