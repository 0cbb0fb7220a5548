"""The behaviour that all commands share, beyond what Typer gives them."""

from collections import Counter
from typing import Any

from typer import BadParameter
from typer.core import TyperCommand, TyperOption

from dvcapp.cli.printing import escape_controls, print_warning


class CheckedCommand(TyperCommand):
    """Warns of option values that would be dropped, and keeps control codes out of errors."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            if not isinstance(option, TyperOption) or count == 1:
                continue
            if not (option.multiple or option.is_flag or option.count):
                print_warning(
                    f"{option.opts[0]} was given {count} times, but takes one value. "
                    "Only the last is used."
                )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BadParameter as error:
            error.message = escape_controls(error.message)  # it may quote a name from a file
            raise
