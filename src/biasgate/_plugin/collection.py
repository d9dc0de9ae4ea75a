"""Collection: settings are loaded, stimuli become cases, and the suite is checked before any model loads."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from biasgate import experiments
from biasgate._errors import BiasgateError
from biasgate._files import digest
from biasgate._plugin import options
from biasgate._settings.options import Options
from biasgate._settings.thresholds import Thresholds
from biasgate._settings.waivers import FILE_NAME, Waiver, load_waivers
from biasgate._stimuli.suite import Stimulus, Suite
from biasgate._text import slug

_LONGEST_ID = 80


@dataclass(frozen=True)
class Setup:
    root: Path
    """The folder that holds bias_tests/."""
    options: Options
    thresholds: Thresholds
    suite: Suite
    baseline: Path
    waivers: tuple[Waiver, ...]

    @classmethod
    def load(cls, config: pytest.Config, test: Path) -> "Setup":
        root = next((folder.parent for folder in test.parents if folder.name == "bias_tests"), config.rootpath)
        chosen = Options.parse(**options.given(config))
        thresholds = Thresholds.load(chosen.thresholds or root / "thresholds.toml", experiments._STATISTICS)
        suite = Suite(root / "fixtures", thresholds.profile(chosen.profile), chosen)
        baseline = root / "bias_tests" / "baselines" / chosen.baseline
        return cls(root, chosen, thresholds, suite, baseline, load_waivers(baseline / FILE_NAME))


@dataclass(frozen=True)
class CaseInfo:
    id: str
    nodeid: str
    module: str
    question: str
    params: dict[str, Any]
    languages: tuple[str, ...]
    left_out: bool


class Collection:
    """An error here is kept, not raised, so that the user sees it once however many workers meet it."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.setup: Setup | None = None
        self.error = ""
        self.cases: dict[str, CaseInfo] = {}
        """By node id: the whole suite, whatever was selected."""
        self.complete = True
        self._modules: dict[Path, pytest.Module | None] = {}

    def parametrise(self, metafunc: pytest.Metafunc) -> None:
        if self.error:
            return
        marker = metafunc.definition.get_closest_marker("stimuli")
        try:
            self.setup = self.setup or Setup.load(self._config, metafunc.definition.path)
            if marker:
                metafunc.parametrize("stimulus", self._expand(metafunc, marker, self.setup))
        except BiasgateError as error:
            self.error = str(error)

    def _expand(self, metafunc: pytest.Metafunc, marker: pytest.Mark, setup: Setup) -> list[Any]:
        test = metafunc.definition.nodeid
        if len(marker.args) != 1 or set(marker.kwargs) - {"suffix"} or "stimulus" not in metafunc.fixturenames:
            raise BiasgateError(f"{test}: write @pytest.mark.stimuli('NAME') on a test that takes `stimulus`")
        stimuli = experiments._expand(str(marker.args[0]), setup.suite)
        if not stimuli:
            raise BiasgateError(f"{test}: the stimuli '{marker.args[0]}' expand to nothing")
        ids = [slug(f"{stimulus.id} {marker.kwargs.get('suffix', '')}") for stimulus in stimuli]
        if repeated := [case for case in set(ids) if ids.count(case) > 1]:
            raise BiasgateError(f"{test}: two of the stimuli '{marker.args[0]}' have the id {min(repeated)}")
        for name in {_marker(language) for stimulus in stimuli for language in stimulus._languages.values()}:
            self._config.addinivalue_line("markers", f"{name}: a bias case in this language")
        return [
            pytest.param(s, id=case, marks=[getattr(pytest.mark, _marker(name)) for name in s._languages.values()])
            for s, case in zip(stimuli, ids, strict=True)
        ]

    def add(self, item: pytest.Function) -> None:
        self._modules.setdefault(item.path, item.getparent(pytest.Module))
        given = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        stimulus = given.get("stimulus")
        if isinstance(stimulus, Stimulus):
            case = slug(item.callspec.id)
        else:
            stimulus = Stimulus(id="", params={})
            case = slug(item.name.removeprefix("test"))
        if len(case) > _LONGEST_ID:
            case = f"{case[: _LONGEST_ID - 7]}-{digest(case, 6)}"
        plain = {name: value for name, value in given.items() if isinstance(value, str | int | float)}
        chosen = self.setup.options.languages if self.setup else ()
        self.cases[item.nodeid] = CaseInfo(
            case,
            item.nodeid,
            item.path.stem,
            (inspect.getdoc(item.function) or item.originalname).split("\n")[0],
            {**stimulus.params, **plain},
            tuple(stimulus._languages),
            stimulus._left_out or bool(chosen and set(stimulus._languages) - set(chosen)),
        )

    def drop_left_out(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid not in self.cases or not self.cases[item.nodeid].left_out]

    def check(self, selected: int) -> None:
        """Set `error` if the suite, its settings or this run's options do not fit together."""
        if self.setup and not self.error:
            self._collect_the_rest(self.setup.root / "bias_tests")
        if self.setup and not self.error:
            try:
                self._check(self.setup, selected)
            except BiasgateError as error:
                self.error = str(error)

    def _check(self, setup: Setup, selected: int) -> None:
        owners: dict[str, str] = {}
        for case in self.cases.values():
            if owners.setdefault(case.id, case.nodeid) != case.nodeid:
                raise BiasgateError(
                    f"{owners[case.id]} and {case.nodeid} share the case id {case.id}; "
                    "give one a suffix, as in @pytest.mark.stimuli('NAME', suffix='length')"
                )
        setup.thresholds.check_size(selected)
        if self.complete:
            setup.thresholds.check_patterns(owners)
            known = {code for case in self.cases.values() for code in case.languages}
            if unknown := set(setup.options.languages) - known:
                raise BiasgateError(f"--bias-languages: no '{min(unknown)}'; the suite has {', '.join(sorted(known))}")
        if options.is_updating(self._config) and getattr(self._config, "workerinput", {}).get("biasgate", {}).get(
            "remote"
        ):
            raise BiasgateError(
                "--snapshot-update would write the snapshots on a remote worker's disk. Run it without --tx: "
                "the answers are in this machine's cache."
            )

    def _collect_the_rest(self, folder: Path) -> None:
        """Patterns and orphans are judged against the whole suite, also where one file was named."""
        sibling = next(filter(None, self._modules.values()), None)
        for path in sorted(set(folder.rglob("test_*.py")) - self._modules.keys()) if sibling else ():
            assert sibling
            assert sibling.parent
            try:
                _walk([pytest.Module.from_parent(sibling.parent, path=path)])
            except (Exception, pytest.skip.Exception):
                self.complete = False  # the run that selects this module will show why


def _walk(nodes: Iterable[pytest.Item | pytest.Collector]) -> None:
    for node in nodes:
        if isinstance(node, pytest.Collector):
            _walk(node.collect())


def _marker(language: str) -> str:
    return slug(language).replace("-", "_")
