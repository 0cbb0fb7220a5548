"""`dvcapp cache`."""

from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.printing import print_lines
from dvcapp.core.text import format_megabytes
from dvcapp.system import cache_eviction
from dvcapp.system.paths import cache_folder

_MOST_GB = 10**6


def cache(
    cap: Annotated[
        float | None, Option(metavar="GB", help="Keep the cache under this size from now on.")
    ] = None,
    clear: Annotated[bool, Option("--clear", help="Empty it. Projects and models stay.")] = False,
) -> None:
    """Show, cap or empty the cache of features, transcripts, thumbnails and waveforms."""
    if cap is not None:
        if not 0 <= cap <= _MOST_GB:
            raise BadParameter(f"give a number from 0 to {_MOST_GB:,}", param_hint="--cap")
        cache_eviction.set_cache_limit(round(cap * 10**9))
    size = cache_eviction.evict_to(0 if clear else cache_eviction.cache_limit())
    print_lines(
        [
            f"{cache_folder()}: {format_megabytes(size)}, of at most {format_megabytes(cache_eviction.cache_limit())}."
        ]
    )
