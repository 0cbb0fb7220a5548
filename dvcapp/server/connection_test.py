"""Try a server with a plain red picture, so that no frame of a video has to be sent."""

import asyncio
import io
import time
from dataclasses import dataclass, replace

from PIL import Image

from dvcapp.core.models.server import ServerConfig
from dvcapp.server.chat import ChatModel, ServerDialect
from dvcapp.server.completions import ChatRequest, JpegFrame
from dvcapp.server.connection import ServerConnection
from dvcapp.server.failures import Failure, RequestError, quotable

_QUESTION = "What colour is this picture? Answer in one English word."
_PICTURE_SIZE = (224, 224)
_MAX_LISTING_TIMEOUT_S = 15
_MAX_NAMED_MODELS = 10


@dataclass(frozen=True)
class ConnectionReport:
    """What a test of a server found."""

    works: bool
    text: str  # for the user
    models: tuple[str, ...] = ()  # the names that the server lists


def check_connection(config: ServerConfig, model_name: str) -> ConnectionReport:
    """List a server's models and, if one is named, check that it can see a picture."""
    return asyncio.run(_check(config, model_name))


async def _check(config: ServerConfig, model_name: str) -> ConnectionReport:
    models: tuple[str, ...] = ()
    listing_config = replace(config, timeout_s=min(config.timeout_s, _MAX_LISTING_TIMEOUT_S))
    try:
        async with ServerConnection(listing_config, _ignore) as connection:
            models = tuple(await connection.list_models())
    except RequestError as error:
        # Some services list nothing, and their models work all the same.
        if not model_name or error.failure in (Failure.UNREACHABLE, Failure.TIMEOUT):
            return ConnectionReport(False, f"{config.host}: {error.cause}. {error.remedy}")
    if not model_name:
        return ConnectionReport(True, f"{config.host} answers. {_describe_listing(models)}", models)

    started_s = time.monotonic()
    try:
        async with ServerConnection(config, _ignore) as connection:
            model = ChatModel(model_name, connection, ServerDialect(), _ignore)
            completion = await model.complete(ChatRequest((_red_frame(),), _QUESTION), retry=False)
    except RequestError as error:
        text = f"{config.host}: {error.cause}. {error.remedy}"
        if models and model_name not in models:
            text += f" {_describe_listing(models)}"
        return ConnectionReport(False, text, models)
    answer = quotable(completion.text)
    text = f"{config.host} answers in {time.monotonic() - started_s:.1f} s"
    if "red" in answer.lower():
        return ConnectionReport(True, f"{text}, and {model_name} can see pictures.", models)
    text += f', but {model_name} calls a red picture "{answer}". Check that it is a vision model.'
    return ConnectionReport(False, text, models)


def _describe_listing(models: tuple[str, ...]) -> str:
    if not models:
        return "It lists no models."
    names = ", ".join(models[:_MAX_NAMED_MODELS])
    if len(models) > _MAX_NAMED_MODELS:
        names += f" and {len(models) - _MAX_NAMED_MODELS} more"
    return f"It lists {names}."


def _red_frame() -> JpegFrame:
    jpeg = io.BytesIO()
    Image.new("RGB", _PICTURE_SIZE, "red").save(jpeg, "JPEG")
    return JpegFrame(0, jpeg.getvalue())


def _ignore(_notice: str) -> None:
    """Drop a notice. They are about retries and frames, and a test has one of each at most."""
