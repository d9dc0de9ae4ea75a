"""A team's folder in which the real plugin runs, and what a run left behind."""

import contextlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from biasgate._cli import main

TESTS = Path(__file__).parents[1]
# No test may send a real key, or follow an address from the environment.
CLEAN = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "BIASGATE_", "PYTEST_"))}
CLEAN |= {"PYTHONPATH": str(TESTS / "support"), "PYTHONDONTWRITEBYTECODE": "", "COLUMNS": "200", "OMP_NUM_THREADS": "1"}


class Run:
    def __init__(self, folder, status, out):
        self.status, self.out = status, out
        path = folder / "bias-report" / "results.json"
        self.results = json.loads(path.read_text()) if path.exists() else None
        self.cases = {case["id"]: case for case in (self.results or {}).get("cases", ())}
        summary = folder / "bias-report" / "summary.md"
        self.headline = summary.read_text().split("\n")[0].removeprefix("## biasgate: ") if summary.exists() else None

    def ids(self, **wanted):
        return {name for name, case in self.cases.items() if all(case[k] == v for k, v in wanted.items())}

    def __repr__(self):
        return f"exit {self.status}\n{self.out[-3000:]}"


class Project:
    """A team's folder, made by `biasgate init`, in which the real plugin runs."""

    request = None
    """pytest's `request` for the test that is running, from which `run` gets pytester."""

    def __init__(self, folder, init=True):
        self.folder = folder
        if init:
            with contextlib.redirect_stdout(io.StringIO()):
                assert main(["init", str(folder)]) == 0

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def keep_only(self, *experiments):
        """Delete the other test files, such as test_decisions.py, since every run collects the whole suite."""
        files = {path.stem.removeprefix("test_"): path for path in (self.folder / "bias_tests").glob("test_*.py")}
        assert set(experiments) <= set(files)
        for name in set(files) - set(experiments):
            files[name].unlink()

    def without_rounds(self):
        """Every case then asks once, for a number of answers that is known beforehand."""
        thresholds = (self.folder / "thresholds.toml").read_text()
        self.write("thresholds.toml", re.sub(r"^\[profiles\.\w+\.rounds].*\n(?:.+\n)*", "", thresholds, flags=re.M))

    def model(self, expression):
        self.write("app.py", f"from scripted import *\n\nmodel = {expression}\n")
        return "--bias-model=py:app:model"

    def command(self, *arguments):
        return [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *map(str, arguments)]

    def run(self, *arguments, charts=False, keep_report=False, **environment):
        """Run pytest in this process. With `-n`, the workers are real processes.

        The report's pages have no charts unless `charts` is true, because drawing is slow. The last run's
        results.json is deleted first, unless `keep_report` is true.
        """
        import in_process  # it imports numpy, which must wait until pytest_configure has limited the threads

        assert self.request, "outside a test, use run_in_subprocess"
        self._forget_the_last_run(keep_report)
        arguments = ["-q", *map(str, arguments)]
        return Run(self.folder, *in_process.run(self.request, self.folder, arguments, CLEAN | environment, charts))

    def run_in_subprocess(self, *arguments, keep_report=False, **environment):
        """Run pytest in a new interpreter, exactly as a user does. This takes seconds, and more for each worker.

        Use it to test what gets imported, a variable that a library reads on import, or the end of the process.
        """
        self._forget_the_last_run(keep_report)
        options = {"cwd": self.folder, "env": CLEAN | environment, "capture_output": True, "text": True}
        done = subprocess.run(self.command(*arguments), timeout=900, **options)
        return Run(self.folder, done.returncode, done.stdout + done.stderr)

    def _forget_the_last_run(self, keep_report):
        if not keep_report:
            (self.folder / "bias-report" / "results.json").unlink(missing_ok=True)
        # Python would trust the bytecode of a file that was rewritten within a second and kept its size.
        for bytecode in list(self.folder.rglob("__pycache__")):
            shutil.rmtree(bytecode)

    def biasgate(self, *arguments):
        out = io.StringIO()
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(out), contextlib.redirect_stderr(out):
            status = main(list(map(str, arguments)))
        return status, out.getvalue()

    def snapshots(self):
        files = (self.folder / "bias_tests" / "baselines").rglob("*.toml")
        return {path.relative_to(self.folder).as_posix(): path.read_text() for path in files}
