"""The ``svm2k`` command."""

import argparse
import io
import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import joblib
from tqdm import tqdm

FAILED, REFUSED, INTERRUPTED = 1, 2, 130

# Each job holds its own copy of the libraries, so every core of a large machine is too many.
_MOST_DEFAULT_JOBS = 8
# A comma inside brackets belongs to a pair, as in C=(1,2),3.
_COMMA_BETWEEN_VALUES = re.compile(r",(?![^(\[]*[)\]])")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = make_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A class name may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            return arguments.run(arguments)
    except (ValueError, OSError, ModuleNotFoundError) as error:
        _say(f"error: {error}")
        return REFUSED
    except KeyboardInterrupt:
        _say("interrupted; run the same command to continue")
        return INTERRUPTED


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="svm2k", description="The image experiment of Szedmak and Shawe-Taylor's SVM_2K."
    )
    parser.add_argument("--version", action="version", version=f"svm2k {version('svm2k')}")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)

    summary = "run the class notebook for each class, and write Table 1 beside the paper's"
    reproduce = commands.add_parser("reproduce", help=summary, description=summary)
    reproduce.set_defaults(run=_reproduce)
    summary = "write the class notebook out, to run it with papermill or in Jupyter"
    notebook = commands.add_parser("notebook", help=summary, description=summary)
    notebook.set_defaults(run=_notebook)
    notebook.add_argument(
        "path",
        nargs="?",
        type=_path,
        default=Path("class.ipynb"),
        metavar="FILE",
        help="the notebook to write (default: %(default)s)",
    )
    for command in (reproduce, notebook):
        _add_experiment_options(command)

    reproduce.add_argument(
        "--classes",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="the classes to run, in any letter case (default: all but the background)",
    )
    reproduce.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="NAME=A,B",
        help="run each of these values, as in --sweep labeled_fraction=0.02,0.05,0.1; repeat it "
        "to cross parameters",
    )
    reproduce.add_argument(
        "--out",
        type=_path,
        default=Path("svm2k-results"),
        metavar="DIR",
        help="where to write, and to resume from (default: %(default)s)",
    )
    reproduce.add_argument(
        "--jobs",
        type=int,
        default=min(joblib.cpu_count(), _MOST_DEFAULT_JOBS),
        metavar="N",
        help=f"how many processes; -1 for every core (default: one a core, at most "
        f"{_MOST_DEFAULT_JOBS})",
    )
    reproduce.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="compute features and splits on this Dask cluster (needs the dask extra)",
    )
    reproduce.add_argument(
        "--cache",
        type=_path,
        metavar="DIR",
        help="where to keep image features (default: SVM2K_CACHE, or the user's cache folder)",
    )

    summary = "fetch Caltech 101 (137 MB), check it, and unpack it for --data"
    download = commands.add_parser("download", help=summary, description=summary)
    download.set_defaults(run=_download)
    download.add_argument(
        "--out",
        type=_path,
        default=Path("caltech101"),
        metavar="DIR",
        help="the folder to create (default: %(default)s)",
    )
    download.add_argument(
        "--from",
        dest="source",
        metavar="SOURCE",
        help="a copy of caltech-101.zip, as a path or an address (default: CaltechDATA)",
    )

    for command in (reproduce, download):
        command.add_argument("--quiet", action="store_true", help="draw no progress bars")
    return parser


def _add_experiment_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--data",
        type=_path,
        metavar="DIR",
        help="a folder with one subfolder of images, or one feature table, for each class "
        "(default: the features of the paper's collection, which come with svm2k)",
    )
    command.add_argument(
        "--features",
        metavar="RECIPE",
        help="keypoints, halves, or module:function for your own (default: keypoints, which "
        "reconstructs the paper's experiment; with --data, halves)",
    )
    command.add_argument(
        "--background",
        metavar="NAME",
        help="the negative class (default: background, or BACKGROUND_Google)",
    )
    command.add_argument(
        "-p",
        "--parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter of the notebook, as in -p n_splits 100 -p labeled_fraction 0.1",
    )


