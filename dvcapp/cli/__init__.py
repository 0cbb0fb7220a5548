"""The command line. Each command parses its arguments, calls a workflow and prints the result.

A command is a function whose parameters Typer turns into arguments and options. The built-in ones
are listed in `dvcapp.plugins.COMMANDS`, and other packages add theirs through the entry-point group
`dvcapp.commands`.
"""

OPEN_COMMAND = "open"  # It opens the window, and is the default.
HELP_FLAGS = ("--help", "-h")
VERSION_FLAG = "--version"
