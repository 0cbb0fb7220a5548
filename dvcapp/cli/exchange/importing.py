"""`dvcapp import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from dvcapp.cli.maintenance.backups import backed_up
from dvcapp.cli.options import DryRun, ProjectPath, format_among
from dvcapp.cli.preview import show_plan
from dvcapp.core.errors import UserError
from dvcapp.formats.context import Hints
from dvcapp.formats.registry import FORMATS, read_all
from dvcapp.system.memory import without_collecting
from dvcapp.system.paths import login_name
from dvcapp.workflows.exchange.importing import Choices, apply_import, plan_import


def import_files(
    files: Annotated[
        list[Path], Argument(help="Annotation files, or folders of them.", readable=False)
    ],
    project: ProjectPath,
    annotator: Annotated[
        str | None,
        Option(metavar="NAME", help="Whose events they are; with --drafts, the model's name."),
    ] = None,
    drafts: Annotated[
        bool, Option("--drafts", help="Take them as a model's run, to review.")
    ] = False,
    format_name: Annotated[
        str | None,
        Option("--format", "-f", help=f"By default, found from the content: {', '.join(FORMATS)}."),
    ] = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Put all their videos in this split.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="End the annotator's other events in those videos.")
    ] = False,
    encoding: Annotated[
        str | None, Option(help="Such as cp1251, for text that is not Unicode.")
    ] = None,
    frame_rate: Annotated[
        float | None, Option(min=0.001, max=10_000, help="For times that count frames.")
    ] = None,
    tier: Annotated[
        list[str] | None, Option(help="Only this tier of an EAF file. Can be repeated.")
    ] = None,
    collapse: Annotated[
        bool, Option("--collapse", help="Keep each line of rolling subtitles once.")
    ] = False,
    strict: Annotated[
        bool, Option("--strict", help="Import nothing if anything would be skipped.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Read labels as an annotator's events, or as drafts. Needs no videos, and can be repeated."""
    if drafts and replace:
        raise BadParameter("new drafts always take the place of the old", param_hint="--replace")
    named = format_name and format_among(FORMATS, format_name)
    hints = Hints(named, encoding, frame_rate, tuple(tier or ()), collapse)
    with without_collecting(), backed_up(project, create=True) as opened:
        readings = [reading for file in files for reading in read_all(file, hints)]
        plan = plan_import(
            opened, readings, Choices(annotator and annotator.strip(), drafts, split, replace)
        )
        refused = (
            next((reading for reading in readings if reading.skipped), None) if strict else None
        )
        if not dry_run and refused is None:
            apply_import(opened, plan, login_name())
    show_plan(plan, done=not dry_run and refused is None)
    if refused is not None:
        raise UserError(
            refused.path, "parts of it cannot be read", "Mend them, or leave out --strict."
        )
