"""The tables of commands, formats, captioners and networks, which other packages can extend.

Each table maps a name to a "module:attribute" string that is imported on first use. A built-in is
one line below. Another package declares an entry point in the table's group. Names in a project
file are never looked up here, so opening a project imports nothing of its author's choosing.
"""

from collections.abc import Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from dvcapp.core.errors import UserError, error_summary


class PluginRegistry:
    """The built-in and the installed implementations of one extension point."""

    def __init__(self, group: str, built_in: Mapping[str, str]) -> None:
        self.group = group
        self.built_in = built_in

    @cached_property
    def installed(self) -> Mapping[str, str]:
        """The entry points of other packages. None of them can replace a built-in."""
        # Scanning reads every installed package's metadata, so it waits until it is needed.
        from importlib.metadata import entry_points

        found = {point.name: point.value for point in entry_points(group=self.group)}
        return {name: found[name] for name in sorted(found) if name not in self.built_in}

    def __contains__(self, name: str) -> bool:
        return name in self.built_in or name in self.installed

    def load(self, name: str, expected_type: type = object) -> Any:
        """Import and return the named object. Raises `UserError` if a plug-in fails to load."""
        if name in self.built_in:
            return resolve_name(self.built_in[name])
        target = self.installed[name]
        try:
            loaded = resolve_name(target)
            if not isinstance(loaded, expected_type):
                raise TypeError(f"it is not a dvcapp.api.{expected_type.__name__}")
        except (Exception, SystemExit) as error:  # an import can raise anything, or even exit
            raise UserError(
                f'The plug-in "{name}"',
                f"{target} could not be loaded ({error_summary(error)})",
                "Update or uninstall the package that provides it.",
            ) from error
        return loaded

    def load_all(self, expected_type: type = object) -> dict[str, Any]:
        """Return every object by name. A plug-in that fails is left out, with a warning."""
        import logging

        loaded = {}
        for name in (*self.built_in, *self.installed):
            try:
                loaded[name] = self.load(name, expected_type)
            except UserError as error:
                logging.getLogger(__name__).warning("Warning: %s", error)
        return loaded


COMMANDS = PluginRegistry(
    "dvcapp.commands",
    {
        "analyze": "dvcapp.cli.drafting.analyze:analyze",
        "try-prompt": "dvcapp.cli.drafting.try_prompt:try_prompt",
        "captioners": "dvcapp.cli.drafting.captioners:captioners",
        "verify": "dvcapp.cli.grounding.verify:verify",
        "find": "dvcapp.cli.grounding.find:find",
        "inspect": "dvcapp.cli.research.inspect:inspect",
        "compare": "dvcapp.cli.research.compare:compare",
        "figure": "dvcapp.cli.research.figure:figure",
        "import": "dvcapp.cli.exchange.importing:import_files",
        "export": "dvcapp.cli.exchange.export:export",
        "evaluate": "dvcapp.cli.research.evaluate:evaluate",
        "statistics": "dvcapp.cli.research.statistics:statistics",
        "schema": "dvcapp.cli.team.schema:schema",
        "package": "dvcapp.cli.team.package:package",
        "merge": "dvcapp.cli.team.merge:merge",
        "relink": "dvcapp.cli.maintenance.relink:relink",
        "agreement": "dvcapp.cli.team.agreement:agreement",
        "settle": "dvcapp.cli.team.settle:settle",
        "check": "dvcapp.cli.team.check:check",
        "sample": "dvcapp.cli.team.spot_check:sample",
        "send-back": "dvcapp.cli.team.spot_check:send_back",
        "split": "dvcapp.cli.team.split:split",
        "random-split": "dvcapp.cli.team.random_split:random_split",
        "overview": "dvcapp.cli.team.overview:overview",
        "diff": "dvcapp.cli.team.diff:diff",
        "undo": "dvcapp.cli.maintenance.undo:undo",
        "train": "dvcapp.cli.training.train:train",
        "sweep": "dvcapp.cli.research.sweep:sweep",
        "features": "dvcapp.cli.training.features:extract_features",
        "convert": "dvcapp.cli.training.convert:convert",
        "still": "dvcapp.cli.drafting.still:still",
        "backups": "dvcapp.cli.maintenance.backups:backups",
        "models": "dvcapp.cli.maintenance.models:models",
        "cache": "dvcapp.cli.maintenance.cache:cache",
        "doctor": "dvcapp.cli.maintenance.doctor:doctor",
    },
)

