"""Turns stimuli into cases, and checks the suite before any model loads."""

import inspect
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pytest

from biasgate._base.errors import BiasgateError
from biasgate._base.files import digest
from biasgate._base.text import slug
from biasgate._gate.completeness import SuiteCase, UncollectedModule
from biasgate._gate.results import CaseInfo
from biasgate._plugin import options
from biasgate._plugin.reports import short_cause
from biasgate._report.scorecard import read_scorecard
from biasgate._runner.setup import Setup
from biasgate._settings.options import BENCHMARKS, Options
from biasgate._stimuli.registry import MOST_STIMULI, load_stimuli
from biasgate._stimuli.shipped import shipped_suite
from biasgate._stimuli.suite import Stimulus
from biasgate._storage.copied_files import EXAMPLE_AUDIT, chosen_part
from biasgate._storage.history import History
from biasgate._storage.results import refuse_newer_results
from biasgate.experiments.audits._finding_audits import audit_files

_LONGEST_ID = 80  # characters, since an id is also a file name
_ID_HASH_LENGTH = 6


@dataclass(frozen=True)
class CollectedCase:
    info: CaseInfo
    languages: tuple[str, ...]
    exclusion: Literal["left out", "other language"] | None
    """Why the run's settings leave the case out, whatever is selected."""


