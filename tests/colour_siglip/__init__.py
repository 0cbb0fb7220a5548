"""The `siglip` fixture replaces SigLIP 2 with a model that knows four colours, and nothing else.

All other code is real, but jobs run in the test's own process.
"""

from collections import Counter, deque
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Cancelled, Failed, Finished, Progress
from dvcapp.grounding.calibration import load_calibration, unit_length

COLOURS = "red", "green", "blue", "purple"


@cache
def colour_embeddings():
    """Return one direction for each colour, at right angles to the calibration's means."""
    calibration = load_calibration()
    random = np.random.default_rng(0).normal(size=(len(COLOURS), len(calibration.text_mean)))
    basis, _ = np.linalg.qr(np.vstack([calibration.text_mean, calibration.image_mean, random]).T)
    return basis.T[2:].astype(np.float32)


def embed_text(text):
    """A text that names no colour is like every frame."""
    named = [colour in text.lower() for colour in COLOURS]
    return unit_length(colour_embeddings()[named if any(named) else slice(None)].sum(axis=0))


class ColourSiglip:
    """Counts what it embeds, and holds back the jobs while `is_paused`."""

    def __init__(self):
        self.counts = Counter()
        self.jobs = []
        self.is_paused = False
        self.load_error = None

    def load(self, runtime, reporter):
        if self.load_error is not None:
            raise self.load_error
        self.runtime = runtime
        return self

    def embed_frames(self, frames, reporter):
        for frame in frames:
            self.counts["frames"] += 1
            yield colour_embeddings()[frame.mean(axis=(0, 1)).argmax()]

    def embed_texts(self, texts, reporter):
        self.counts["texts"] += len(texts)
        return map(embed_text, texts)


class InProcessRunner:
    """Stands in for `LocalRunner`. A job runs to its end when it is first polled."""

    def __init__(self, model):
        from dvcapp.engine.grounding.jobs import GroundingWorker

        self._model = model
        self._worker = GroundingWorker()
        self._job = None
        self._replies = deque()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def submit(self, job):
        self._model.jobs.append(job)
        self._job = job

    def poll(self):
        if self._job is not None and not self._model.is_paused:
            job, self._job = self._job, None
            try:
                self._worker.run(job, self, self._replies.append)
                self._replies.append(Finished())
            except UserError as error:
                self._replies.append(Failed(error))
        return self._replies.popleft() if self._replies else None

    def replies(self, job):
        self.submit(job)
        return iter(self.poll, None)

    def progress(self, stage, done=0, total=0):
        self._replies.append(Progress(stage, done, total))

    def interrupt(self):
        if self._job is not None:
            self._job = None
            self._replies.append(Cancelled())

    cancel = interrupt

    def close(self):
        self._job = None
        self._replies.clear()


@pytest.fixture
def siglip(monkeypatch, tmp_path):
    model = ColourSiglip()
    monkeypatch.setenv("DVCAPP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("dvcapp.engine.grounding.jobs.SiglipEmbedder", model.load)
    finding = "dvcapp.workflows.grounding.finding"
    monkeypatch.setattr(f"{finding}._model_folder", lambda _: Path("model"))
    monkeypatch.setattr(f"{finding}.embed_query", lambda _, text: embed_text(text))
    for module in ("dvcapp.cli.grounding.jobs", "dvcapp.ui.inference.job_queue"):
        monkeypatch.setattr(f"{module}.LocalRunner", lambda **_: InProcessRunner(model))
    return model
