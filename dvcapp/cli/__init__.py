"""One module per command: arguments and printing only."""

# Each command's module and function. Only the one that is asked for is imported.
COMMANDS = {
    "analyze": "drafting.analyze.analyze",
    "inspect": "research.inspect.inspect",
    "compare": "research.compare.compare",
    "figure": "research.figure.figure",
    "import": "exchange.importing.import_files",
    "export": "exchange.export.export",
    "evaluate": "research.evaluate.evaluate",
    "package": "team.package.package",
    "merge": "team.merge.merge",
    "relink": "maintenance.relink.relink",
    "agreement": "team.agreement.agreement",
    "settle": "team.settle.settle",
    "check": "team.check.check",
    "sample": "team.spot_check.sample",
    "send-back": "team.spot_check.send_back",
    "split": "team.split.split",
    "diff": "team.diff.diff",
    "undo": "maintenance.undo.undo",
    "train": "training.train.train",
    "features": "training.features.extract_features",
    "convert": "training.convert.convert",
    "still": "drafting.still.still",
    "backups": "maintenance.backups.backups",
    "models": "maintenance.models.models",
    "cache": "maintenance.cache.cache",
    "doctor": "maintenance.doctor.doctor",
}
PRETRAINED_VARIABLE = "DVCAPP_PRETRAINED"
