"""The backend of models behind an OpenAI-compatible server, such as vLLM, llama.cpp or Ollama."""

from dvcapp.captioners.base import CaptionerBackend
from dvcapp.core.errors import ModelError
from dvcapp.core.models.server import SERVER_BACKEND, without_api_key


def _identify(location: str) -> str:
    """Check the model's name. The name is all that identifies it, so no server is contacted."""
    subject = f"{SERVER_BACKEND}:NAME"
    if not location.strip():
        remedy = "After the colon, give the name that the server lists for it."
        raise ModelError(subject, "the model's name is missing", remedy)
    if "://" in location or without_api_key(location) != location:
        remedy = "Give the model's name there, and the URL as the server."
        raise ModelError(subject, "NAME holds a URL or a key", remedy)
    return ""


BACKEND = CaptionerBackend(
    title="A model on an OpenAI-compatible server",
    load="dvcapp.engine.prompted.server_captioner:ServerCaptioner",
    location_help="the name that the server lists for the model",
    identify=_identify,
    supports_suggestions=True,
    supports_prompt_context=True,
    supports_prompts=True,
    supports_proposals=True,
)
