"""Any kind of features for any video: from published files if there are some, or else extracted."""

from typing import Protocol

import h5py
import numpy as np
import torch

from dvcapp.core.dataset import Footage
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.features import SOUND_KINDS, STRIDES_US, Features, Stream
from dvcapp.core.jobs import ExtractJob, Machine
from dvcapp.core.models.config import Design, Modality
from dvcapp.core.progress import Counted, Reporter
from dvcapp.core.time import clock_text
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors.dinov2 import REPOSITORY, Dinov2
from dvcapp.engine.extractors.i3d import I3d
from dvcapp.engine.extractors.precomputed import OURS, Published, group_of
from dvcapp.engine.extractors.vggish import Vggish
from dvcapp.engine.extractors.whisper import FAMILY, Whisper
from dvcapp.engine.pretrained import fetch
from dvcapp.media.probe import Media, probe
from dvcapp.system.files import replacing

Streams = dict[Modality, Stream]


class Extractor(Protocol):
    def extract(self, media: Media, reporter: Reporter) -> Features: ...


class Bank:
    """Loads an extractor only when a video needs it."""

    def __init__(self, machine: Machine, device: torch.device) -> None:
        self.machine = machine
        self.device = device
        self._published = Published(machine.features)
        self.extractors: dict[str, Extractor] = {}
        self._dinov2: Dinov2 | None = None
        self._whispers: dict[str, Whisper] = {}

    def dinov2(self, reporter: Reporter) -> Dinov2:
        if self._dinov2 is None:
            source = fetch(REPOSITORY, self.machine.library, reporter)
            self._dinov2 = Dinov2(source, self.device)
        return self._dinov2

    def whisper(self, reporter: Reporter, size: str = "tiny") -> Whisper:
        """Features always come from `tiny`. Larger sizes are for speech."""
        if size not in self._whispers:
            source = fetch(FAMILY + size, self.machine.library, reporter)
            self._whispers[size] = Whisper(source, self.device)
        return self._whispers[size]

    def extractor(self, kind: str, reporter: Reporter) -> Extractor:
        if kind not in self.extractors:
            made: Extractor
            if kind in ("dinov2", "whisper"):
                made = (self.dinov2 if kind == "dinov2" else self.whisper)(reporter)
            else:
                made = (Vggish if kind == "vggish" else I3d)(self.machine.weights, self.device)
            self.extractors[kind] = made
        return self.extractors[kind]

    def stream(self, kind: str, footage: Footage, reporter: Reporter) -> Stream:
        """Missing sound gives no rows. Anything else that is missing raises `UserError`."""
        if (stream := self._published.read(kind, footage)) is not None and len(stream.rows):
            _check_length(kind, stream, footage)
            return stream
        if footage.path is not None and kind in STRIDES_US:
            media = probe(footage.path)
            if media.has_sound or kind not in SOUND_KINDS:
                rows = self.extractor(kind, reporter).extract(media, reporter).rows
                return Stream(rows, STRIDES_US[kind], media.duration_us, "extracted")
        if kind in SOUND_KINDS:
            nothing = np.zeros((0, 0), np.float32)
            return Stream(nothing, STRIDES_US[kind], footage.duration_us, "silence")
        cause = "there is no video file" if kind in STRIDES_US else "dvcapp cannot extract them"
        raise UserError(
            footage.path or footage.name,
            f"no {kind} features were found for it, and {cause}",
            "Name their folder with --features, or use a model that reads dinov2 features.",
        )

    def streams(self, design: Design, footage: Footage, reporter: Reporter) -> Streams:
        """Return what a model reads, and refuse features of another width."""
        streams = {m: self.stream(kind, footage, reporter) for m, kind in design.features.items()}
        for modality, stream in streams.items():
            found, wanted = stream.rows.shape[1], design.width_of(modality)
            if len(stream.rows) and found != wanted:
                kind = design.features[modality]
                cause = f"its {kind} features are {found} wide, and the model reads {wanted}"
                remedy = "Use the features that the model was trained on."
                raise UserError(footage.path or footage.name, cause, remedy)
        return streams


def footage_of(media: Media) -> Footage:
    return Footage(media.path.stem, media.path, media.duration_us)


def _check_length(kind: str, stream: Stream, footage: Footage) -> None:
    covered_us = len(stream.rows) * stream.stride_us
    shorter_us, longer_us = sorted((covered_us, footage.duration_us))
    if stream.stride_us and longer_us > 2 * shorter_us + 3 * stream.stride_us:
        cause = (
            f"its {kind} features cover {clock_text(covered_us)}, "
            f"and the video lasts {clock_text(footage.duration_us)}"
        )
        raise UserError(footage.path or footage.name, cause, "Use this video's own features.")


def write_features(job: ExtractJob, reporter: Reporter) -> None:
    """Gather features into one file. Extracted ones are cached, so a second try is quick."""
    bank, written = Bank(job.machine, choose_device(job.machine.device)), 0
    with replacing(job.output) as scratch, h5py.File(scratch, "w", locking=False) as file:
        file.attrs[OURS] = 1
        for done, footage in enumerate(job.videos):
            counted = Counted(reporter).move("Extracting features", done, len(job.videos))
            try:
                streams = {kind: bank.stream(kind, footage, counted) for kind in job.kinds}
            except ModelError:
                raise
            except UserError as error:
                reporter.notice(f"Left out: {error}")
                continue
            for kind, stream in streams.items():
                rows = file.create_dataset(f"{group_of(footage.name)}/{kind}", data=stream.rows)
                rows.attrs.update({k: v for k, v in vars(stream).items() if k != "rows"})
            written += 1
        if not written:
            raise UserError(job.source, "no video gave any features", "See the reasons above.")
    reporter.notice(f"Videos: {written} of {len(job.videos)}.")
