"""`biasgate report`: rebuilds the report from one or more results.json files."""

from collections.abc import Sequence
from pathlib import Path

from biasgate._gate.release import decide_release
from biasgate._report.merge import merge
from biasgate._report.results_file import read_results
from biasgate._report.site import write_report


def run(results: Sequence[Path], out: Path | None) -> int:
    merged = merge([read_results(path) for path in results])
    if out is None:
        first = results[0] if len(results) == 1 else Path("bias-report")
        out = first.parent if first.is_file() else first
    write_report(merged, out)
    print(f"{decide_release(merged).headline}\nreport: {out / 'index.html'}")
    return 0
