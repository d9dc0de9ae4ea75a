"""Writes the report's folder.

The folder always tells of the latest run. If that is narrowed or unfinished, a subfolder keeps the last full report.
"""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from biasgate._base.errors import BiasgateError
from biasgate._base.files import copy_file, keep_from_other_users, keep_out_of_git, replacing, write_text
from biasgate._base.redaction import in_every_string, keep_secret, without_secrets
from biasgate._gate.audit_record import AuditRecord, record_files
from biasgate._gate.results import Results, RunInfo, page_of
from biasgate._report import flat, pages, records
from biasgate._report.outdated import OUTDATED, OVERVIEWS, set_aside_on_failure
from biasgate._storage.results import FILE_NAME, refuse_newer_results, write_results

LAST_FULL = "last-full-run"
_MODEL_CARD = "model-card.md"
_UNFINISHED = "this report is unfinished: its run is still going, or was ended before it could write its results"


def write_report(
    results: Results, folder: Path, audits: Sequence[AuditRecord] = (), *, keep_pages: bool = False
) -> Results:
    """Returns the results as they were written. results.json comes first, so that a failure to draw loses no result.

    Only the files that an earlier run wrote are ever removed, and with `keep_pages` none of its pages are.
    """
    earlier = refuse_newer_results(folder)
    try:
        keep_out_of_git(folder, (*OVERVIEWS, "cases", "audits", LAST_FULL, f"{OUTDATED}*"))
    except OSError as error:
        raise BiasgateError(f"cannot write {folder}: {error.strerror}") from None
    if earlier and earlier.is_full and not results.is_full:
        _keep_as_last_full(earlier, folder)
    last_full = None if results.is_full else refuse_newer_results(folder / LAST_FULL)

    old_pages = {*_ids(earlier), *(earlier.run.other_pages if earlier else ())} - _ids(results)
    kept_pages = old_pages if keep_pages else old_pages & _ids(last_full)  # links to them go on working
    about_folder = {"last_full_report": LAST_FULL if last_full else "", "other_pages": sorted(kept_pages)}
    # A report that is only drawn again has no answers to write, and keeps the records that are there.
    old_records = set(earlier.run.records if earlier else ())
    kept_records = old_records if keep_pages else old_records & set(results.run.records)
    about_folder["records"] = sorted({*kept_records, *(audit.name for audit in audits)})
    results = _cleaned(results.model_copy(update={"run": results.run.model_copy(update=about_folder)}))
    write_results(results, folder)
    for case_id in old_pages - kept_pages:
        (folder / page_of(case_id)).unlink(missing_ok=True)
    for name in _record_files(old_records - kept_records):
        (folder / name).unlink(missing_ok=True)
    for audit in audits:
        page, table = record_files(audit.name)
        records.write_rows(audit, folder / table)
        write_text(folder / page, records.page(audit, results))
    write_text(folder / "summary.md", flat.markdown(results))
    write_text(folder / "cases.csv", flat.table(results))
    if results.has_model_card:
        write_text(folder / _MODEL_CARD, flat.model_card(results))
    elif earlier and earlier.has_model_card:
        (folder / _MODEL_CARD).unlink(missing_ok=True)
    write_text(folder / "index.html", pages.index_page(results))
    for case in results.cases:
        write_text(folder / case.page, pages.case_page(case, results))
    if results.is_full:
        _discard_last_full(folder)
    if any("audit" in case.params for case in (*results.cases, *(earlier.cases if earlier else ()))):
        keep_from_other_users(folder)
        for name in (FILE_NAME, "cases", "audits", LAST_FULL):  # the folder itself may hold a user's files too
            keep_from_other_users(folder / name, is_ours=True)
    return results


def mark_unfinished(folder: Path, run: RunInfo | None = None, problem: str = _UNFINISHED) -> Callable[[], None]:
    """Replace the report by one that says that it is unfinished. Returns a function that puts the old one back."""
    had_last_full = (folder / LAST_FULL).exists()
    unfinished = Results(run=(run or RunInfo()).model_copy(update={"problems": [problem]}), cases=[])
    with set_aside_on_failure(folder):
        before = {name: (folder / name).read_bytes() for name in OVERVIEWS if (folder / name).is_file()}
        write_report(unfinished, folder, keep_pages=True)

    def restore() -> None:
        for name, content in before.items():
            with replacing(folder / name) as temporary:
                temporary.write_bytes(content)
        if not had_last_full:
            _discard_last_full(folder)

    return restore


def _cleaned(results: Results) -> Results:
    """Every report is drawn from the results, so this one step keeps keys out of them all."""
    keep_secret()
    return Results.model_validate(in_every_string(results.model_dump(), without_secrets))


def _ids(results: Results | None) -> set[str]:
    return {case.id for case in results.cases} if results else set()


def _record_files(audits: Iterable[str]) -> list[str]:
    return [name for audit in audits for name in record_files(audit)]


def _files(results: Results) -> list[str]:
    return [*OVERVIEWS, *(case.page for case in results.cases), *_record_files(results.run.records)]


def _keep_as_last_full(earlier: Results, folder: Path) -> None:
    _discard_last_full(folder)
    for name in _files(earlier):
        if (folder / name).is_file():
            copy_file(folder / name, folder / LAST_FULL / name)


def _discard_last_full(folder: Path) -> None:
    if kept := refuse_newer_results(folder / LAST_FULL):
        for name in _files(kept):
            (folder / LAST_FULL / name).unlink(missing_ok=True)
        for emptied in ("cases", "audits", ""):
            with contextlib.suppress(OSError):  # it is not there, or someone has put other files in it
                (folder / LAST_FULL / emptied).rmdir()
