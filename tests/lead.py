"""A dataset lead's project, and what two annotators do with their packages."""

from dataclasses import replace

from helpers import accepted, add_run, conclude, draft, record, span, write_video

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import VideoDecision
from dvcapp.media.probe import probe
from dvcapp.store.project import Project
from dvcapp.workflows.videos import register_video

DRAFTS = (0, 2, "All is red."), (2, 4, "All is green."), (4, 8, "All is blue.")
ODD_TEXT = 'She says, "<b>piñata</b>" --> & laughs.'


def prepare(project, folder):
    """Enter ten drafted videos of 8 s."""
    for n in range(10):
        file = write_video(folder / f"v{n}.mp4", [(20 * n, 30, 30), (30, 200, 20 * n)], 100)
        add_run(
            project,
            register_video(project, probe(file), f"v{n}", print),
            [draft(*d) for d in DRAFTS],
        )


def annotate(first_package, second_package):
    """Do the work of "a" and "b". Return the names of the shared videos: drafted, and blind."""
    with Project(first_package) as a, Project(second_package) as b:
        shared = {v.name for v in a.videos.all()} & {v.name for v in b.videos.all()}
        [drafted] = [
            w.video.name for w in a.load_annotations() if w.video.name in shared and w.runs
        ]
        [blind] = shared - {drafted}
        for name, package in (("a", a), ("b", b)):
            for video in package.videos.all():
                events = package.load_events(video.id, name)
                own = {drafted: _corrected, blind: _written}.get(video.name, _accepted)
                record(package, name, video.id, "Work", own(name, events))
                conclude(package, name, video.id, "Finish", VideoDecision("finished"))
    return drafted, blind


def _accepted(_, events):
    return [edits.accept(event) for event in events]


def _corrected(name, events):
    """Both accept the first; one retimes the second and one rewords it; one splits the third."""
    red, green, blue = events
    if name == "a":
        green, blue = accepted(green), accepted(blue)
        return [edits.accept(red), edits.retime(green, span(2, 3.5)), *edits.split(blue, 6_000_000)]
    return [edits.accept(red), edits.reword(green, ODD_TEXT), edits.reword(blue, "All is navy.")]


def _written(name, _):
    own = {"a": [(0, 4, "It is dark."), (6, 9, "It ends with a")], "b": [(0, 5, "It is red.")]}
    return [replace(edits.add(span(start, end)), text=text) for start, end, text in own[name]]
