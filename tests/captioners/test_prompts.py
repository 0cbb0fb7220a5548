"""A project's prompt, language and frame count reach the captioner, and its runs record them."""

import sqlite3
from contextlib import closing

import pytest

from dvcapp.captioners.prompts import prompt_notices
from dvcapp.captioners.registry import get_backend
from dvcapp.core.annotation.instruction import (
    DEFAULT_PROMPT,
    PROMPT_PRESETS,
    break_special_tokens,
    instruction_text,
)
from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.workflows import editing


def last_run(project):
    return project.runs.for_video(project.require_video("clip").id)[-1]


def stored_keys(project):
    with closing(sqlite3.connect(project.path)) as connection:
        return {key for (key,) in connection.execute("SELECT key FROM setting")}


def test_the_instruction_has_the_context_first_and_the_language_last():
    context = PromptContext(topic="tea", prompt="Name the <b>step</b> {0}.", language="German")
    assert instruction_text(context, speech="Pour <it>") == (
        'This video is about tea. Someone says: "Pour  it>" '
        "Name the <b>step</b> {0}.\nWrite in German."
    )
    assert instruction_text(PromptContext()) == DEFAULT_PROMPT
    assert break_special_tokens("An <image> or <b>", ["<image>", "\n"]) == "An < image> or <b>"


def test_a_prompt_is_kept_recorded_and_decides_what_is_done(analyze_with, project):
    options = "--prompt", " Name the colour.\r\n", "--language", "French", "--frames", 5
    assert "\t5: Name the colour. Write in French.\n" in analyze_with("obedient", *options)[1]
    assert last_run(project).provenance["prompt"] == "Name the colour.\nWrite in French."
    assert "1 already done" in analyze_with("obedient")[2]
    assert "1 drafted" in analyze_with("obedient", "--prompt-preset", "paragraph")[2]
    assert project.settings.prompt == PROMPT_PRESETS["paragraph"].text

    analyze_with("obedient", "--prompt", "", "--language", "", "--frames", 0)
    assert last_run(project).provenance["prompt"] == DEFAULT_PROMPT
    assert "hints" not in last_run(project).provenance
    assert stored_keys(project).isdisjoint({"prompt", "language", "frames_per_event"})


def test_a_captioner_that_takes_no_prompt_says_so_and_records_none(analyze_with, project):
    messages = analyze_with("able", "--prompt", "Name the colour.", "--topic", "paint")[2]
    assert "does not use the project's prompt" in messages
    provenance = last_run(project).provenance
    assert provenance["hints"] == {"topic": "paint", "glossary": [], "speech": ""}
    assert "prompt" not in provenance


@pytest.mark.parametrize(
    ("context", "is_told"),
    [
        (PromptContext(prompt=PROMPT_PRESETS["paragraph"].text), True),
        (PromptContext(language="German"), True),
        (PromptContext(prompt=DEFAULT_PROMPT, language="English", frames_per_event=8), False),
    ],
)
def test_the_built_in_models_say_that_they_write_one_english_sentence(context, is_told):
    notices = " ".join(prompt_notices(get_backend("smolvlm"), context))
    assert ("one short English sentence" in notices) == is_told


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--prompt", "x" * 4001], 1, "the limit is 4,000"),
        (["--prompt", "caf\udce9"], 1, "not valid text"),
        (["--prompt", "A", "--prompt-preset", "sentence"], 2, "either"),
        (["--prompt-preset", "poem"], 2, "choose one of"),
        (["--frames", 65], 2, "--frames"),
    ],
)
def test_an_unusable_instruction_is_refused(analyze_with, project, options, status, message):
    result = analyze_with("obedient", *options)
    assert result[0] == status
    assert message in result[2]
    assert project.settings.prompt_context == PromptContext()


def test_a_stored_instruction_past_the_limits_is_ignored(project):
    editing.update_settings(project, prompt="x" * 4001, frames_per_event=10**9)
    assert project.settings.prompt_context == PromptContext()
