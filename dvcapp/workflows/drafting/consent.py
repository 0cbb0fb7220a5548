"""What the window must not start unasked, because the open project may be someone else's."""

from pathlib import Path

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.prompt_context import SPEECH_MODELS
from dvcapp.core.errors import UserError
from dvcapp.core.text import format_megabytes
from dvcapp.formats.models.checkpoints import read_header
from dvcapp.system import paths
from dvcapp.workflows.models import ModelSelection


def drafting_side_effect(settings: ProjectSettings, model: ModelSelection) -> str | None:
    """Return what drafting would do that needs the user's word, as in "It would …", or None.

    A project chooses its videos, so their frames go to no server unasked. It also chooses the size
    of Whisper, and through its fine-tuned model a base model, so neither is downloaded unasked.
    """
    if model.server is not None:
        return f"send its frames to {model.server.host}"
    pretrained_dir = model.runtime.pretrained_dir
    if settings.use_speech:
        download = speech_download(settings, pretrained_dir)
        if download is not None:
            return download
    checkpoint = model.checkpoint
    if checkpoint is None or checkpoint.name not in settings.models:
        return None
    try:
        base = str(read_header(checkpoint)["settings"].get("base"))
    except UserError:  # drafting will report that
        return None
    return _download_of(base, pretrained_dir)


def speech_download(settings: ProjectSettings, pretrained_dir: Path | None) -> str | None:
    """Return the download that a project's own choice of Whisper would start, or None."""
    if settings.speech_model == SPEECH_MODELS[0]:  # which every project has by default
        return None
    return _download_of(f"openai/whisper-{settings.speech_model}", pretrained_dir)


def _download_of(repository: str, pretrained_dir: Path | None) -> str | None:
    from dvcapp.system import downloads  # it would slow the window's start

    spec = paths.public_models().get(repository)
    if spec is None or pretrained_dir is not None or downloads.find_downloaded(spec) is not None:
        return None
    return f"download {spec.name} ({format_megabytes(spec.weights_bytes)})"
