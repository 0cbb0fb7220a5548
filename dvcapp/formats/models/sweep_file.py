"""Read the TOML file that describes a sweep. docs/sweeps.md lists its keys."""

import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from dvcapp import plugins
from dvcapp.core.errors import UserError
from dvcapp.core.models.config import PLUGIN_PREFIX
from dvcapp.core.models.presets import PRESETS, configure_preset
from dvcapp.core.models.sweep import (
    GROUND_TRUTH_PROPOSALS,
    LEARNED_PROPOSALS,
    Sweep,
    SweepData,
    SweepSetting,
)
from dvcapp.formats.models.checkpoints import PROPOSER
from dvcapp.formats.toml_io import read_toml

MAX_RUNS = 10_000

_REMEDY = "Correct it. The manual's page on sweeps has examples."
_KEYS = ("seeds", "protocol", "data", "settings", "proposer", "variants")
_PROTOCOLS = ("paragraph", "clips", "dense")
_DATA_KEYS_WITH_LISTS = ("validation", "test", "features")


def read_sweep_file(path: Path) -> Sweep:
    """Read a sweep and check every one of its settings, so that no mistake waits for its turn.

    Paths in the file are relative to its folder.
    """
    content = read_toml(path, _REMEDY)
    try:
        return _parse_sweep(content, path)
    except ValueError as error:
        raise UserError(path, str(error), _REMEDY) from error


def _parse_sweep(content: Mapping[str, Any], path: Path) -> Sweep:
    _check_keys(content, _KEYS, "the file")
    data = _parse_data(_table(content.get("data", {}), "[data]"), path.parent)
    protocol = content.get("protocol", "clips" if data.clips else "paragraph")
    if protocol not in _PROTOCOLS:
        raise ValueError(f"protocol must be one of {', '.join(_PROTOCOLS)}")
    if (protocol == "clips") != (data.clips is not None):
        raise ValueError("the protocol clips and a folder of clips in [data] go only together")
    seeds = _as_list(content.get("seeds", 0))
    if not seeds or not all(type(seed) is int and seed >= 0 for seed in seeds):
        raise ValueError("seeds must be a list of whole numbers from 0, such as [0, 1, 2]")

    proposer_overrides = _table(content.get("proposer", {}), "[proposer]")
    configure_preset(PROPOSER, proposer_overrides)
    shared = _table(content.get("settings", {}), "[settings]")
    variants = [_table(each, "[[variants]]") for each in _as_list(content.get("variants", []))]
    if not variants:
        raise ValueError("it has no [[variants]]")
    grids = _grids_by_name(variants, shared)
    setting_count = sum(math.prod(map(len, grid.values())) for grid in grids.values())
    if setting_count * len(seeds) > MAX_RUNS:
        raise ValueError(f"it asks for over {MAX_RUNS:,} runs, which is the limit")

    settings = []
    for name, grid in grids.items():
        for values in itertools.product(*grid.values()):
            point = dict(zip(grid, values, strict=True))
            axes = {key: value for key, value in point.items() if len(grid[key]) > 1}
            try:
                setting = _parse_setting(name, axes, point, path.parent)
                _check_setting(setting, data, protocol)
            except ValueError as error:
                raise ValueError(f'in the variant "{name}", {error}') from error
            settings.append(setting)
    return Sweep(
        path=path,
        data=data,
        protocol=protocol,
        seeds=tuple(dict.fromkeys(seeds)),
        settings=tuple(settings),
        proposer_overrides=proposer_overrides,
    )


def _parse_data(table: Mapping[str, Any], folder: Path) -> SweepData:
    _check_keys(table, [field.name for field in fields(SweepData)], "[data]")
    paths: dict[str, Any] = {}
    for key, value in table.items():
        if key in _DATA_KEYS_WITH_LISTS:
            paths[key] = tuple(_existing_path(key, item, folder) for item in _as_list(value))
        else:
            paths[key] = _existing_path(key, value, folder)
    data = SweepData(**paths)
    if data.clips is not None and (data.train or data.validation or data.test):
        raise ValueError("[data] has clips, which bring their own splits, and label files too")
    if data.clips is None and not (data.train and data.validation):
        raise ValueError("[data] needs either clips, or both train and validation")
    return data