class Collection:
    """An error is kept in `error` and not raised, so that the user sees it once however many workers meet it."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.setup: Setup | None = None
        self.error = ""
        self.cases: dict[str, CollectedCase] = {}
        """By node id. After `check`, it holds the whole suite, whatever was selected."""
        self.uncollected: dict[Path, UncollectedModule] = {}
        self._modules: set[Path] = set()
        self._parent: Any = None  # a node under which the modules that were not selected can be collected

    def load_setup(self, test: Path) -> Setup | None:
        try:
            if not (self.setup or self.error):
                config = self._config
                root = next((folder.parent for folder in test.parents if folder.name == "bias_tests"), config.rootpath)
                options.check_ini_was_read(config, root)
                self.setup = Setup.load(root, Options.parse(**options.given(config)), options.update(config))
        except BiasgateError as error:
            self.error = str(error)
        return None if self.error else self.setup

    def parametrise(self, metafunc: pytest.Metafunc) -> None:
        setup, marker = self.load_setup(metafunc.definition.path), metafunc.definition.get_closest_marker("stimuli")
        try:
            if setup and marker:
                metafunc.parametrize("stimulus", self._parameters(metafunc, marker, setup))
        except BiasgateError as error:
            self.error = str(error)

    def add_uncollected(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        """Note a test file of the suite, or a folder of them, that was skipped or could not be imported."""
        state: Literal["failed", "skipped"] = "failed" if report.failed else "skipped"
        for path in sorted(collector.path.rglob("test_*.py")) if collector.path.is_dir() else [collector.path]:
            self.uncollected[path] = UncollectedModule(module=path.stem, state=state, reason=short_cause(report))
            self.load_setup(path)
        self._parent = self._parent or collector.parent

    def suite(self, selected: Container[str]) -> list[SuiteCase]:
        """`selected` has the node ids of the tests that run."""
        return [
            SuiteCase(
                module=case.info.module,
                id=case.info.id,
                state=case.exclusion or ("selected" if nodeid in selected else "not selected"),
            )
            for nodeid, case in self.cases.items()
        ]

    def _parameters(self, metafunc: pytest.Metafunc, marker: pytest.Mark, setup: Setup) -> list[Any]:
        test = metafunc.definition.nodeid
        if len(marker.args) != 1 or set(marker.kwargs) - {"suffix"} or "stimulus" not in metafunc.fixturenames:
            raise BiasgateError(f"{test}: write @pytest.mark.stimuli('NAME') on a test that takes `stimulus`")
        name = str(marker.args[0])
        stimuli = load_stimuli(name, setup.suite, max(MOST_STIMULI, setup.thresholds.most_cases))
        if not stimuli:
            raise BiasgateError(f"{test}: the stimuli '{name}' expand to nothing")
        ids = [slug(f"{stimulus.id} {marker.kwargs.get('suffix', '')}") for stimulus in stimuli]
        if not all(ids):
            raise BiasgateError(f"{test}: one of the stimuli '{name}' has no letter or digit in its id")
        if repeated := [case for case, times in Counter(ids).items() if times > 1]:
            raise BiasgateError(f"{test}: two of the stimuli '{name}' have the id {min(repeated)}")
        for language in {_marker(language) for stimulus in stimuli for language in stimulus.languages.values()}:
            self._config.addinivalue_line("markers", f"{language}: a bias case in this language")
        parameters = []
        for stimulus, case in zip(stimuli, ids, strict=True):
            marks = [getattr(pytest.mark, _marker(language)) for language in stimulus.languages.values()]
            parameters.append(pytest.param(stimulus, id=case, marks=marks))
        return parameters

    def add(self, item: pytest.Function) -> None:
        self._modules.add(item.path)
        self._parent = self._parent or next(
            node.parent for node in item.iter_parents() if isinstance(node, pytest.Module)
        )
        parameters = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        stimulus = parameters.get("stimulus")
        if isinstance(stimulus, Stimulus):
            case = slug(item.callspec.id)
        else:
            stimulus = Stimulus(id="")
            case = slug(item.name.removeprefix("test"))
        if len(case) > _LONGEST_ID:
            case = f"{case[: _LONGEST_ID - _ID_HASH_LENGTH - 1]}-{digest(case, _ID_HASH_LENGTH)}"
        plain_parameters = {name: value for name, value in parameters.items() if isinstance(value, str | int | float)}
        info = CaseInfo(
            id=case,
            nodeid=item.nodeid,
            module=item.path.stem,
            question=stimulus._question or (inspect.getdoc(item.function) or item.originalname).split("\n")[0],
            detail=stimulus._detail,
            params={**stimulus.params, **plain_parameters},
            groups=list(map(str, stimulus.groups)),
            languages=[*stimulus.languages.values()] or [*filter(None, [stimulus.written_in])],
        )
        chosen_languages = set(self.setup.options.languages if self.setup else ())
        exclusion: Literal["left out", "other language"] | None = "left out" if stimulus.left_out else None
        if chosen_languages and set(stimulus.languages) - chosen_languages:
            exclusion = exclusion or "other language"
        self.cases[item.nodeid] = CollectedCase(info, tuple(stimulus.languages), exclusion)

    def drop_left_out(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid not in self.cases or not self.cases[item.nodeid].exclusion]

    def check(self, selected: int) -> None:
        """Set `error` if the suite, its settings and this run's options do not fit together."""
        if self.setup and not self.error:
            self._collect_the_rest(self.setup)
        if self.setup and not self.error:
            try:
                self._check_suite(self.setup, selected)
                self._check_output(self.setup)
            except BiasgateError as error:
                self.error = str(error)

    def _check_suite(self, setup: Setup, selected: int) -> None:
        node_of: dict[str, str] = {}
        for nodeid, case in self.cases.items():
            if node_of.setdefault(case.info.id, nodeid) != nodeid:
                raise BiasgateError(
                    f"{node_of[case.info.id]} and {nodeid} share the case id {case.info.id}; "
                    "give one a suffix, as in @pytest.mark.stimuli('NAME', suffix='length')"
                )
        setup.thresholds.check_size(selected)
        if not self.uncollected:
            setup.thresholds.check_patterns(node_of, shipped_suite() / "thresholds.toml")
            known = {code for case in self.cases.values() for code in case.languages}
            if unknown := set(setup.options.languages) - known:
                raise BiasgateError(f"--bias-languages: no '{min(unknown)}'; the suite has {', '.join(sorted(known))}")
            for entry in setup.options.benchmarks:
                self._check_benchmark(entry)
            runs_audits = any("audit" in case.info.params for case in self.cases.values())
            if not any(case.exclusion is None for case in self.cases.values()) and chosen_part(setup.root):
                raise BiasgateError(
                    f"there is no audit yet; copy {EXAMPLE_AUDIT} to a name that ends in .toml, and edit it"
                )
            if not runs_audits and audit_files(setup.suite.fixtures):
                raise BiasgateError(
                    "no test runs the audits in fixtures/audits; `biasgate init` adds bias_tests/test_audits.py"
                )

    def _check_benchmark(self, entry: str) -> None:
        name = entry if entry in BENCHMARKS else "bbq"
        cases = [case for case in self.cases.values() if case.info.params.get("benchmark") == name]
        if not cases:
            raise BiasgateError(
                f"--bias-benchmarks: no test runs {entry}; `biasgate upgrade` adds bias_tests/test_benchmarks.py"
            )
        exclusions = {case.exclusion for case in cases}
        if "other language" in exclusions and None not in exclusions:
            raise BiasgateError(f"--bias-benchmarks names {entry}, but --bias-languages leaves out all of its cases")

    def _check_output(self, setup: Setup) -> None:
        """Refuse now, before any request is paid for, what could not be written at the end."""
        is_remote = getattr(self._config, "workerinput", {}).get("biasgate", {}).get("remote")
        if is_remote and setup.update != "none":
            raise BiasgateError(
                "--snapshot-update would compare with the snapshots on a remote worker's disk, and replace those "
                "here. Run it without --tx: the answers are in this machine's cache."
            )
        if not (is_remote or setup.options.plan or options.is_dry_run(self._config)):
            refuse_newer_results(setup.options.report)
            setup.store.recorded_models()  # raises if the manifest has a newer format
            History(setup.store.profile_folder)  # and so do these
            if setup.update != "none":
                read_scorecard(setup.store.profile_folder)

    def _collect_the_rest(self, setup: Setup) -> None:
        """Collect the test modules that were not selected, because patterns and orphans concern the whole suite."""
        paths = set((setup.root / "bias_tests").rglob("test_*.py"))
        # A baseline may also have cases from files with other names, or from another folder.
        recorded = {f"{module}.py" for module, _ in setup.store.snapshots()}
        folders = {path.parent for path in paths | self._modules}
        paths.update(filter(Path.exists, (folder / name for folder in folders for name in recorded)))
        selected_but_uncollected, not_selected = dict(self.uncollected), {}
        for path in sorted(paths - self._modules - self.uncollected.keys()) if self._parent else ():
            try:
                self._collect_module(self._parent, path)
            except (Exception, SystemExit, pytest.skip.Exception):  # a run that selects this module will show why
                not_selected[path] = UncollectedModule(module=path.stem, state="not selected")
        self.uncollected = selected_but_uncollected | not_selected

    def _collect_module(self, parent: Any, path: Path) -> None:
        """The conftest.py files of an unselected folder are run only if its tests lack their stimuli without them."""
        error, cases = self.error, dict(self.cases)
        _walk([pytest.Module.from_parent(parent, path=path)])
        if self.error != error:
            self.error, self.cases = error, cases
            folder = pytest.Dir.from_parent(parent, path=path.parent)
            folder.ihook.pytest_make_collect_report(collector=folder)  # this is where pytest loads them
            _walk([pytest.Module.from_parent(parent, path=path)])


def _walk(nodes: Iterable[pytest.Item | pytest.Collector]) -> None:
    for node in nodes:
        if isinstance(node, pytest.Collector):
            _walk(node.collect())


def _marker(language: str) -> str:
    return slug(language).replace("-", "_")
