"""Three or more annotators are settled by vote or by preference, and measured as a team."""

import json
import random
from pathlib import Path

import pytest
from helpers import add_run, add_video, draft

from dvcapp import api
from dvcapp.core.annotation.fields import Choice, Field, FieldType
from dvcapp.core.annotation.schema import Schema, Track
from dvcapp.core.quality.adjudication import find_cases, open_cases
from dvcapp.core.quality.case_cache import CaseCache
from dvcapp.core.quality.consensus import adjudicate
from dvcapp.core.quality.team_agreement import krippendorff_alpha
from dvcapp.workflows import editing

ACCEPT, REJECT = {}, None
OPEN = "open"
RUNS, JUMPS = {"caption": "A dog runs."}, {"caption": "A dog jumps."}


@pytest.fixture
def run(dvcapp, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(name, *rest):
        status, out, err = dvcapp(name, "-p", project.path, *rest)
        assert status == 0, err
        return json.loads(out) if "--json" in rest else out + err

    return command


def vote(project, *ballots, video="v"):
    """Have annotators a, b, c… accept a draft with these changes, or reject it."""
    add_run(project, add_video(project, video), [draft(2, 8, "A dog walks.")])
    for name, changes in zip("abcde", ballots, strict=False):
        with api.open_project(project.path, annotator=name) as work:
            [event] = work.drafts(video)
            if changes is REJECT:
                work.reject(event)
            else:
                work.accept(event, **changes)


def consensus(project):
    events = api.open_project(project.path, annotator="consensus").events()
    return [(e.start, e.end, e.caption) for e in events if e.status in ("accepted", "edited")]


@pytest.mark.parametrize(
    ("ballots", "expected"),
    [
        ((ACCEPT, RUNS, RUNS), [(2, 8, "A dog runs.")]),
        ((RUNS, ACCEPT, ACCEPT), [(2, 8, "A dog walks.")]),
        ((RUNS, REJECT, REJECT), []),
        ((REJECT, {"caption": "a dog runs"}, RUNS, RUNS, JUMPS), [(2, 8, "A dog runs.")]),
        (({"end": 6.0}, {"end": 6.3}, {"end": 6.1}), [(2, 6.1, "A dog walks.")]),
        ((RUNS | {"end": 5}, RUNS | {"start": 4}, JUMPS | {"end": 5}), [(2, 5, "A dog runs.")]),
        ((ACCEPT, RUNS, JUMPS), OPEN),
        ((RUNS, JUMPS, REJECT), OPEN),
        (({"end": 4}, {"end": 6}, ACCEPT), OPEN),
        ((RUNS, RUNS, JUMPS, JUMPS), OPEN),
        ((RUNS, REJECT), OPEN),
        (({"end": 2.1}, {"start": 2.3, "end": 2.4}, REJECT), OPEN),
    ],
)
def test_what_a_vote_keeps(run, project, ballots, expected):
    vote(project, *ballots)
    left = run("settle", "--majority", "--json")
    assert (OPEN if left else consensus(project)) == expected


def test_fields_are_voted_on_and_tracks_stay_apart(run, project):
    camera = Field("camera", FieldType.CHOICE, (Choice("pan"), Choice("zoom")))
    editing.update_settings(project, schema=Schema((Track("", fields=(camera,)), Track("sound"))))
    pan, zoom = ({"fields": {"camera": name}} for name in ("pan", "zoom"))
    vote(project, RUNS | pan, RUNS | zoom, JUMPS | zoom)
    for name in "ab":
        work = api.open_project(project.path, annotator=name)
        work.add_event("v", 2, 8, "It barks.", track="sound")
    teams = run("agreement", "--team", "--json")
    assert [(each["track"], each["all_agree"], each["majority"]) for each in teams] == [
        ("", 0, 1),
        ("sound", 1, 0),
    ]
    assert teams[0]["field_alphas"] == {"camera": pytest.approx(0)}
    assert run("settle", "--majority", "--json") == []
    events = api.open_project(project.path, annotator="consensus").events()
    assert sorted((event.track, event.caption, event.fields) for event in events) == [
        ("", "A dog runs.", {"camera": "zoom"}),
        ("sound", "It barks.", {}),
    ]


def test_a_preference_is_previewed_spares_flags_and_is_undone_in_one_step(run, project, dvcapp):
    vote(project, ACCEPT, RUNS, JUMPS, video="1")
    vote(project, RUNS, RUNS, JUMPS, video="2")
    vote(project, ACCEPT, RUNS, video="3")
    vote(project, ACCEPT, RUNS, JUMPS, video="4")
    work = api.open_project(project.path, annotator="a")
    work.flag(work.events("4")[0], "Is it a dog?")
    [flagged] = find_cases(*project.load_annotations(project.require_video("4")))
    assert "\nFlagged. " in flagged.summary
    rules = "--majority", "--prefer", "c", "--prefer", "b"

    preview = run("settle", *rules, "--dry-run")
    assert "kept as c has it: 0:02.000–0:08.000 A dog jumps." in preview
    assert "This settles 3 of 4 open cases" in preview
    assert consensus(project) == []
    assert [case["video_id"] for case in run("settle", *rules, "--json")] == ["4"]
    assert [text for _, _, text in consensus(project)] == ["A dog jumps.", *["A dog runs."] * 2]
    run("undo")
    assert len(run("settle", "--json")) == 4
    assert len(run("settle", "--prefer", "a", "--video", "2", "--dry-run", "--json")) == 1
    assert dvcapp("settle", "-p", project.path, "--prefer", "nobody")[0] == 1


def test_the_team_and_its_members_are_measured(run, project):
    vote(project, ACCEPT, ACCEPT, ACCEPT, video="1")
    vote(project, RUNS, RUNS, REJECT, video="2")
    vote(project, ACCEPT, RUNS, JUMPS, video="3")
    [team] = run("agreement", "--team", "--json")
    assert [team[key] for key in ("cases", "all_agree", "majority", "no_majority")] == [3, 1, 1, 1]
    assert [member["with_majority"] for member in team["members"]] == [1, 1, 0.5]
    # Accepted 4 times, edited 4 times and rejected once, with 4 disagreements within drafts.
    assert team["draft_alpha"] == pytest.approx(1 - 4 / ((81 - 16 - 16 - 1) / 8))
    assert len(run("agreement", "--json")) == 3
    report = run("agreement")
    assert "The whole team" in report
    assert (report.count("Unmatched"), report.count("not in a matched pair")) == (3, 1)


def test_the_cache_of_cases_follows_choices_and_their_undoing(project):
    add_run(project, add_video(project), [draft(n, n + 1, "It is.") for n in range(8)])
    for name in "ab":
        with api.open_project(project.path, annotator=name) as work:
            for each in work.drafts():
                work.accept(each, caption=name)
    generator = random.Random(0)
    states = project.load_annotations()
    cases, cache = find_cases(states[0]), CaseCache()
    for _ in range(60):
        assert cache.open_cases(states[-1]) == open_cases(states[-1])
        case = generator.choice(cases)
        assert cache.was_settled_before(case) == (case not in open_cases(states[-1]))
        if len(states) > 1 and generator.random() < 0.45:
            states.pop()
        else:
            revisions = adjudicate(states[-1], [(case, generator.choice(case.choices))])
            states.append(states[-1].with_revisions("consensus", revisions))


def test_alpha_is_one_for_agreement_and_skips_lone_values():
    assert krippendorff_alpha(["aa", "bbb", "c"]) == 1
    assert krippendorff_alpha(["ab", "ab"]) == pytest.approx(-0.5)
    assert krippendorff_alpha(["aa", "b"]) is None


def annotate(package, name, truth):
    """Write each event as `truth` has it for this annotator, with boundaries a little off."""
    generator = random.Random(name)
    with api.open_project(package) as work:
        for video in work.videos():
            drafts = work.drafts(video)
            for index, versions in enumerate(truth[video.video_id]):
                caption = versions[name]
                start, end = (10 * index + at + generator.uniform(-0.2, 0.2) for at in (1, 9))
                if not drafts and caption:
                    work.add_event(video, start, end, caption)
                elif drafts and caption:
                    is_retimed = generator.random() < 0.3
                    work.accept(drafts[index], caption=caption, end=end if is_retimed else None)
                elif drafts:
                    work.reject(drafts[index])
            work.finish(video)


@pytest.mark.parametrize("video_count", [30, pytest.param(900, marks=pytest.mark.long)])
def test_a_lead_opens_only_the_three_way_disagreements(run, video_count):
    generator = random.Random(0)
    captions = ["A dog walks."] * 4 + ["A dog runs.", "A cat hides.", None]
    truth = {
        f"v{n}": [{name: generator.choice(captions) for name in "abc"} for _ in range(4)]
        for n in range(video_count)
    }
    rows = [f"{v},{10 * n + 1},{10 * n + 9},A dog walks." for v in truth for n in range(4)]
    Path("drafts.csv").write_text("\n".join(["video_id,start,end,caption", *rows]))
    run("import", "drafts.csv", "--drafts")
    run("package", "--to", "a", "--to", "b", "--to", "c", "--shared", 1, "-o", "out")
    for name in "abc":
        annotate(f"out/{name}.dvcproj", name, truth)

    run("merge", *Path("out").iterdir())
    left = run("settle", "--majority", "--json")
    three_way = []
    expected = {}
    for video, events in truth.items():
        for index, versions in enumerate(events):
            votes = list(versions.values())
            if len(set(votes)) == 3:
                three_way.append(video)
            expected[video, index] = max(votes, key=votes.count)  # a's, if all differ
    assert sorted(case["video_id"] for case in left) == sorted(three_way) != []

    run("settle", *(f"--take={case['case']}=a" for case in left))
    run("random-split")
    run("check", "--strict")
    run("export", "-f", "jsonl", "-o", "v1.jsonl", "--manifest", "1.0")
    published = map(json.loads, Path("v1.jsonl").read_text().splitlines())
    kept = {(row["video_id"], int(row["start"] // 10)): row["caption"] for row in published}
    assert kept == {key: caption for key, caption in expected.items() if caption}
    assert json.loads(Path("v1.manifest.json").read_text())["annotators"] == ["consensus"]
    print(f"{len(left)} of {len(expected)} events were settled by hand.")
