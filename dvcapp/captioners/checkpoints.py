"""The kind of backend whose models are dvcapp's own checkpoint files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dvcapp.captioners.base import CaptionerBackend
from dvcapp.core.models.model_info import UNTRAINED_SUFFIX, ModelInfo
from dvcapp.formats.models.checkpoints import damaged_checkpoint_error, read_header
from dvcapp.system.files import file_sha256

VARIANTS_WITH_MARGIN = "qm", "km"
_TRAINING_RECORD_KEYS = {"history", "cross_entropy_by_epoch", "converted_from"}


@dataclass(frozen=True, kw_only=True)
class CheckpointBackend(CaptionerBackend):
    """A built-in backend whose location is a checkpoint, and whose identity is that file's hash.

    A checkpoint can be named without its backend, since its header gives its architecture.

    Attributes:
        architectures: The names, as headers store them, of the architectures that it loads.
        describe_header: Given a header and the facts that all checkpoints have, returns them with
            those of its own architecture added.
        writes_one_english_sentence: Whether it does so even if the prompt asks for more.
        drafts_ahead: Whether it can draft several videos together, in a `DraftAheadJob`.
    """

    architectures: tuple[str, ...]
    describe_header: Callable[[Mapping[str, Any], ModelInfo], ModelInfo]
    writes_one_english_sentence: bool = False
    drafts_ahead: bool = False

    def describe(self, checkpoint: Path) -> ModelInfo:
        """Describe a checkpoint without loading its weights. Raises `ModelError` if damaged."""
        header = read_header(checkpoint)
        try:
            is_trained = not _TRAINING_RECORD_KEYS.isdisjoint(dict(header["training"]))
            info = ModelInfo(
                name=checkpoint.stem if is_trained else checkpoint.stem + UNTRAINED_SUFFIX,
                sha256=file_sha256(checkpoint),
                architecture=header["architecture"],
                seed=training_recipe(header).get("seed"),
                beams=int(header["settings"].get("beams", 1)),
            )
            return self.describe_header(header, info)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged_checkpoint_error(checkpoint, error) from error


def training_recipe(header: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that a checkpoint was trained with, which are empty if it was not."""
    return dict(dict(header["training"]).get("recipe", {}))
