"""A researcher's twelve steps: two small trained models, through the real model process."""

import csv
import json
from pathlib import Path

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
def settle(window, qtbot):
    def wait():
        parts = window.services
        qtbot.waitUntil(lambda: parts.jobs.current is not None)
        qtbot.waitUntil(lambda: not parts.jobs.current and parts.comparison.ready, timeout=120_000)
        assert window.messages.messages == []

    return wait


def test_a_researchers_day(window, fill_in, press, settle, qtbot, monkeypatch, dvcapp, project):
    choosing_and_running(window, fill_in, press, settle, qtbot)
    reading_alpha(window, press, settle)
    reading_attention(window, press, qtbot)
    monkeypatch.setattr(questions, "ask_figure", lambda *_: Path("out/figure.svg"))
    exporting(window, press, qtbot, dvcapp)
    changing_things(window, fill_in, press, settle, project)
    plotting(window, press, qtbot, monkeypatch, dvcapp)


def choosing_and_running(window, fill_in, press, settle, qtbot):
    parts, ranking = window.services, window.workbench.ranking
    refusal = fill_in(window, "compare", first="base.safetensors", second="fast")
    assert "it reads dinov2 (768) features and base reads i3d (12)" in refusal
    assert not parts.comparison.models
    cards = fill_in(window, "compare", first="base.safetensors", second="pam.safetensors")
    sha256 = parts.comparison.models[1].sha256
    assert f"pam: MART, KM, b = 0.55; i3d (12); seed 3; SHA-256 {sha256[:12]}" in cards
    assert "base: MART, no PAM" in window.workbench.inspector_page.footer.text()
    press("Ctrl+Shift+B")
    settle()
    for row in ranking.rows:
        base, pam = row.results
        assert (base.draft.span, base.context, base.handling) == (
            pam.draft.span,
            pam.context,
            pam.handling,
        )
        assert len(base.context) == 3
    press("Ctrl+Shift+B")
    qtbot.waitUntil(lambda: "there already" in window.status.announcement.text())
    assert [event.status for event in parts.document.events] == ["imported"] * 3

    gains = [row.difference for row in ranking.rows]
    assert (len(gains), gains) == (6, sorted(gains, reverse=True))
    assert "over 6 segments of 2 videos" in ranking.totals.text()
    ranking.order.setCurrentIndex(1)
    assert [row.difference for row in ranking.rows] == gains[::-1]
    ranking.order.setCurrentIndex(0)
    ranking.go_to(1)
    press("[")
    segment, bench = ranking.rows[0].segment, window.workbench
    assert (parts.document.video.name, parts.document.selected.span) == (
        segment.video.name,
        segment.span,
    )
    assert bench.inspector_page.header.text().startswith(
        f"Reference: {segment.references[0]}\nThis segment ranks 1 of 6"
    )
    assert all(
        each.isVisible() for each in (bench.video_view, bench.inspector_page.header, bench.alpha)
    )


def reading_alpha(window, press, settle):
    panel, study = window.workbench.alpha, window.services.traces
    base, pam = panel.heatmaps  # two sentences have no difference
    assert base.grid.changed_words | pam.grid.changed_words
    assert base.scale == pam.scale
    assert base.scale.low == -base.scale.high
    press(".")
    assert f"α {base.words[0].alphas[0]:.4f} in layer.0.memory" in window.status.announcement.text()
    assert "runners-up" in window.workbench.inspector_page.footer.text()
    press("Shift+W")
    settle()
    base, pam, difference = panel.heatmaps
    assert {p.result.draft.text for p in study.traces} == {window.document.selected.text}
    alphas = (np.array([word.alphas for word in each.words]) for each in (base, pam, difference))
    assert -next(alphas) + next(alphas) == pytest.approx(next(alphas))


def reading_attention(window, press, qtbot):
    timeline, event = window.workbench.timeline, window.document.selected
    [place] = [box for *which, box in window.workbench.alpha.word_rects() if which == [1, 1]]
    qtbot.mouseClick(
        window.workbench.alpha, Qt.MouseButton.LeftButton, pos=place.center().toPoint()
    )
    press("Q", "Shift+Q", "Shift+Q")
    [strip], lane, (_, detail) = (
        timeline.attention.series,
        timeline.attention,
        window.services.trace_view.selected_trace,
    )
    assert "layer.0.memory, head 1" in lane.legend
    assert strip.values.tolist() == detail.attention_maps[0].weights[1, 1].tolist()
    assert set(np.diff(strip.spans_us).ravel()) == {2_560_000}
    press("Shift+L")
    qtbot.wait(50)
    assert timeline.alpha.titles == ["α 0", "Derived α 0", ""]
    time_us = event.span.centres(1)[0]

    def point(lane):
        return timeline.graph.mapFromScene(lane.mapToScene(QPointF(lane.viewport.x(time_us), 6)))

    moments = timeline.alpha.rows[False, "layer.0.memory"][-1][0]
    alpha = moments.values[np.searchsorted(moments.spans_us[:, 1], time_us)]
    drawn = timeline.graph.viewport().grab().toImage().pixelColor(point(timeline.alpha))
    assert drawn == alpha_colour(timeline.alpha.scale, alpha)
    qtbot.mouseClick(timeline.graph.viewport(), Qt.MouseButton.LeftButton, pos=point(lane))
    assert abs(window.player.time_us - time_us) < 100_000


