"""`biasgate report`: rebuilds the report from one or more results.json files, and with --check gates it."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from biasgate._base.errors import BiasgateError
from biasgate._base.files import short_path
from biasgate._gate.release import EXIT_BLOCKED, EXIT_OK, decide_release
from biasgate._gate.results import Results, RunInfo
from biasgate._report import overview, terminal, wording
from biasgate._report.merge import merge
from biasgate._report.outdated import set_aside_on_failure
from biasgate._report.site import write_report
from biasgate._storage.results import read_results


def run(results: Sequence[Path], out: Path | None, check: bool) -> int:
    if out is None:
        first = results[0] if len(results) == 1 else Path("bias-report")
        out = first.parent if first.is_file() else first
    is_redrawn = any(path.resolve() in (out.resolve(), out.resolve() / "results.json") for path in results)
    try:
        merged = merge([read_results(path) for path in results])
    except BiasgateError as error:
        if not check:
            raise
        # A shard that is missing or does not fit is a finding of the check, and no older report may stand in for it.
        merged = Results(run=RunInfo(problems=[str(error)]), cases=[])
        if is_redrawn:
            print(wording.plain(f"{decide_release(merged).headline} {error}"))
            return EXIT_BLOCKED
    if len(results) > 1:  # the pages' commands must lead to this report, and not to the first shard's
        run = overview.without(merged.run, "report").model_copy(update={"report_folder": short_path(out)})
        merged = merged.model_copy(update={"run": run})
    with nullcontext() if is_redrawn else set_aside_on_failure(out):
        merged = write_report(merged, out)
    for _, line in terminal.verdict(merged, out):
        print(wording.plain(line))
    return EXIT_BLOCKED if check and not decide_release(merged).passes_the_gate else EXIT_OK
