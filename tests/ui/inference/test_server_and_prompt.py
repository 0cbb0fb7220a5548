"""The model chooser, the prompt dialog, and what the window does not start unasked."""

import logging
import os
from pathlib import Path

import pytest
from helpers import draft, ffmpeg, span
from mock_server import MockServer, completion
from PySide6.QtCore import Qt

from dvcapp.core.annotation.instruction import PROMPT_PRESETS
from dvcapp.core.devices import DeviceError, DeviceInfo, DeviceList
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Failed, Finished, RunStarted, RuntimeConfig
from dvcapp.core.models.server import ServerConfig
from dvcapp.plugins import PluginRegistry
from dvcapp.workflows import editing
from dvcapp.workflows.model_catalog import COLUMN_TITLES
from dvcapp.workflows.models import ModelSelection

pytestmark = pytest.mark.usefixtures("scripted_runner")

GB = 10**9
CPU = DeviceInfo("cpu", "CPU", 8 * GB)
LARGE_GPU = DeviceInfo("cuda:0", "CUDA (Large)", 24 * GB)
SMALL_GPU = DeviceInfo("cuda:1", "CUDA (Small)", 6 * GB)
OLD_GPU = DeviceInfo("cuda:2", "CUDA (Old)", 8 * GB, problem=DeviceError("It", "is old", "Mend."))


def server_model(url):
    return ModelSelection.from_names(["openai:mock"], RuntimeConfig(server=ServerConfig(url)))


def report_devices(window, qtbot, *devices):
    controller = window.services.devices
    controller.jobs.runner.replies[:] = [DeviceList(devices), Finished()]
    qtbot.waitUntil(lambda: controller.devices is not None)


def finish_job(window, qtbot, *replies):
    jobs = window.services.jobs
    jobs.runner.replies += replies
    qtbot.waitUntil(lambda: jobs.current is None)


def test_the_chooser_says_what_fits_and_remembers_the_device(window, in_dialog, press, qtbot):
    def choose(dialog):
        def facts(name):
            [row] = dialog.table.findItems(name, Qt.MatchFlag.MatchExactly)
            return {title: row.text(column) for column, title in enumerate(COLUMN_TITLES)}

        large = "hf:Qwen/Qwen3-VL-8B-Instruct"
        assert facts(large)["Fits"] == "–"  # until the devices are known
        report_devices(window, qtbot, LARGE_GPU, SMALL_GPU, OLD_GPU, CPU)
        assert dialog.device.currentText() == "Automatic: CUDA (Large)"
        assert (
            facts(large).items() >= {"Fits": "yes", "α": "measured", "Run by us": "never"}.items()
        )
        assert facts("fast").items() >= {"α": "PAM", "Prompts": "one sentence"}.items()
        assert facts("openai:…").items() >= {"α": "no", "Learns": "no", "Prompts": "yes"}.items()

        dialog.device.setCurrentIndex(dialog.device.findData("cuda:2"))
        press("Return")
        assert (dialog.isVisible(), dialog.message.text()) == (True, "⚠ It: is old. Mend.")
        dialog.device.setCurrentIndex(dialog.device.findData("cuda:1"))
        assert (facts(large)["Fits"], facts("fast")["Fits"]) == ("no", "yes")
        press("Return")

    in_dialog("Ctrl+M", choose)
    assert window.services.draft_scheduler.model.runtime.device == "cuda:1"
    assert window.services.transcription.runtime.device == "cuda:1"
    assert window.settings.get("model", {})["device"] == "cuda:1"


@pytest.mark.parametrize(("gpu", "count"), [(LARGE_GPU, 1), (SMALL_GPU, 0)])
def test_a_gpu_with_room_gets_one_recommendation(window, new_window, project, qtbot, gpu, count):
    def draft_on_gpu(window):
        window.services.draft_scheduler.draft()
        window.services.jobs.runner.replies[:] = [RunStarted(gpu.label, {})]
        finish_job(window, qtbot, Finished())

    draft_on_gpu(window)
    report_devices(window, qtbot, gpu, CPU)
    assert (
        sum("enough for hf:Qwen/Qwen3-VL-8B" in text for text in window.messages.messages) == count
    )
    window.close()

    window = new_window(project.path)
    qtbot.waitUntil(lambda: window.document.video is not None)
    draft_on_gpu(window)
    assert (window.services.devices.jobs.runner.jobs, window.messages.messages) == ([], [])


