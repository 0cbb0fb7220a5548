"""The overview counts each person's work at the time when it was done."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from helpers import add_run, add_video, draft

from dvcapp import api

MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)


@pytest.fixture
def at(monkeypatch):
    """Return a function that sets the time of the next edits, in minutes from Monday morning."""

    def set_time(minutes):
        time = (MONDAY + timedelta(minutes=minutes)).isoformat(timespec="milliseconds")
        monkeypatch.setattr("dvcapp.store.edit_log.utc_now_iso", lambda: time)

    return set_time


def test_pace_leaves_out_breaks_and_drafts_count_on_their_day(project, dvcapp, at, tmp_path):
    for name in "one", "two", "three":
        add_run(project, add_video(project, name), [draft(n, n + 1, "It is.") for n in range(4)])
    ann = api.open_project(project.path, annotator="ann")
    for minutes, each in zip((0, 2, 200, 204), ann.drafts("one"), strict=True):
        at(minutes)
        ann.accept(each)
    ann.finish("one")
    first, second, third, _ = ann.drafts("two")
    at(24 * 60)
    ann.reject(first)
    at(24 * 60 + 4)
    ann.accept(second, caption="It was.")
    ann.accept(third)
    ann.undo()
    with api.open_project(project.path, annotator="_bot $x$") as bot:
        for each in bot.drafts():
            bot.accept(each)

    options = "--json", "--period", "day", "-o", tmp_path / "plots.svg"
    report = json.loads(dvcapp("overview", "-p", project.path, *options)[1])
    assert (report["videos"], report["videos_done"]) == (3, 1)
    total = report["annotators"]["ann"]
    assert (total["events"], total["events_per_hour"]) == (6, pytest.approx(36))
    days = [(day["start"][:10], day["videos"], day["accepted"]) for day in total["periods"]]
    assert days == [("2026-03-02", 1, 1), ("2026-03-03", 0, 0)]
    assert report["annotators"]["_bot $x$"]["events_per_hour"] is None
    assert [day["decided"] for day in report["models"]["test"]["periods"]] == [4, 14]
    plots = (tmp_path / "plots.svg").read_text()
    assert all(text in plots for text in ("Events an hour, by day", ">ann<", "_bot $x$"))


def test_a_project_without_work_has_empty_plots(project, dvcapp, tmp_path):
    add_video(project)
    status, out, _ = dvcapp("overview", "-p", project.path, "-o", tmp_path / "plots.svg")
    assert (status, out) == (0, "Videos finished or skipped: 0 of 1.\n")
    assert "Nothing to show yet" in (tmp_path / "plots.svg").read_text()
