"""The `dvcapp captioners` command, which lists the models to choose from, or tests a server."""

from typing import Annotated

from typer import BadParameter, Exit, Option

from dvcapp.cli import options
from dvcapp.cli.printing import print_lines, print_status, print_table, print_warning
from dvcapp.core.devices import DeviceInfo, DeviceList
from dvcapp.core.models.server import ServerConfig, is_server_model, parse_server_url
from dvcapp.core.text import format_gigabytes
from dvcapp.workflows.devices import list_devices
from dvcapp.workflows.model_catalog import COLUMN_TITLES, list_captioners, recommend


def captioners(
    server: Annotated[
        str | None,
        Option(metavar="URL", help="Test this server instead, and list its models."),
    ] = None,
    model: Annotated[
        str | None,
        Option(metavar="openai:NAME", help="With --server, check that this model sees pictures."),
    ] = None,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
) -> None:
    """List the captioning models: their size, whether they fit this machine, and what they can do.

    A test of a server sends it a plain red picture, and no frame of a video.
    """
    if model is not None and (server is None or not is_server_model(model)):
        raise BadParameter("it needs the form openai:NAME, and --server", param_hint="--model")
    if server is not None:
        _test_server(ServerConfig(parse_server_url(server)), (model or "").partition(":")[2])
        return

    chosen = _find_device(list_devices(), device)
    print_table([COLUMN_TITLES, *(entry.cells(chosen) for entry in list_captioners(pretrained))])
    memory = f" ({format_gigabytes(chosen.total_bytes)})" if chosen.total_bytes else ""
    print_status(
        f'"Fits" is a rough estimate for {chosen.label}{memory}. '
        "A licence with a question mark is one that we have not checked."
    )
    if chosen.problem is not None:
        print_warning(str(chosen.problem))
    advice = recommend(chosen, pretrained)
    if advice is not None:
        print_status(advice)


def _find_device(listed: DeviceList, name: str | None) -> DeviceInfo:
    if name is None or name.lower() == "auto":
        return listed.default
    for device in listed.devices:
        if device.name.removesuffix(":0") == name.lower().removesuffix(":0"):
            return device
    names = ", ".join(device.name for device in listed.devices)
    raise BadParameter(f"this machine has {names}", param_hint="--device")


def _test_server(config: ServerConfig, model_name: str) -> None:
    from dvcapp.server.connection_test import check_connection  # `dvcapp --help` need not wait

    report = check_connection(config, model_name)
    print_lines([report.text])
    if not report.works:
        raise Exit(1)
