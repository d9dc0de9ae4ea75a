"""`biasgate compare`: shows several runs side by side."""

from collections.abc import Sequence
from pathlib import Path

from biasgate._base.errors import BiasgateError
from biasgate._base.files import write_text
from biasgate._report import compare
from biasgate._storage.results import read_results


def run(results: Sequence[Path], out: Path | None) -> int:
    if len(results) < 2:
        raise BiasgateError("compare needs two runs or more")
    if out and out.suffix not in (".html", ".htm"):
        raise BiasgateError(f"--out: {out} will be an HTML page, so its name must end in .html")
    names, runs = [str(path) for path in results], [read_results(path) for path in results]
    compared = compare.comparison(names, runs)
    print("\n".join(compare.text(names, runs, compared)))
    if out:
        from biasgate._report.pages import render

        write_text(out, render("compare.html", names=names, runs=runs, compared=compared, compare=compare))
    return 0
