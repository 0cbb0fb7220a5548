import pytest
from helpers import write_talk

from dvcapp.core.annotation.prompt_context import PromptContext


@pytest.mark.model
def test_speech_is_shown_found_and_quoted(
    new_window, drafted, project, tmp_path, qtbot, press, in_dialog
):
    path = write_talk(
        tmp_path / "talk.mp4", 36, (1, "Good morning."), (32, "Now we add the water.")
    )
    drafted(path, (0, 30, "A cook waves."), (30, 36, "A cook says"))
    window = new_window(project.path, speech=True)
    lane = window.workbench.timeline.speech
    qtbot.waitUntil(
        lambda: lane.transcript is not None and window.services.transcription.is_stopped,
        timeout=120_000,
    )
    first, last = lane.transcript.utterances
    assert "morning" in first.text

    def search(dialog):
        press(text="WATER")
        assert dialog.list.count() == 1
        press("Return")

    in_dialog("/", search)
    assert window.player.time_us == pytest.approx(last.span.start_us, abs=200_000)
    press("Return", "End", "F2", "Return")
    assert window.document.events[1].text == f'A cook says "{last.text}"'
    assert window.messages.messages == []


def test_a_silent_video_has_no_lane_and_starts_no_model(window, press):
    window.action_collection["speech"].setChecked(True)
    press("'")
    assert window.workbench.timeline.speech.transcript is None
    assert window.services.jobs.runner.pid is None
    assert window.document.events[0].text == "All is red."


def test_a_topic_and_a_glossary_are_kept_in_the_project(window, fill_in, project):
    assert "takes 600" in fill_in(window, "hints", topic="x" * 601)
    fill_in(window, "hints", topic=" long  jump", glossary="athlete; sand pit,,", use_speech=True)
    assert project.settings.prompt_context == PromptContext(
        "long jump", ("athlete", "sand pit"), "tiny"
    )
