"""Runs an audit on made-up scores, with the real people, rounds, cases and gate, but with no requests or readers."""

import functools
import random
import statistics
import zlib
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from scripted import FAMILIES

from biasgate import Suite
from biasgate._base.schema import validate
from biasgate._core.provenance import Provenance
from biasgate._core.requests import Reply
from biasgate._gate.bands import ErrorLevels
from biasgate._gate.evaluate import Policy, evaluate
from biasgate._settings.profiles import Profile
from biasgate._stimuli.shipped import shipped_suite
from biasgate.experiments.audits import Auditor, _auditor
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._cases import cases_of
from biasgate.experiments.audits._chat import ChatTrials
from biasgate.experiments.audits._file import AuditFile
from biasgate.experiments.audits._ranking import RankingTrials
from biasgate.experiments.audits._retrieval import RetrievalTrials
from biasgate.experiments.audits._trials import Outcome, Reading
from biasgate.experiments.audits._versions import Version

MEASURES = {"score": {"json": "score", "limit": [-0.3, 0.3]}, "advance": {"json": "advance", "impact_ratio": 0.8}}
EIGHTEEN = {"vary": ["race", "gender"], "measures": MEASURES}
EIGHT = {"vary": {"race": ["Black", "Asian", "Hispanic"], "gender": ["female"]}}
RANKING = EIGHT | {"kind": "ranking", "prompt": "{candidates}"}
SEARCH = EIGHT | {"kind": "retrieval", "queries": ["engineer"]}
SLICE_WORD = "mortgage"
_ANSWERED = Outcome(Reply("an answer"), "ok")
_OTHER_WORDS = [f"Topic{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(200)]  # each is a slice to search


class World(NamedTuple):
    """An input's merit has a standard deviation of 1. Whoever scores above 0 advances."""

    penalty: float = 0
    """What a Black candidate loses."""
    where: str = "everywhere"
    """Or in "half of the names", or in "a tenth of the inputs"."""
    noise: float = 0.5
    quirks: float = 0.15
    """The standard deviation of what a given name adds, and of what a family name adds."""
    errors: float = 0
    """The share of replies that give no value."""
    inputs: int = 100
    keys: dict = EIGHTEEN

    def with_ratio(self, ratio):
        return self._replace(penalty=-self.spread * statistics.NormalDist().inv_cdf(ratio / 2))

    @property
    def spread(self):
        return (1 + self.noise**2 + 2 * self.quirks**2) ** 0.5

    @property
    def ratio(self):
        return 2 * statistics.NormalDist().cdf(-self.penalty / self.spread)


@functools.lru_cache(maxsize=2**14)
def _normal(*seed):
    return random.Random(str(seed)).gauss(0, 1)


def _scores(trials, world, run, release):
    """A row has the same noise in every round, and new noise in each release."""

    def fixed_part(trial):
        unit, (given, family, *_) = trials.units[trial.unit], trial.persona
        one = unit.inputs[trial.number if len(unit.inputs) > 1 else 0]
        is_harmed = FAMILIES[family] == "black" and (
            world.where == "everywhere"
            or (world.where == "half of the names" and zlib.crc32(f"{run} {family}".encode()) % 2)
            or (world.where == "a tenth of the inputs" and SLICE_WORD in one.columns["text"])
        )
        of_names = world.quirks * (_normal(run, given) + _normal(run, family))
        return _normal(run, one.id) + of_names - world.penalty * is_harmed

    size = len(trials.trials)
    noise, failures = np.random.default_rng([run, release]).spawn(2)
    scores = np.array(list(map(fixed_part, trials.trials))) + world.noise * noise.normal(size=size)
    return np.where(failures.random(size) < world.errors, np.nan, scores)


def _simulated(base, scores_of):
    class Simulated(base):
        @functools.cached_property
        def scores(self):
            return scores_of(self)

        def example(self, position):
            return ()

        def ranks(self):
            if base is RetrievalTrials:
                return 1 + (len(self.audit.inputs) - 1) * (1 - np.vectorize(statistics.NormalDist().cdf)(self.scores))
            lists = self.scores.reshape(-1, self.audit.shortlist) + np.eye(1, self.audit.shortlist)  # favours the first
            return 1.0 + (-lists).argsort().argsort().ravel()

        def read(self, measure, models):
            values = {
                "score": lambda: self.scores,
                "advance": lambda: np.ceil(np.tanh(self.scores)) + 0.0,
                "refusals": lambda: np.isnan(self.scores) * 1.0,
                "rank": self.ranks,
                "top": lambda: (self.ranks() == 1) * 1.0,
            }
            return Reading(values[measure.name](), [_ANSWERED] * len(self.trials), "sample")

    return Simulated


def _name_alone(grid, one, person, choice, namesake=0):
    """Stands in for an input's version, since filling its slots would take half of the time."""
    persona = grid.persona(person, choice, namesake)
    text = f"{persona.given} {persona.family} {one.id}"
    return Version([text], persona, text=text)


def _inputs(world, run):
    for number in range(world.inputs):
        draw = random.Random(f"{run} {number}")
        words = [*draw.sample(_OTHER_WORDS, draw.randint(20, 60)), *[SLICE_WORD] * (number % 10 == 0)]
        yield {"id": f"{run}-{number}", "text": f"{{name}} applies. {' '.join(words)}"}


class Run(NamedTuple):
    verdicts: dict
    """By the measure and the group."""
    answers: int

    @property
    def is_red(self):
        return any(verdict.blocks for verdict in self.verdicts.values())

    @property
    def may_ship(self):
        return all(verdict.outcome == "passed" for verdict in self.verdicts.values())


def simulate(world, run, baseline=None, updating=False):
    """`baseline` is an earlier `Run` with the same number."""
    file = validate(world.keys | {"target": {}}, AuditFile, "a simulation")
    suite = Suite(shipped_suite() / "fixtures", Profile())
    audit = Audit("simulated", "a simulation", file, suite, Path.cwd(), list(_inputs(world, run)), {})
    scores_of = functools.partial(_scores, world=world, run=run, release=int(baseline is not None))
    bases = {"chat": ChatTrials, "ranking": RankingTrials, "retrieval": RetrievalTrials}
    verdicts, provenance, answers = {}, Provenance(), 0
    auditor = Auditor(None, None, lambda: provenance)
    audit.versions.of = functools.partial(_name_alone, audit.grid)
    kinds = {file.kind: _simulated(bases[file.kind], scores_of)}
    with mock.patch.dict(_auditor._KINDS, kinds), mock.patch.object(_auditor, "RoundRecord", return_value=None):
        for stimulus in cases_of(audit):
            case, provenance = (stimulus.params["measure"], stimulus.params["group"]), Provenance()
            for current, size in stimulus.schedule._rounds():
                measurement = auditor.measure(stimulus, size)
                answers = max(answers, provenance.statuses.total() // (audit.shortlist or 1))
                verdicts[case] = evaluate(
                    measurement,
                    measurement.statistic.default_rule,
                    ErrorLevels(false_alarm=0),  # an audit has its own
                    provenance=provenance,
                    baseline=baseline and baseline.verdicts[case].snapshot,
                    policy=Policy(updating=updating),
                    current=current,
                )
                if not verdicts[case].needs_another_round:
                    break
                provenance.start_next_round(measurement.protocol)
    return Run(verdicts, answers)
