"""Writes the report's folder."""

from pathlib import Path

from biasgate._files import write_text
from biasgate._gate.results import Results
from biasgate._report import flat, pages
from biasgate._report.results_file import refuse_newer_results, write_results


def write_report(results: Results, folder: Path) -> None:
    """Write results.json first, so that a failure to draw a page loses no result."""
    earlier = refuse_newer_results(folder)
    if folder.name == "bias-report" and not folder.exists():  # a folder that the user named may be meant for git
        write_text(folder / ".gitignore", "*\n")
    write_results(results, folder)
    for case in earlier.cases if earlier else ():  # only pages that an earlier run wrote are ever removed
        (folder / case.page).unlink(missing_ok=True)
    write_text(folder / "summary.md", flat.markdown(results))
    write_text(folder / "cases.csv", flat.table(results))
    write_text(folder / "index.html", pages.index_page(results))
    for case in results.cases:
        write_text(folder / case.page, pages.case_page(case, results.run))
