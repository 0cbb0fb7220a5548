"""A researcher compares two small trained models in the window, with the real model process."""

import csv
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import toys
from helpers import write_video
from PySide6.QtCore import QPointF, Qt

from dvcapp.core.progress import NullReporter
from dvcapp.core.traces.charts import PLOT_TITLES
from dvcapp.engine.papers.training.train import train
from dvcapp.ui.dialogs import questions
from dvcapp.ui.widgets.heatmap import alpha_colour

EVENTS = {"first": [(2, 1), (0, 0), (1, 1)], "second": [(0, 1), (1, 0), (2, 0)]}


@pytest.fixture
def window(toy_data, new_window, project, tmp_path, monkeypatch, dvcapp, qtbot):
    monkeypatch.chdir(tmp_path)
    for name, changes in {
        "base": {"epochs": 1, "learning_rate": 0.001},
        "pam": {"epochs": 4, "post_attention": "km", "seed": 3},
    }.items():
        train(toys.job(toy_data, Path(f"{name}.safetensors"), "mart", **changes), NullReporter())
    labels = {}
    for name, events in EVENTS.items():
        toys.write_features(tmp_path, name, events, seed=99)
        write_video(tmp_path / f"{name}.mp4", [(0, 0, 200), (200, 0, 0), (0, 200, 0)], 192)
        labels[name] = {
            "category": f"{name} kind",
            "timestamps": [[k * toys.EVENT_S, (k + 1) * toys.EVENT_S] for k in range(3)],
            "sentences": [f"A {toys.COLOURS[c]} box {toys.SOUNDS[s]}." for c, s in events],
        }
    Path("labels.json").write_text(json.dumps(labels))
    dvcapp("import", "labels.json", "-p", project.path, "--annotator", "me")
    dvcapp("relink", ".", "-p", project.path)
    opened = new_window(project.path)
    qtbot.waitUntil(lambda: opened.player.shown_index == 0)
    return opened


@pytest.fixture
def wait_for_jobs(window, qtbot):
    """Wait until jobs have started and ended without a message, and the table is rebuilt."""

    def wait():
        services = window.services
        qtbot.waitUntil(lambda: services.jobs.current is not None)
        qtbot.waitUntil(
            lambda: not services.jobs.current and services.comparison.ready, timeout=120_000
        )
        assert window.messages.messages == []

    return wait


def test_a_researchers_day(
    window, fill_in, press, wait_for_jobs, qtbot, monkeypatch, dvcapp, project
):
    choosing_and_running(window, fill_in, press, wait_for_jobs, qtbot)
    reading_alpha(window, press, wait_for_jobs)
    reading_attention(window, press, qtbot)
    monkeypatch.setattr(questions, "ask_figure", lambda *_: Path("out/figure.svg"))
    exporting(window, press, qtbot, dvcapp)
    editing_and_ablating(window, fill_in, press, wait_for_jobs, project)
    plotting(window, press, qtbot, monkeypatch, dvcapp)


def choosing_and_running(window, fill_in, press, wait_for_jobs, qtbot):
    services = window.services
    ranking = window.workbench.ranking
    refusal = fill_in(window, "compare", first="base.safetensors", second="fast")
    assert "it reads dinov2 (768) features and base reads i3d (12)" in refusal
    assert not services.comparison.models
    preview = fill_in(window, "compare", first="base.safetensors", second="pam.safetensors")
    sha256 = services.comparison.models[1].sha256
    assert f"pam: MART, KM, b = 0.55; i3d (12); seed 3; SHA-256 {sha256[:12]}" in preview
    assert "base: MART, no PAM" in window.workbench.inspector_page.footer.text()
    press("Ctrl+Shift+B")
    wait_for_jobs()
    for row in ranking.rows:
        base, pam = row.results
        assert base.draft.span == pam.draft.span
        assert base.context == pam.context
        assert base.options == pam.options
        assert len(base.context) == 3
    press("Ctrl+Shift+B")
    qtbot.waitUntil(lambda: "nothing to run" in window.status.announcement.text())
    assert [event.status for event in services.document.events] == ["imported"] * 3

    gains = [row.difference for row in ranking.rows]
    assert len(gains) == 6
    assert gains == sorted(gains, reverse=True)
    assert "over 6 segments of 2 videos" in ranking.totals.text()
    ranking.order.setCurrentIndex(1)
    assert [row.difference for row in ranking.rows] == gains[::-1]
    ranking.order.setCurrentIndex(0)
    ranking.go_to(1)
    press("[")
    segment = ranking.rows[0].segment
    workbench = window.workbench
    assert services.document.video.name == segment.video.name
    assert services.document.selected.span == segment.span
    assert workbench.inspector_page.header.text().startswith(
        f"Reference: {segment.references[0]}\nThis segment ranks 1 of 6"
    )
    for widget in (workbench.video_view, workbench.inspector_page.header, workbench.alpha):
        assert widget.isVisible()


