"""The titles under which `--help` groups commands and options. Typer calls each group a panel."""

# `dvcapp --help` lists the built-in commands in this order, with the daily ones first.
COMMANDS_BY_PANEL = {
    "Draft, review and export": ("open", "analyze", "import", "export", "check", "verify", "find"),
    "Lead a team": (
        "schema",
        "package",
        "merge",
        "overview",
        "agreement",
        "settle",
        "sample",
        "send-back",
        "random-split",
        "split",
        "diff",
        "undo",
    ),
    "Choose and train models": (
        "captioners",
        "try-prompt",
        "train",
        "sweep",
        "features",
        "convert",
    ),
    "Inspect and score models": ("inspect", "compare", "figure", "evaluate", "statistics", "still"),
    "Maintain projects and this machine": ("doctor", "relink", "backups", "models", "cache"),
}
PLUGIN_COMMANDS = "Commands from plug-ins"

# The panels of long option lists. An option that names none comes first, under "Options".
APPEARANCE = "What the figure shows"
EVENT_SELECTION = "Which events"
INTERVENTIONS = "Interventions"
PROMPT = "Prompt"
PUBLISHING = "Publishing"
READING = "Files that need a hint"
RECIPES = "Training a new model"
RUNTIME = "Device and model files"
SERVER = "Server"
TABLES = "Tables"
TRAINING_DATA = "Clips and training data"
