"""The `dvcapp sweep` command, which trains and scores a grid of settings and seeds."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from dvcapp.cli import options
from dvcapp.cli.printing import print_error, print_lines, print_status, print_table, print_warning
from dvcapp.cli.terminal import shown_replies
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import Job, Reply
from dvcapp.core.models.sweep import ScoredSplit, Sweep, SweepSetting
from dvcapp.core.text import pluralize
from dvcapp.formats.models.sweep_file import read_sweep_file
from dvcapp.runner.local import LocalRunner
from dvcapp.workflows.research.sweep import SweepRunner

_TEST_CHOICES = ("best", "all")


def sweep(
    file: Annotated[
        Path,
        Argument(help="The TOML file that names the data, variants and seeds.", readable=False),
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the checkpoints, tables and plots.")
    ],
    test: Annotated[
        str | None,
        Option(
            metavar="best|all",
            help="Also score the test split: with each variant's best setting on the validation "
            "split, or with all settings.",
        ),
    ] = None,
    variants: Annotated[
        list[str] | None,
        Option("--variant", metavar="NAME", help="Run only this variant. It can be repeated."),
    ] = None,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
    weights: options.FeatureWeightsOption = None,
) -> None:
    """Train and score a grid of settings and seeds, and write its table and plots.

    The table is written as Markdown, LaTeX and CSV. To resume after a stop, run the command again.
    """
    options.check_choice(_TEST_CHOICES, test, "--test")
    plan = read_sweep_file(file)
    for name in variants or ():
        options.check_choice(plan.variants, name, "--variant")
    if test and not plan.data.reference_files("test"):
        raise UserError(file, "it names no test labels", "Add them to [data], as test.")
    chosen_variants = list(dict.fromkeys(variants or plan.variants))
    settings = [setting for setting in plan.settings if setting.variant in chosen_variants]
    runtime = options.runtime_config(device, pretrained, list(plan.data.features), weights)

    with LocalRunner() as process:

        def run_job(job: Job) -> Iterator[Reply]:
            return shown_replies(process, job)

        runner = SweepRunner(plan, output, runtime, run_job, print_warning)
        failure_count = _run_split(runner, plan, settings, "val")
        _report(runner, plan, output, "val")
        if test:
            if test == "best":
                settings = runner.best_settings(chosen_variants)
            # A file of predictions is of the validation videos.
            trained = [setting for setting in settings if setting.predictions is None]
            failure_count += _run_split(runner, plan, trained, "test")
            _report(runner, plan, output, "test")
    if failure_count:
        print_status(f"{pluralize(failure_count, 'run')} failed. See the errors above.")
        raise Exit(1)


def _run_split(
    runner: SweepRunner, plan: Sweep, settings: Sequence[SweepSetting], split: ScoredSplit
) -> int:
    """Do the runs that are not yet finished, and return how many of them failed.

    Every setting gets its first seed before any gets its second.
    """
    runs = [
        (setting, seed)
        for seed in plan.seeds
        for setting in settings
        if seed in plan.seeds_of(setting)
    ]
    failure_count = 0
    for number, (setting, seed) in enumerate(runs, start=1):
        if runner.is_finished(setting, seed, split):
            continue
        print_status(f"Run {number} of {len(runs)} on {split}: {setting.title}, seed {seed}")
        try:
            runner.run(setting, seed, split)
        except ModelError:  # every other run would fail in the same way
            raise
        except UserError as error:
            print_error(error)
            failure_count += 1
    return failure_count


def _report(runner: SweepRunner, plan: Sweep, folder: Path, split: ScoredSplit) -> None:
    # Matplotlib is slow to import, and `dvcapp --help` imports this module.
    from dvcapp.workflows.research.sweep_report import table_rows, write_report

    results = runner.results(split)
    if not results:
        return
    write_report(folder, split, results, plan.protocol, print_warning)
    print_lines(
        [
            f"Split {split}, protocol {plan.protocol}. Scores are multiplied by 100, and ± is the "
            "standard deviation over seeds."
        ]
    )
    print_table(table_rows(results, plan.protocol))
    print_status(f"Wrote {split}.md, {split}.tex, {split}.csv and the plots into {folder}.")
