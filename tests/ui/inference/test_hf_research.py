"""Forcing a sentence and comparing `hf:` models in the window, with the real model process."""

import pytest
import tiny_hf_models

from dvcapp.ui.inspector.trace_controller import Experiment
from dvcapp.workflows import editing


@pytest.mark.long
def test_forcing_and_comparing(dvcapp, project, clip, tmp_path, new_window, fill_in, press, qtbot):
    first, second = (
        f"hf:{tiny_hf_models.write_model(family, tmp_path / family, stops_early=True)}"
        for family in ("qwen3_5", "llava_onevision")
    )
    dvcapp("analyze", clip, "-p", project.path, "--model", first, "--prompt", "Name it.")
    editing.update_settings(project, prompt="Say what happens.")
    window = new_window(project.path)
    qtbot.waitUntil(lambda: window.player.shown_index == 0)
    services = window.services

    def shown_after_jobs():
        qtbot.waitUntil(lambda: services.jobs.current is not None, timeout=30_000)
        qtbot.waitUntil(
            lambda: not services.jobs.current and not services.traces.missing, timeout=90_000
        )
        return [trace.result for trace in services.traces.traces]

    services.traces.run_experiment(Experiment(sentence="A red screen."))
    forced = shown_after_jobs()[-1]
    assert (forced.draft.text, forced.run.provenance["prompt"]) == ("A red screen.", "Name it.")

    fill_in(window, "compare", first=first, second=second)
    services.traces.run_experiment(Experiment(sentence="A red screen."))
    results = shown_after_jobs()
    assert [result.draft.text for result in results] == ["A red screen."] * 2
    assert {result.run.provenance["prompt"] for result in results} == {"Say what happens."}
    assert all("measured, no PAM" in result.title for result in results)

    services.traces.run_experiment(Experiment())
    press("Ctrl+Shift+B")
    shown_after_jobs()
    qtbot.waitUntil(lambda: len(window.workbench.ranking.rows) == len(window.document.events))
    assert len(window.workbench.alpha.heatmaps) >= 2
