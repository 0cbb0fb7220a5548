"""A dataset of published-layout features, and networks small enough to learn it in seconds.

Each video has three events of 7.68 s. Its I3D rows tell a colour, and its VGGish rows a sound.
"""

import json

import numpy as np

from dvcapp.core.jobs import RuntimeConfig, TrainPaperModelJob
from dvcapp.core.models.presets import configure_preset
from dvcapp.core.progress import NullReporter
from dvcapp.workflows.training.datasets import from_labels

COLOURS, SOUNDS = ("red", "green", "blue"), ("hums", "clicks")
EVENT_S = 7.68
_SMALL = {"width": 16, "heads": 2, "batch": 8, "epochs": 2, "learning_rate": 0.01, "average": 0}
_CAPTIONER = {"min_count": 1, "text_slots": 8, "smoothing": 0.05}
_RECURRENT = _SMALL | _CAPTIONER | {"visual": "i3d", "video_slots": 6, "word_width": 8}
SETTINGS = {
    "bmt": _SMALL | _CAPTIONER | {"word_width": 48, "learning_rate": 0.003},
    "vtransformer": _SMALL | _CAPTIONER | {"visual": "i3d", "video_slots": 6, "inner": 16},
    "mart": _RECURRENT,
    "transformer-xl": _RECURRENT,
    "transformer-xlrg": _RECURRENT,
    "bmt-proposer": _SMALL
    | {"window": 23.04, "audio_kernels": "3,9", "visual_kernels": "1,3"}
    | {"audio_head_widths": "8", "visual_head_widths": "8"},
}
RECIPES_WITH_PAM = "bmt", "vtransformer", "mart", "bmt-proposer"


def write_features(folder, name, events, seed=0):
    """Write one video's .npy files. Each event is an index into COLOURS and one into SOUNDS."""
    rng = np.random.default_rng(seed)
    colours, sounds = np.transpose(events)
    # An event lasts 3 rows of I3D and 8 of VGGish.
    visual = 4 * np.eye(12)[colours].repeat(3, 0)
    audio = 4 * np.eye(8)[sounds].repeat(8, 0)
    for ending, rows in (("rgb", visual), ("flow", 0 * visual), ("vggish", audio)):
        np.save(folder / f"{name}_{ending}.npy", rows + rng.normal(0, 0.1, rows.shape))


def write_dataset(folder, count=30):
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    labels = {}
    for n in range(count):
        events = rng.integers((3, 2), size=(3, 2))
        write_features(folder, f"v_{n}", events, n)
        labels[f"v_{n}"] = {
            "duration": 3 * EVENT_S,
            "timestamps": [[k * EVENT_S, (k + 1) * EVENT_S] for k in range(3)],
            "sentences": [f"A {COLOURS[c]} box {SOUNDS[s]}." for c, s in events],
        }
    (folder / "labels.json").write_text(json.dumps(labels))
    return folder


def job(folder, output, recipe, *, glove=None, encoder=None, **changes):
    """Return a job that trains on the toy dataset in `folder`, with some settings changed."""
    labels = folder / "labels.json"
    runtime = RuntimeConfig("cpu", features=(folder,))
    model_config, training_config = configure_preset(recipe, SETTINGS[recipe] | changes)
    dataset = from_labels(labels, None, None)
    return TrainPaperModelJob(
        labels, output, runtime, dataset, model_config, training_config, glove, encoder
    )


def arguments(folder, output, recipe, **changes):
    """Return the command-line arguments that ask for the same training as `job`."""
    settings = [f"--set={name}={value}" for name, value in (SETTINGS[recipe] | changes).items()]
    data = "--labels", folder / "labels.json", "--features", folder
    return [*map(str, ("train", "--recipe", recipe, *data, "-o", output)), *settings]


class Notices(NullReporter):
    """A reporter that collects its notices in `texts`."""

    def __init__(self):
        self.texts = []

    def notice(self, text):
        self.texts.append(text)