def _grids_by_name(
    variants: list[dict[str, Any]], shared: Mapping[str, Any]
) -> dict[str, dict[str, list[Any]]]:
    """Return each variant's values for each key. A key with several is an axis of its grid."""
    grids = {}
    for variant in variants:
        name = variant.pop("name", None)
        if not isinstance(name, str) or not name.strip():
            raise ValueError('each of the [[variants]] needs a name, as in name = "KM"')
        if name in grids:
            raise ValueError(f'two variants are called "{name}"')
        # The shared settings are for training, which a file of predictions does not need.
        values = variant if "predictions" in variant else {**shared, **variant}
        grid = {}
        for key, value in values.items():
            if value == []:
                raise ValueError(f'in the variant "{name}", {key} is an empty list')
            distinct = {repr(item): item for item in _as_list(value)}
            grid[key] = list(distinct.values())
        grids[name] = grid
    return grids


def _parse_setting(
    name: str, axes: dict[str, Any], values: dict[str, Any], folder: Path
) -> SweepSetting:
    only_available = values.pop("only_available", False)
    if not isinstance(only_available, bool):
        raise ValueError("only_available must be true or false")
    if "predictions" in values:
        _check_keys(values, ["predictions"], "a variant with predictions")
        predictions = _existing_path("predictions", values["predictions"], folder)
        return SweepSetting(name, axes, predictions=predictions, only_available=only_available)

    recipe = values.pop("recipe", None)
    captioners = [preset for preset in PRESETS if preset != PROPOSER]
    if recipe not in captioners:  # only then are the installed packages scanned
        captioners += [PLUGIN_PREFIX + name for name in plugins.NETWORKS.installed]
    if recipe not in captioners:
        raise ValueError(f"recipe must be one of {', '.join(captioners)}")
    proposals = values.pop("proposals", GROUND_TRUTH_PROPOSALS)
    if proposals not in (GROUND_TRUTH_PROPOSALS, LEARNED_PROPOSALS):
        proposals = _existing_path("proposals", proposals, folder)
    if "seed" in values or "seeds" in values:
        raise ValueError("the seeds belong at the top of the file, as in seeds = [0, 1, 2]")
    return SweepSetting(
        name,
        axes,
        recipe=recipe,
        overrides=values,
        proposals=proposals,
        only_available=only_available,
    )


def _check_setting(setting: SweepSetting, data: SweepData, protocol: str) -> None:
    if setting.only_available and data.available is None:
        raise ValueError("only_available needs a list of the videos, as available in [data]")
    if setting.predictions is not None:
        return
    setting.configure(seed=0)
    if setting.proposals != GROUND_TRUTH_PROPOSALS and protocol == "clips":
        raise ValueError("proposals cannot be used with clips, which are one event each")
    if setting.proposals == LEARNED_PROPOSALS and setting.recipe != "bmt":
        raise ValueError("learned proposals need the recipe bmt, whose encoder they use")


def _existing_path(key: str, value: object, folder: Path) -> Path:
    if not isinstance(value, str) or not value:
        raise ValueError(f"{key} must be a path in quotes")
    path = folder / Path(value).expanduser()
    if not path.exists():
        raise ValueError(f"{key} names {path}, which does not exist")
    return path


def _table(value: object, description: str) -> dict[str, Any]:
    """Return a table, with its keys spelt as `--set` reads them."""
    if not isinstance(value, dict):
        raise ValueError(f"{description} must be a table of settings")
    return {key.replace("-", "_"): item for key, item in value.items()}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _check_keys(table: Mapping[str, Any], allowed: Collection[str], description: str) -> None:
    unknown = [key for key in table if key not in allowed]
    if unknown:
        raise ValueError(f"{description} takes only {', '.join(allowed)}, and not {unknown[0]}")
