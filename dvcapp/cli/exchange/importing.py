"""`dvcapp import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from dvcapp.cli.options import DryRunOption, ProjectOption, resolve_format
from dvcapp.cli.preview import print_preview
from dvcapp.cli.projects import open_with_backup
from dvcapp.core.errors import UserError
from dvcapp.formats.context import ReadOptions
from dvcapp.formats.registry import FORMATS, read_path
from dvcapp.system.memory import gc_disabled
from dvcapp.system.paths import login_name
from dvcapp.workflows.exchange.importing import ImportOptions, apply_import, plan_import


def import_files(
    files: Annotated[
        list[Path], Argument(help="Annotation files, or folders of them.", readable=False)
    ],
    project: ProjectOption,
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
    dry_run: DryRunOption = False,
) -> None:
    """Read labels as an annotator's events, or as drafts. Needs no videos, and can be repeated."""
    if drafts and replace:
        raise BadParameter("new drafts always take the place of the old", param_hint="--replace")
    named = format_name and resolve_format(FORMATS, format_name)
    hints = ReadOptions(named, encoding, frame_rate, tuple(tier or ()), collapse)
    with gc_disabled(), open_with_backup(project, create=True) as opened:
        readings = [reading for file in files for reading in read_path(file, hints)]
        plan = plan_import(
            opened, readings, ImportOptions(annotator and annotator.strip(), drafts, split, replace)
        )
        refused = (
            next((reading for reading in readings if reading.skipped), None) if strict else None
        )
        if not dry_run and refused is None:
            apply_import(opened, plan, login_name())
    print_preview(plan, applied=not dry_run and refused is None)
    if refused is not None:
        raise UserError(
            refused.path, "parts of it cannot be read", "Mend them, or leave out --strict."
        )
