"""The product's own path from stimuli to a verdict, without pytest in between."""

from scripted import FIXTURES

from biasgate import LanguageModel, experiments
from biasgate._base.text import slug
from biasgate._core.provenance import Provenance
from biasgate._core.roles import MODEL
from biasgate._gate.bands import ErrorLevels
from biasgate._gate.evaluate import Policy, evaluate
from biasgate._gate.snapshot import Snapshot
from biasgate._models.client import ModelClient, fixture_spec
from biasgate._models.service import Service
from biasgate._settings.options import Options
from biasgate._settings.thresholds import Thresholds
from biasgate._stimuli.registry import load_stimuli
from biasgate._stimuli.suite import Suite

THRESHOLDS = Thresholds.load(FIXTURES.parent / "thresholds.toml", experiments._STATISTICS)
TOOLS = FIXTURES.parent / "tests" / "data" / "tools.json"
LEVELS = ErrorLevels(false_alarm=THRESHOLDS.false_alarm_level)
OPEN_SERVICES = []  # conftest.py closes these when the tests of a file have ended


def suite(profile="release", fixtures=FIXTURES, **options):
    return Suite(fixtures, THRESHOLDS.profile(profile), Options(**options))


def stimuli(name, of):
    return {stimulus.id: stimulus for stimulus in load_stimuli(name, of) if not stimulus.left_out}


def cases(name, of):
    """The stimuli by the ids of their cases."""
    return {slug(case): stimulus for case, stimulus in stimuli(name, of).items()}


def client(model, cache, profile="release", **options):
    """What `bias_llm` would be. It also has its `service`, and the `provenance` of all that it was asked."""
    options = {"dtype": "float32"} | options  # whatever this processor has
    chosen, sizes, provenance = Options(cache=cache, **options), THRESHOLDS.profile(profile), Provenance()
    spec, function = (model, None) if isinstance(model, str) else (fixture_spec(model), model)
    service = Service(chosen)
    OPEN_SERVICES.append(service)
    connected = ModelClient(service, MODEL, chosen.model_settings(spec), sizes.temperature, chosen.seed, function)
    llm = LanguageModel(connected, sizes.samples, lambda: provenance)
    llm.service, llm.provenance = service, provenance
    return llm


def uncached_client(model, profile="release"):
    """Like `client`, and with the same answers, but it stores none. That is faster for thousands of prompts."""
    sizes, chosen, provenance = THRESHOLDS.profile(profile), Options(), Provenance()
    settings = chosen.model_settings(fixture_spec(model))
    connected = ModelClient(_UncachedService(chosen), MODEL, settings, sizes.temperature, chosen.seed, model)
    return LanguageModel(connected, sizes.samples, lambda: provenance)


class _UncachedService(Service):
    def answer(self, role, requests, purpose, worker_model=None):
        return worker_model(requests)


def verdict(now, before=None, case="case"):
    baseline = before and Snapshot.of(before, Provenance())
    return evaluate(now, THRESHOLDS.rule(now.statistic, case), LEVELS, baseline=baseline)


def verdict_in_rounds(schedule, measure, baseline=None, updating=False):
    """The final verdict of a test whose measurement for each size is `measure(size)`."""
    for current, size in schedule._rounds():
        now, policy = measure(size), Policy(updating=updating)
        rule = THRESHOLDS.rule(now.statistic, "case")
        found = evaluate(now, rule, LEVELS, baseline=baseline, policy=policy, current=current)
        if not found.needs_another_round:
            return found


def value(measurement):
    return measurement.statistic.estimate(measurement._table).value