def exporting(window, press, qtbot, dvcapp):
    press("Ctrl+Shift+F")
    qtbot.waitUntil(lambda: not window.services.tasks.is_running, timeout=60_000)
    picture, shown = Path("out/figure.svg").read_text(), window.workbench.alpha.heatmaps
    assert 'width="252pt"' in picture
    assert all(f">{word.text}</text>" in picture for word in shown[0].words)
    assert picture.count("<image") == 5  # three frames, and two colour bars
    rows = [
        r
        for r in csv.DictReader(Path("out/figure.csv").read_text().splitlines())
        if r["quantity"][:4] == "word"
    ]
    drawn = [word.alphas[n] for each in shown for n in (0, 1) for word in each.words]
    assert [float(row["value"]) for row in rows] == drawn
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    Path("out/figure.svg").unlink()
    assert dvcapp("figure", "out/figure.recipe.json")[0] == 0
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    assert dvcapp("figure", "out/figure.recipe.json", "-o", "wide.pdf", "--width", 7)[0] == 0
    assert b"/FontFile2" in Path("wide.pdf").read_bytes()


def changing_things(window, fill_in, press, settle, project):
    panel, document = window.workbench.alpha, window.document
    old = [each.result.draft for each in window.services.traces.traces]
    press("O")
    assert [heatmap.stale for heatmap in panel.heatmaps[:2]] == [True, True]
    press("W")
    settle()
    assert not any(heatmap.stale for heatmap in panel.heatmaps)
    assert {each.result.draft.span for each in window.services.traces.traces} == {
        document.selected.span
    }
    assert all(
        any(draft in run.drafts for run in project.runs.for_video(document.video.id))
        for draft in old
    )
    press("Return", "Ctrl+A", text="A box.")
    press("Return")
    assert panel.heatmap.stale
    press("Ctrl+Z", "Ctrl+Z", "Shift+W")
    fill_in(window, "experiment", **{"layer.1.memory": True, "picture": True})
    settle()
    assert panel.heatmaps[2].matrix.title == "pam, PAM off in layer.1.memory, picture muted"


def plotting(window, press, qtbot, monkeypatch, dvcapp):
    press("Ctrl+Shift+P")
    plots = window.action_context.figures.plots

    def chart(name):
        plots.plot.setCurrentText(PLOT_TITLES[name])
        plots.refresh()
        qtbot.waitUntil(lambda: plots.ready)
        return plots.canvas.chart

    assert [(m.series, m.y.count) for m in chart("layers").means] == [("base", 6)] * 2 + [
        ("pam", 6)
    ] * 2
    assert [mean.x for mean in chart("margins").means] == [0.55]
    assert [mean.x for mean in chart("seeds").means] == ["MART, no PAM", "MART, KM, b = 0.55"]
    assert {mean.x for mean in chart("categories").means} == {"first kind", "second kind"}
    assert chart("edits") is None
    assert "needs reviewed drafts" in plots.status.text()
    scores = chart("score")
    assert "computed over 6 segments of 2 videos" in " ".join(scores.notes)
    dot = next(d for d in scores.points if d.video != window.document.video.name)
    x, y = plots.canvas.figure.axes[0].transData.transform((dot.x, dot.y))
    place = QPointF(x, plots.canvas.height() - y).toPoint()
    qtbot.mouseClick(plots.canvas, Qt.MouseButton.LeftButton, pos=place)
    assert (window.document.video.name, window.document.selected.span) == (dot.video, dot.span)
    monkeypatch.setattr(questions, "ask_figure", lambda *_: Path("score.png"))
    plots.export.click()
    qtbot.waitUntil(lambda: not window.services.tasks.is_running, timeout=60_000)
    arrays = np.load("score.npz")
    assert arrays["y"][arrays["quantity"] == "dot"].tolist() == [dot.y for dot in scores.points]
