"""Writing the report's folder."""

import contextlib
import json
from pathlib import Path

from biasgate._errors import BiasgateError
from biasgate._files import write_text
from biasgate._report import flat, pages
from biasgate._report.records import FILE_NAME, Record, read_results, strict


def write_report(results: Record, folder: Path) -> None:
    """results.json first, then everything else from that file alone."""
    if folder.name == "bias-report" and not folder.exists():  # a folder of the user's naming may be meant for git
        write_text(folder / ".gitignore", "*\n")
    stale: set[str] = set()
    with contextlib.suppress(BiasgateError):  # only pages that an earlier run wrote are ever removed
        stale = {case["page"] for case in read_results(folder / FILE_NAME)["cases"]}
    write_text(folder / FILE_NAME, json.dumps(strict(results), allow_nan=False) + "\n")
    results = read_results(folder)
    for page in stale:
        (folder / page).unlink(missing_ok=True)
    write_text(folder / "summary.md", flat.markdown(results))
    write_text(folder / "cases.csv", flat.table(results))
    write_text(folder / "index.html", pages.index_page(results))
    for case in results["cases"]:
        write_text(folder / case["page"], pages.case_page(case, results["run"]))
