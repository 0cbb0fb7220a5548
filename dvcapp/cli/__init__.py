"""One module per command: arguments and printing only."""

COMMAND_NAMES = "open", "analyze", "inspect", "export", "train", "features", "convert", "still"
PRETRAINED_VARIABLE = "DVCAPP_PRETRAINED"