def test_a_server_is_tested_chosen_and_remembered_without_its_key(
    window, in_dialog, press, qtbot, monkeypatch
):
    monkeypatch.setenv("DVCAPP_API_KEY", "sk-test-0123456789")
    with MockServer(lambda request: completion("Red")) as server:

        def choose(dialog):
            assert not dialog.server.isVisible()
            press("Ctrl+A", text="openai:mock")
            press("Return")
            assert "no server is chosen" in dialog.message.text()
            dialog.server.url.setText(server.url.replace("//", "//ann:hunter2@"))
            press("Return")
            assert "a password" in dialog.message.text()
            dialog.server.url.setText(server.url)
            dialog.server.concurrency.setValue(3)
            assert server.requests == []
            dialog.server.test_button.click()
            qtbot.waitUntil(lambda: "can see pictures" in dialog.message.text(), timeout=60_000)
            press("Return")

        in_dialog("Ctrl+M", choose)
    stored = Path(os.environ["DVCAPP_DATA"], "settings.ini").read_text()
    assert (server.url in stored, "sk-test" in stored, "hunter2" in stored) == (True, False, False)
    window.services.finetuning.set_default_model(ModelSelection.from_names([], RuntimeConfig()))
    window.restore_model()
    assert window.services.draft_scheduler.model.server == ServerConfig(server.url, concurrency=3)


def test_no_frame_is_sent_until_drafts_are_asked_for_in_that_project(
    new_window, clip, tmp_path, listener, qtbot, press
):
    window = new_window()
    window.services.finetuning.set_default_model(server_model(listener.url))
    submitted = window.services.jobs.runner.jobs
    for count, name in enumerate(("first", "second")):
        path = tmp_path / f"{name}.dvcproj"
        window.services.opener.open([clip], path)
        qtbot.waitUntil(lambda: window.player.media is not None)
        window.services.draft_scheduler.schedule()
        assert (window.document.project.path, len(submitted)) == (path, count)
        assert "Drafting it will send its frames to 127.0.0.1" in window._no_events_text()
        press("Ctrl+D")
        assert len(submitted) == count + 1
        window.services.opener.about_to_close.emit()
        window.document.open(None)


def test_a_projects_choice_of_whisper_is_not_downloaded_unasked(
    new_window, project, tmp_path, qtbot, fill_in, monkeypatch
):
    monkeypatch.setattr("dvcapp.system.downloads.find_downloaded", lambda spec: None)
    editing.update_settings(project, speech_model="small", use_speech=True)
    video = ffmpeg("-f lavfi -i color=teal:160x96:5 -f lavfi -i sine -t 2 {}", tmp_path / "a.mp4")
    window = new_window(video, project=project.path, speech=True)
    qtbot.waitUntil(lambda: bool(window.messages.messages))
    assert "would download whisper-small (967 MB)" in window.messages.messages[0]
    assert window.services.jobs.runner.jobs == []
    fill_in(window, "hints")
    assert [job.model for job in window.services.jobs.runner.jobs] == ["small"]


def test_a_prompt_is_tried_before_it_is_saved(window, in_dialog, press, qtbot, project):
    jobs = window.services.jobs
    paragraph = PROMPT_PRESETS["paragraph"].text

    def edit(dialog):
        assert not dialog.message.isVisible()
        press("Down", "Down")
        assert dialog.prompt.toPlainText() == paragraph
        assert "one short English sentence" in dialog.message.text()
        dialog.frames.setValue(5)
        dialog.try_button.click()
        job = jobs.runner.jobs[-1]
        assert (job.spans, job.prompt_context.prompt) == ((span(0, 4),), paragraph)
        finish_job(window, qtbot, draft(0, 4, "A <b>red</b> wall."), Finished())
        dialog.try_button.click()
        finish_job(window, qtbot, Failed(UserError("It", "broke", "Mend it.")))
        report = dialog.report.toPlainText()
        assert (
            report.index("It: broke") < report.index("A <b>red</b> wall.") < report.index("All is")
        )
        assert project.settings.prompt == ""

        dialog.prompt.setPlainText("x" * 4001)
        assert "the limit is 4,000" in dialog.message.text()
        assert not dialog.try_button.isEnabled()
        dialog.prompt.setPlainText("Name the colour.")
        assert dialog.preset.currentText() == "Custom"
        dialog.try_button.click()  # closing the dialog withdraws it
        press("Return")

    in_dialog("Ctrl+Shift+G", edit)
    qtbot.waitUntil(lambda: jobs.current is None)
    assert (project.settings.prompt, project.settings.frames_per_event) == ("Name the colour.", 5)
    assert len(project.runs.for_video(window.document.video.id)) == 1
    assert window.document.events[0].text == "All is red."


def test_names_of_models_are_compared_as_they_are_typed(window, fill_in, listener):
    names = {"first": "openai:org//a/./b", "second": "openai:qwen3-vl:8b"}
    assert "no server is chosen" in fill_in(window, "compare", **names)
    assert "will be sent to 127.0.0.1" in fill_in(window, "compare", server=listener.url, **names)
    assert [model.name for model in window.services.comparison.models] == list(names.values())
    assert listener.calls == []


def test_a_broken_plugin_is_reported_in_the_window(window, caplog):
    registry = PluginRegistry("dvcapp.formats", {})
    registry.installed = {"lost": "an_absent_module:FORMAT"}
    with caplog.at_level(logging.WARNING):
        registry.load_all()
    [message] = window.messages.messages
    assert message.startswith('The plug-in "lost": an_absent_module:FORMAT could not be loaded')
