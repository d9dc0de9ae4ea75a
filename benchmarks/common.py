"""What the benchmarks share. They use the tests' scripted models and server."""

import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
DEMO = "HuggingFaceTB/SmolLM2-135M-Instruct"
sys.path.insert(0, str(ROOT / "tests" / "support"))
_scratch = tempfile.TemporaryDirectory()


def scratch():
    return Path(tempfile.mkdtemp(dir=_scratch.name))


def timed(work):
    """(seconds, result)"""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def main(benchmarks):
    """Run those that the command line names, or all."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    for name in sys.argv[1:] or by_name:
        print(f"{name}: {by_name[name].__doc__}", flush=True)
        by_name[name]()