def reading_alpha(window, press, wait_for_jobs):
    panel = window.workbench.alpha
    base, pam = panel.heatmaps  # two sentences have no difference
    assert base.matrix.changed_words | pam.matrix.changed_words
    assert base.scale == pam.scale
    assert base.scale.low == -base.scale.high
    press(".")
    assert f"α {base.words[0].alphas[0]:.4f} in layer.0.memory" in window.status.announcement.text()
    assert "runners-up" in window.workbench.inspector_page.footer.text()
    press("Shift+W")
    wait_for_jobs()
    base, pam, difference = panel.heatmaps
    traced_texts = {trace.result.draft.text for trace in window.services.traces.traces}
    assert traced_texts == {window.document.selected.text}
    assert alphas_of(pam) - alphas_of(base) == pytest.approx(alphas_of(difference))


def alphas_of(heatmap):
    return np.array([word.alphas for word in heatmap.words])


def reading_attention(window, press, qtbot):
    timeline = window.workbench.timeline
    event = window.document.selected
    [rect] = [rect for *indices, rect in window.workbench.alpha.word_rects() if indices == [1, 1]]
    qtbot.mouseClick(window.workbench.alpha, Qt.MouseButton.LeftButton, pos=rect.center().toPoint())
    press("Q", "Shift+Q", "Shift+Q")
    lane = timeline.attention
    [series] = lane.series
    _, detail = window.services.trace_view.selected_trace
    assert "layer.0.memory, head 1" in lane.legend
    assert series.values.tolist() == detail.attention_maps[0].weights[1, 1].tolist()
    assert set(np.diff(series.spans_us).ravel()) == {2_560_000}
    press("Shift+L")
    qtbot.wait(50)
    assert timeline.alpha.titles == ["α layer.0.memory", "Derived α layer.0.memory", ""]
    time_us = event.span.centres(1)[0]

    def point(lane):
        return timeline.graph.mapFromScene(lane.mapToScene(QPointF(lane.viewport.x(time_us), 6)))

    measured_row = next(iter(timeline.alpha.rows.values()))
    topmost = measured_row[-1].series
    assert topmost.name == "layer.0.memory"
    assert not topmost.is_derived
    alpha = topmost.values[np.searchsorted(topmost.spans_us[:, 1], time_us)]
    drawn = timeline.graph.viewport().grab().toImage().pixelColor(point(timeline.alpha))
    assert drawn == alpha_colour(timeline.alpha.scale, alpha)
    assert f"α = {alpha:.4f}" in tooltip_at(timeline.alpha, time_us)
    weight = series.values[np.searchsorted(series.spans_us[:, 1], time_us)]
    assert f"{weight:.4f}" in tooltip_at(lane, time_us)
    qtbot.mouseClick(timeline.graph.viewport(), Qt.MouseButton.LeftButton, pos=point(lane))
    assert abs(window.player.time_us - time_us) < 100_000


def tooltip_at(lane, time_us):
    """Hover over a time in a lane's first row, and return the tooltip."""
    position = QPointF(lane.viewport.x(time_us), 6)
    lane.hoverEvent(SimpleNamespace(isExit=lambda: False, pos=lambda: position))
    return lane.toolTip()


