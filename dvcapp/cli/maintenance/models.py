"""`dvcapp models`."""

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
        Option(metavar="NAME", help="Download a model, or all for fast, accurate or speech."),
    ] = None,
    remove: Annotated[
        list[str] | None, Option(metavar="NAME", help="Delete a model that was downloaded.")
    ] = None,
) -> None:
    """List the pretrained models, or download or delete some."""
    wanted = [entry for name in fetch or () for entry in _named(name, "--fetch")]
    for entry in [entry for name in remove or () for entry in _named(name, "--remove")]:
        print_status(
            f"{entry.name}: {'removed' if downloads.remove(entry) else 'it was not here'}."
        )
    with ProgressDisplay() as display:
        for entry in wanted:
            if downloads.find_downloaded(entry) is None:
                downloads.download(entry, display)
    rows = [
        [
            entry.name,
            ", ".join(entry.needed_for) or "better speech",
            format_megabytes(entry.weights_bytes),
            str(downloads.find_downloaded(entry) or "not downloaded"),
        ]
        for entry in public_models().values()
    ]
    print_table([["Model", "For", "Size", "Folder"], *rows])


def _named(name: str, option: str) -> list[PretrainedSpec]:
    """To remove what a preset needs leaves what it shares with another."""
    entries = public_models().values()
    found = [entry for entry in entries if name in (entry.name, entry.repository)] or [
        entry
        for entry in entries
        if name in entry.needed_for and (option == "--fetch" or len(entry.needed_for) == 1)
    ]
    if not found:
        known = {use for entry in entries for use in entry.needed_for} | {e.name for e in entries}
        raise BadParameter(f"choose among {', '.join(sorted(known))}", param_hint=option)
    return found
