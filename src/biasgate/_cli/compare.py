"""`biasgate compare`: shows several runs side by side."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from biasgate._base.errors import BiasgateError
from biasgate._base.files import write_text
from biasgate._gate.results import Results
from biasgate._report import compare
from biasgate._report.pages import render
from biasgate._storage.results import FILE_NAME, read_results


def run(results: Sequence[Path], out: Path | None) -> int:
    if len(results) < 2:
        raise BiasgateError("compare needs two runs or more")
    if out and out.suffix not in (".html", ".htm"):
        raise BiasgateError(f"--out: {out} will be an HTML page, so its name must end in .html")
    names, runs = [str(path) for path in results], [read_results(path) for path in results]
    compared = compare.comparison(names, runs)
    print("\n".join(compare.text(names, runs, compared)))
    if out:
        links = [_links(path, run, out) for path, run in zip(results, runs, strict=True)]
        write_text(out, render("compare.html", names=names, runs=runs, links=links, compared=compared, compare=compare))
    return 0


def _links(path: Path, results: Results, out: Path) -> dict[str, str]:
    """Give the address of each case's page, if the run's report is there. Under "" is that of its index."""
    if not (path.is_dir() or path.name == FILE_NAME):  # a file with another name may lie beside another run's pages
        return {}
    folder, pages = path if path.is_dir() else path.parent, {"": "index.html"} | {c.id: c.page for c in results.cases}
    found = {name: folder / page for name, page in pages.items() if (folder / page).is_file()}
    return {name: quote(Path(os.path.relpath(page, out.parent)).as_posix()) for name, page in found.items()}
