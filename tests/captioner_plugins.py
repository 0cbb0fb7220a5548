"""Captioner plug-ins for the tests, both working and faulty, and a fixture that installs them."""

import json
import sys

import pytest

from dvcapp.plugins import CAPTIONERS
from dvcapp.runner.local import LocalRunner

SOURCE = """
import os

from dvcapp.api import CaptionerBackend, UserError


class Plain:
    def __init__(self, context):
        self.word = context.location or "Event"

    def caption(self, spans, context):
        for span in spans:
            yield f" {self.word}\\nat {span.seconds[0]:g}. {context.topic}"


class Able(Plain):
    def caption(self, spans, context):
        context.warn("It is dark.")
        for span in spans:
            shapes = [frame.shape for frame in context.frames(span, 2, (8, 6))]
            yield f"{context.topic} {context.glossary} {context.speech(span)!r} {shapes}"

    def suggest(self, span, known_captions, context):
        yield known_captions[0]
        while True:
            yield "Another."


class Obedient(Plain):
    def caption(self, spans, context):
        for span in spans:
            yield f"{context.frames_per_event}: {context.instruction(span)}"


class Faulty:
    def __init__(self, context):
        self.fault = context.location
        if self.fault == "import":
            import a_missing_library
        if self.fault == "refusal":
            raise UserError("The weights", "they are missing", "Download them.")

    def caption(self, spans, context):
        outputs = {"few": ["A."], "many": ["A."] * 3, "text": "AB", "none": None, "number": [1, 2]}
        return outputs[self.fault]


def identify(location):
    if location == "refused":
        raise UserError(location, "there is no such model", "Check its name.")
    if location == "crash":
        raise KeyError("weights")
    return os.environ.get("PLAIN_VERSION", "v1")


PLAIN = CaptionerBackend(title="Plain", load=Plain, location_help="a word", identify=identify)
ABLE = CaptionerBackend(
    title="Able", load="test_backends:Able", supports_suggestions=True, supports_prompt_context=True
)
OBEDIENT = CaptionerBackend(title="Obedient", load=Obedient, supports_prompts=True)
FAULTY = CaptionerBackend(title="Faulty", load=Faulty, location_help="a fault")
BOASTFUL = CaptionerBackend(title="Boastful", load=Plain, supports_suggestions=True)
"""
ENTRY_POINTS = """
[dvcapp.captioners]
plain = test_backends:PLAIN
able = test_backends:ABLE
obedient = test_backends:OBEDIENT
faulty = test_backends:FAULTY
boastful = test_backends:BOASTFUL
absent = an_absent_module:BACKEND
mistyped = test_backends:Plain
fast = test_backends:PLAIN
"""


def forget_plugins():
    """Return to the state of a program that has just started."""
    vars(CAPTIONERS).pop("installed", None)
    sys.modules.pop("test_backends", None)


@pytest.fixture
def installed_plugins(tmp_path, monkeypatch):
    """Lay the plug-ins out as pip would, and run the commands' jobs in this process."""
    from dvcapp.engine.worker import Worker

    site = tmp_path / "site"
    metadata = site / "backends-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: backends\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    (site / "test_backends.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(site)
    monkeypatch.chdir(tmp_path)
    worker = Worker()

    def replies(runner, job):
        sent = []
        outcome = worker.run(job, sent.append, lambda: False)
        return [*sent, outcome]

    monkeypatch.setattr(LocalRunner, "start", lambda runner: None)
    monkeypatch.setattr(LocalRunner, "replies", replies)
    forget_plugins()
    yield
    forget_plugins()


@pytest.fixture
def analyze_with(installed_plugins, dvcapp, project, clip, tmp_path):
    """Return a function that drafts two segments of the clip with a model."""
    segments = tmp_path / "segments.json"
    segments.write_text(json.dumps({"clip": {"duration": 12, "timestamps": [[8, 12], [0, 4]]}}))

    def run(model, *options):
        options = "--model", model, "--segments", segments, *options
        return dvcapp("analyze", clip, "-p", project.path, *options)

    return run