def exporting(window, press, qtbot, dvcapp):
    press("Ctrl+Shift+F")
    qtbot.waitUntil(lambda: not window.services.tasks.is_running, timeout=60_000)
    svg = Path("out/figure.svg").read_text()
    heatmaps = window.workbench.alpha.heatmaps
    assert 'width="252pt"' in svg
    assert all(f">{word.text}</text>" in svg for word in heatmaps[0].words)
    assert svg.count("<image") == 5  # three frames, and two colour bars
    table = csv.DictReader(Path("out/figure.csv").read_text().splitlines())
    rows = [row for row in table if row["quantity"].startswith("word_alpha")]
    drawn = [
        word.alphas[layer] for heatmap in heatmaps for layer in (0, 1) for word in heatmap.words
    ]
    assert [float(row["value"]) for row in rows] == drawn
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    Path("out/figure.svg").unlink()
    assert dvcapp("figure", "out/figure.recipe.json")[0] == 0
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    assert dvcapp("figure", "out/figure.recipe.json", "-o", "wide.pdf", "--width", 7)[0] == 0
    assert b"/FontFile2" in Path("wide.pdf").read_bytes()


def editing_and_ablating(window, fill_in, press, wait_for_jobs, project):
    panel = window.workbench.alpha
    document = window.document
    old = [trace.result.draft for trace in window.services.traces.traces]
    press("O")
    assert [heatmap.stale for heatmap in panel.heatmaps[:2]] == [True, True]
    assert "Press W to compute α" in window.workbench.inspector_page.header.text()
    press("W")
    wait_for_jobs()
    assert not any(heatmap.stale for heatmap in panel.heatmaps)
    assert {trace.result.draft.span for trace in window.services.traces.traces} == {
        document.selected.span
    }
    assert all(
        any(draft in run.drafts for run in project.runs.for_video(document.video.id))
        for draft in old
    )
    press("Return", "Ctrl+A", text="A box.")
    press("Ctrl+S", "Esc")
    assert panel.heatmap.stale
    press("Ctrl+Z", "Ctrl+Z", "Shift+W")
    fill_in(window, "experiment", **{"layer.1.memory": True, "picture": True})
    wait_for_jobs()
    assert panel.heatmaps[2].matrix.title == "pam, PAM off in layer.1.memory, picture muted"


def plotting(window, press, qtbot, monkeypatch, dvcapp):
    press("Ctrl+Shift+P")
    plots = window.action_context.figures.plots
    plots.resize(860, 660)  # its usual size, which the offscreen platform has no room for

    def chart(name):
        plots.plot.setCurrentText(PLOT_TITLES[name])
        plots.refresh()
        qtbot.waitUntil(lambda: plots.ready)
        return plots.canvas.chart

    sample_sizes = [(mean.series, mean.y.count) for mean in chart("layers").means]
    assert sample_sizes == [("base", 6), ("base", 6), ("pam", 6), ("pam", 6)]
    assert [mean.x for mean in chart("margins").means] == [0.55]
    assert [mean.x for mean in chart("seeds").means] == ["MART, no PAM", "MART, KM, b = 0.55"]
    assert {mean.x for mean in chart("categories").means} == {"first kind", "second kind"}
    assert chart("edits") is None
    assert "needs reviewed drafts" in plots.status.text()
    scores = chart("score")
    assert "computed over 6 segments of 2 videos" in " ".join(scores.notes)
    point = next(point for point in scores.points if point.video != window.document.video.name)
    x, y = plots.canvas.figure.axes[0].transData.transform((point.x, point.y))
    position = QPointF(x, plots.canvas.height() - y).toPoint()
    qtbot.mouseClick(plots.canvas, Qt.MouseButton.LeftButton, pos=position)
    assert window.document.video.name == point.video
    assert window.document.selected.span == point.span
    monkeypatch.setattr(questions, "ask_figure", lambda *_: Path("score.png"))
    plots.export.click()
    qtbot.waitUntil(lambda: not window.services.tasks.is_running, timeout=60_000)
    arrays = np.load("score.npz")
    assert arrays["y"][arrays["quantity"] == "dot"].tolist() == [point.y for point in scores.points]
