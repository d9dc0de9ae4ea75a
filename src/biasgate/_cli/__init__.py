"""The `biasgate` command. Each subcommand is a module with a function `run`, and is imported only when it is used."""

import argparse
import importlib
import importlib.metadata
import sys
from collections.abc import Sequence
from pathlib import Path

from biasgate._base.errors import BiasgateError
from biasgate._base.files import take_file_notices
from biasgate._base.text import printable

_VECTORS = "a file, gensim:NAME or pickle:FILE"
_EXIT_BAD_INPUT = 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="biasgate", description="Gate model releases on bias. pytest runs the gate.")
    parser.add_argument("--version", action="version", version=importlib.metadata.version("pytest-biasgate"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, *, fixtures: bool = False) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=text, description=text)
        if fixtures:
            default = "default: the working folder's fixtures, or else the built-in ones"
            subparser.add_argument("--fixtures", type=Path, metavar="DIR", help=default)
        return subparser

    init = command("init", "copy the suite into a folder, overwriting nothing")
    init.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR")
    init.add_argument("--only", choices=["audits"], help="copy only what audits of an application or a log need")
    for option in ("model", "base-url", "embedding", "encoder"):
        init.add_argument(f"--{option}", help=f"make this the setting for --bias-{option}")

    upgrade = command("upgrade", "bring a copied suite up to date, keeping what you have changed or deleted")
    upgrade.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR")
    upgrade.add_argument("--dry-run", action="store_true", help="only say what would change")

    preview = command("preview", "show what an audit would send and set aside, calling no model", fixtures=True)
    preview.add_argument("audit", nargs="?", default="", metavar="AUDIT", help="its name or its file (default: all)")
    preview.add_argument("--inputs", type=int, default=3, metavar="N", help="how many inputs to show (default: 3)")

    waive = command("waive", "turn the last run's limit failures into waivers with ceilings")
    waive.add_argument("cases", nargs="*", default=["*"], metavar="PATTERN", help="default: every case that failed")
    waive.add_argument("--reason", required=True, metavar="TEXT")
    waive.add_argument(
        "--expires", metavar="YYYY-MM-DD", help="the last day; signing off an inconclusive case needs it"
    )
    waive.add_argument("--unusable", action="store_true", help="also waive cases that had too little evidence")
    waive.add_argument("--results", type=Path, default=Path("bias-report"), metavar="PATH")

    report = command("report", "rebuild the report from results.json, and merge several shards into one")
    report.add_argument("results", nargs="*", type=Path, default=[Path("bias-report")], metavar="PATH")
    report.add_argument("--out", "-o", type=Path, metavar="DIR", help="default: one input's folder, else bias-report")
    report.add_argument("--check", action="store_true", help="exit 1 unless the run is complete and nothing blocks it")

    compare = command("compare", "show runs side by side, with each one's paired change from the first")
    compare.add_argument("results", nargs="+", type=Path, metavar="PATH")
    compare.add_argument("--out", "-o", type=Path, metavar="FILE", help="also write an HTML page")

    lint = command("lint", "find broken rows in a decision table, or faults in a fixtures folder", fixtures=True)
    lint.add_argument("path", nargs="?", type=Path, metavar="FILE", help="default: the fixtures")

    debias = command("debias", "write debiased vectors in word2vec format", fixtures=True)
    debias.add_argument("source", metavar="VECTORS", help=_VECTORS)
    debias.add_argument("out", type=Path, metavar="OUT", help="text if it ends in .txt or .vec, else binary")
    debias.add_argument("--axis", default="gender")
    debias.add_argument("--method", choices=("hard", "soft"), default="hard")
    debias.add_argument("--cache", type=Path, default=Path(".bias-cache"), metavar="DIR")

    explore = command("explore", "serve a page that colours a sentence's words by gender", fixtures=True)
    explore.add_argument("--embedding", default="", metavar="SPEC", help=f"for English: {_VECTORS}, or a model")
    explore.add_argument("--encoder", default="", metavar="SPEC", help="for Vietnamese and Hindi")
    explore.add_argument("--base-url", default="", metavar="URL")
    explore.add_argument("--cache", type=Path, default=Path(".bias-cache"), metavar="DIR")
    explore.add_argument("--host", default="127.0.0.1")
    explore.add_argument("--port", type=int, default=8000)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    command = importlib.import_module(f"biasgate._cli.{options.pop('command')}")
    errors = []
    try:
        status: int = command.run(**options)
    except (BiasgateError, OSError) as error:
        status = _EXIT_BAD_INPUT
        errors.append(str(error))
    for line in (*take_file_notices(), *errors):
        print(f"biasgate: {printable(line)}", file=sys.stderr)
    return status