# Dialogs list the formats in this order.
FORMATS = PluginRegistry(
    "dvcapp.formats",
    {
        "jsonl": "dvcapp.formats.annotations.jsonl:FORMAT",
        "activitynet": "dvcapp.formats.annotations.activitynet:FORMAT",
        "activitynet-results": "dvcapp.formats.annotations.activitynet_results:FORMAT",
        "paragraphs": "dvcapp.formats.annotations.paragraphs:FORMAT",
        "youcook2": "dvcapp.formats.annotations.youcook2:FORMAT",
        "csv": "dvcapp.formats.annotations.csv:FORMAT",
        "tsv": "dvcapp.formats.annotations.tsv:FORMAT",
        "vtt": "dvcapp.formats.annotations.subtitles.vtt:FORMAT",
        "srt": "dvcapp.formats.annotations.subtitles.srt:FORMAT",
        "eaf": "dvcapp.formats.annotations.eaf:FORMAT",
        "huggingface": "dvcapp.formats.annotations.huggingface:FORMAT",
        "label-studio": "dvcapp.formats.annotations.label_studio:FORMAT",
        "via": "dvcapp.formats.annotations.via:FORMAT",
        "xlsx": "dvcapp.formats.annotations.xlsx:FORMAT",
        "json": "dvcapp.formats.annotations.jsonl:NESTED_FORMAT",
        "ass": "dvcapp.formats.annotations.subtitles.ass:FORMAT",
        "ttml": "dvcapp.formats.annotations.subtitles.ttml:FORMAT",
        "sbv": "dvcapp.formats.annotations.subtitles.sbv:FORMAT",
        "whisper": "dvcapp.formats.annotations.whisper:FORMAT",
        "audacity-labels": "dvcapp.formats.annotations.audacity:FORMAT",
        "elan-text": "dvcapp.formats.annotations.elan_text:FORMAT",
        "charades-sta": "dvcapp.formats.annotations.charades_sta:FORMAT",
        "qvhighlights": "dvcapp.formats.annotations.qvhighlights:FORMAT",
        "ego4d": "dvcapp.formats.annotations.ego4d:FORMAT",
        "sharegpt": "dvcapp.formats.training.sharegpt:FORMAT",
        "llava": "dvcapp.formats.training.llava:FORMAT",
        "preferences": "dvcapp.formats.training.preferences:FORMAT",
        "clip-pairs": "dvcapp.formats.training.clip_pairs:FORMAT",
        "webdataset": "dvcapp.formats.training.webdataset:FORMAT",
        "lerobot": "dvcapp.formats.lerobot.format:FORMAT",
    },
)

CAPTIONERS = PluginRegistry(
    "dvcapp.captioners",
    {
        "smolvlm": "dvcapp.captioners.smolvlm:BACKEND",
        "papers": "dvcapp.captioners.papers:BACKEND",
        "openai": "dvcapp.captioners.server:BACKEND",
        "hf": "dvcapp.captioners.hf:BACKEND",
        "hf-pam": "dvcapp.captioners.hf:ADAPTED_BACKEND",
    },
)

# Networks that train as the papers' do. Those are in `engine/papers/networks.py`, with their own
# interface. A plug-in's module imports torch, so only the model process loads it.
NETWORKS = PluginRegistry("dvcapp.networks", {})