def _reproduce(arguments: argparse.Namespace) -> int:
    # Imported here so that --help gets its answer sooner.
    from svm2k.experiment._batch import run_batch
    from svm2k.experiment._plan import make_plan, sweep_plans
    from svm2k.images._extraction import unreadable_message

    parameters = _parameters(arguments.parameter)
    sweeps = _sweeps(arguments.sweep, parameters)
    plan = make_plan(
        arguments.data, arguments.classes, arguments.background, parameters, arguments.features
    )
    batch = run_batch(
        sweep_plans(plan, sweeps),
        arguments.out,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        cache=arguments.cache,
        show_progress=not arguments.quiet,
    )
    for line in batch.folders:
        _say(line)
    if batch.table:
        written = "sweep.csv, sweep.png" if sweeps else "Table 1"
        print(batch.table)
        print(f"{written}, the notebooks and the per-split results are in {arguments.out}")
        sys.stdout.flush()
    for message in batch.warnings:
        _say(f"warning: {message}")
    if batch.unreadable:
        _say(f"error: {unreadable_message(batch.unreadable)}")
    for message in batch.failures:
        _say(f"error: {message}")
    if batch.earlier:
        _say(
            f"{len(batch.earlier)} file(s) in {arguments.out} are kept from an earlier run, and "
            "are not results of this one; UNFINISHED.txt there lists them"
        )
    return FAILED if batch.failures else 0


def _notebook(arguments: argparse.Namespace) -> int:
    from svm2k.experiment._notebook import write_template
    from svm2k.experiment._plan import make_plan

    parameters = _parameters(arguments.parameter)
    plan = make_plan(arguments.data, None, arguments.background, parameters, arguments.features)
    defaults = {name: plan.parameters[name] for name in parameters}
    defaults |= {"name": plan.classes[0], "background": plan.background}
    defaults |= {"data": str(arguments.data or ""), "features": arguments.features or ""}
    write_template(arguments.path, defaults)
    example = ["papermill", str(arguments.path), "executed.ipynb", "-r", "name", plan.classes[0]]
    print(f"Wrote {arguments.path}. Try: {shlex.join(example)}")
    return 0


def _parameters(pairs: list[list[str]]) -> dict[str, str]:
    parameters = dict(pairs)
    for name, last in parameters.items():
        if len(values := [value for other, value in pairs if other == name]) > 1:
            sweep = shlex.quote(f"{name}={','.join(values)}")
            _say(
                f"warning: -p {name} is given {len(values)} times, and only the last value, "
                f"{last}, is used; to run each, use --sweep {sweep}"
            )
    return parameters


def _sweeps(options: list[str], parameters: dict[str, str]) -> dict[str, list[str]]:
    sweeps = {}
    for option in options:
        name, _, listed = (part.strip() for part in option.partition("="))
        values = [value.strip() for value in _COMMA_BETWEEN_VALUES.split(listed)]
        if not all(values):
            raise ValueError(f"--sweep takes NAME=A,B,..., with no empty value; got {option!r}")
        if name in sweeps or name in parameters:
            raise ValueError(f"{name} is given twice; list all its values in one --sweep")
        sweeps[name] = values
    return sweeps


def _download(arguments: argparse.Namespace) -> int:
    from svm2k.images import _download as download

    source = arguments.source or download.CALTECH101_URL
    download.download_caltech101(arguments.out, source, progress=not arguments.quiet)
    print(f"Unpacked {download.CALTECH101_CREDIT}.")
    print(f'Try: svm2k reproduce --data "{arguments.out}" --classes watch leopards')
    return 0


def _path(text: str) -> Path:
    # An unset shell variable arrives as "", which Path would take for the current folder.
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _say(message: str) -> None:
    tqdm.write(f"svm2k: {message}", file=sys.stderr)
