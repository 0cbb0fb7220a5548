"""The `dvcapp models` command, which manages the downloads of pretrained models."""

import signal
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.printing import print_status, print_table
from dvcapp.cli.terminal import ProgressDisplay
from dvcapp.core.text import format_megabytes
from dvcapp.system import downloads
from dvcapp.system.paths import PretrainedSpec, public_models


def models(
    fetch: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Download this model. Give fast, accurate, speech or verify to download all the "
            "models needed for that purpose. The option can be repeated.",
        ),
    ] = None,
    remove: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Delete this downloaded model. The option can be repeated."),
    ] = None,
) -> None:
    """List the pretrained models, or download or delete some of them."""
    # All names are checked before anything is deleted or downloaded.
    to_fetch = _resolve_names(fetch or [], option="--fetch", include_shared=True)
    to_remove = _resolve_names(remove or [], option="--remove", include_shared=False)
    for spec in to_remove:
        if downloads.remove(spec):
            print_status(f"{spec.name} was removed.")
        else:
            print_status(f"{spec.name} is not downloaded, so there is nothing to remove.")
    for spec in public_models().values():
        downloads.remove_partial_files(spec.repository)
    _download_missing(to_fetch)
    header = ["Model", "Needed for", "Size", "Folder"]
    print_table([header, *(_table_row(spec) for spec in public_models().values())])


def _download_missing(specs: list[PretrainedSpec]) -> None:
    # `kill` then unwinds the stack as Ctrl+C does, which deletes the partial file.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ProgressDisplay() as display:
            for spec in specs:
                if downloads.find_downloaded(spec) is None:
                    downloads.download(spec, display)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _table_row(spec: PretrainedSpec) -> list[str]:
    purposes = ", ".join(spec.needed_for) if spec.needed_for else "better speech"
    folder = downloads.find_downloaded(spec)
    location = "not downloaded" if folder is None else str(folder)
    return [spec.name, purposes, format_megabytes(spec.weights_bytes), location]


def _resolve_names(names: list[str], *, option: str, include_shared: bool) -> list[PretrainedSpec]:
    """Return the models that the names stand for. A name is a model's own, or a purpose's.

    Without `include_shared`, a purpose such as "fast" leaves out the models that another purpose
    needs too, so that removing one preset does not break the other.
    """
    specs = public_models().values()
    resolved = []
    for name in names:
        matches = [spec for spec in specs if name in (spec.name, spec.repository)]
        if not matches:
            matches = [spec for spec in specs if name in spec.needed_for]
            if not include_shared:
                matches = [spec for spec in matches if len(spec.needed_for) == 1]
        if not matches:
            purposes = {purpose for spec in specs for purpose in spec.needed_for}
            choices = sorted(purposes | {spec.name for spec in specs})
            raise BadParameter(f"choose among {', '.join(choices)}", param_hint=option)
        resolved.extend(matches)
    return resolved
