"""The default model asks what happens only where it sees a person."""

from dataclasses import replace

import pytest
from helpers import span

from dvcapp.captioners.registry import checkpoint_ref
from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT, PromptContext
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.core.traces.trials import InferenceOptions, Trial
from dvcapp.engine.captioners.base import EngineCaptionContext
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.media.probe import probe
from dvcapp.system.paths import checkpoint_path, sample_video

pytestmark = pytest.mark.model
EVENT = span(8, 9)  # a meadow in the bundled sample, and an athlete in the long jump
MUTED = InferenceOptions(mute=("picture",))


@pytest.fixture(scope="module")
def captioner():
    model = checkpoint_ref(checkpoint_path("accurate"))
    return CaptionPipeline(model, RuntimeConfig("cpu"), NullReporter()).captioner


@pytest.fixture
def long_jump(datasets):
    return datasets / "sample" / "women_long_jump.mp4"


def probabilities(captioner, video, options=None, prompt_context=EMPTY_PROMPT_CONTEXT):
    """Return the probabilities of a forced sentence, which any change of the prompt alters."""
    provider = captioner.backbone.feature_provider
    context = EngineCaptionContext(probe(video), prompt_context, provider, NullReporter())
    trial = Trial((EVENT,), options=options or InferenceOptions(), text="A woman is running.")
    [draft] = captioner.trace(trial, context)
    return draft.trace.probabilities


def are_same(first, second):
    return first == pytest.approx(second, abs=2e-3)


def with_only(captioner, prompt):
    settings = replace(captioner.settings, prompt=prompt, people_prompt="")
    return SmolVLMCaptioner(captioner.backbone, settings, captioner.adapter)


def test_scenery_gets_the_plain_prompt(captioner):
    chosen = probabilities(captioner, sample_video())
    assert are_same(
        chosen, probabilities(with_only(captioner, captioner.settings.prompt), sample_video())
    )


def test_a_person_gets_the_other_prompt_even_while_a_trial_mutes_the_picture(captioner, long_jump):
    for_people = with_only(captioner, captioner.settings.people_prompt)
    plain = with_only(captioner, captioner.settings.prompt)
    for options in (None, MUTED):
        chosen = probabilities(captioner, long_jump, options)
        assert are_same(chosen, probabilities(for_people, long_jump, options))
        assert not are_same(chosen, probabilities(plain, long_jump, options))


def test_a_projects_own_prompt_replaces_both(captioner, long_jump):
    prompt = "Name the sport."
    chosen = probabilities(captioner, long_jump, prompt_context=PromptContext(prompt=prompt))
    assert are_same(chosen, probabilities(with_only(captioner, prompt), long_jump))
