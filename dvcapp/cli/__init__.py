"""One module per command: arguments and printing only."""

# Each command's module and function. Only the one that is asked for is imported.
COMMANDS = {
    "analyze": "analyze.analyze",
    "inspect": "inspect.inspect",
    "compare": "compare.compare",
    "figure": "figure.figure",
    "import": "importing.import_files",
    "export": "export.export",
    "evaluate": "evaluate.evaluate",
    "package": "package.package",
    "merge": "merge.merge",
    "relink": "relink.relink",
    "agreement": "agreement.agreement",
    "settle": "settle.settle",
    "check": "check.check",
    "sample": "spot_check.sample",
    "send-back": "spot_check.send_back",
    "split": "split.split",
    "diff": "diff.diff",
    "undo": "undo.undo",
    "train": "train.train",
    "features": "features.extract_features",
    "convert": "convert.convert",
    "still": "still.still",
    "backups": "backups.backups",
    "models": "models.models",
    "cache": "cache.cache",
    "doctor": "doctor.doctor",
}
PRETRAINED_VARIABLE = "DVCAPP_PRETRAINED"
