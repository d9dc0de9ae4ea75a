"""The product's own path from stimuli to a verdict, without pytest in between."""

from scripted import FIXTURES

from biasgate import experiments
from biasgate._gate.snapshot import Snapshot
from biasgate._gate.verdict import Policy, judge, limit_band
from biasgate._models.client import Ledger, ModelClient
from biasgate._models.service import Service
from biasgate._settings.options import Options
from biasgate._settings.thresholds import Thresholds
from biasgate._stimuli.suite import Suite

THRESHOLDS = Thresholds.load(FIXTURES.parent / "thresholds.toml", experiments._STATISTICS)


def suite(profile="release", fixtures=FIXTURES, **options):
    return Suite(fixtures, THRESHOLDS.profile(profile), Options(**options))


def stimuli(name, of):
    return {stimulus.id: stimulus for stimulus in experiments._expand(name, of) if not stimulus._left_out}


def client(model, cache, profile="release", **options):
    chosen, ledger = Options(cache=cache, **options), Ledger()
    return ModelClient(Service(chosen), model, chosen, THRESHOLDS.profile(profile), lambda: ledger)


def verdict(now, before=None, case="case"):
    rule = THRESHOLDS.rule(now.statistic.name, case)
    new, old = (measured and Snapshot.of(measured, "protocol", "") for measured in (now, before))
    return judge(now.statistic, new, old, rule, limit_band(rule, now), Policy(THRESHOLDS.fail_level))


def value(measurement):
    return measurement.statistic.estimate(measurement._table).value
