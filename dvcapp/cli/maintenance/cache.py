"""The `dvcapp cache` command, which shows and limits the size of the cache."""

from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.printing import print_lines
from dvcapp.core.text import format_megabytes
from dvcapp.system import cache_eviction
from dvcapp.system.paths import cache_folder

_MAX_LIMIT_GB = 10**6
_BYTES_PER_GB = 10**9


def cache(
    cap: Annotated[
        float | None,
        Option(metavar="GB", help="Set the cache's size limit, in gigabytes. The limit is saved."),
    ] = None,
    clear: Annotated[
        bool, Option("--clear", help="Empty the cache. Projects and models are not deleted.")
    ] = False,
) -> None:
    """Show the size of the cache, limit it, or empty it.

    The cache holds features, transcripts, thumbnails and waveforms, which are all computed again
    when they are needed.
    """
    if cap is not None:
        if not 0 <= cap <= _MAX_LIMIT_GB:
            raise BadParameter(f"give a number from 0 to {_MAX_LIMIT_GB:,}", param_hint="--cap")
        cache_eviction.set_cache_limit(round(cap * _BYTES_PER_GB))
    limit_bytes = cache_eviction.cache_limit()
    size_bytes = cache_eviction.evict_to(0 if clear else limit_bytes)
    size = format_megabytes(size_bytes)
    limit = format_megabytes(limit_bytes)
    print_lines([f"The cache in {cache_folder()} holds {size}, and its limit is {limit}."])
