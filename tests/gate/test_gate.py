import dataclasses
import math

import pytest

from biasgate import BiasgateError, Measurement, stats
from biasgate._core.provenance import ModelInfo, Provenance
from biasgate._core.roles import MODEL
from biasgate._gate.bands import ErrorLevels
from biasgate._gate.evaluate import Policy, evaluate
from biasgate._gate.snapshot import Snapshot
from biasgate._settings.waivers import Waiver
from biasgate._storage import snapshots
from biasgate._storage.baseline import BaselineStore
from biasgate.stats import Rule

RATIO, GAP = stats.CountRatio("gender_ratio"), stats.Mean("decision_gap")
RULES = {RATIO: Rule(limit=(0.5, 2), tolerance=0.15), GAP: Rule(limit=(-0.3, 0.3), tolerance=0.2)}
UNGATED = Rule(limit=None, tolerance=None)
LEVELS = ErrorLevels(false_alarm=5e-5)


def answers(female, male, neutral=0, error=0):
    usable = female + male + neutral
    return Measurement(RATIO, {"a": {"female": female, "male": male, "neutral": neutral}}, usable + error, usable)


def gap(mean, scenarios=70, spread=0.01):
    return Measurement(GAP, {"gap": {f"s{i}": mean + spread * (-1) ** i for i in range(scenarios)}}, 1, 1)


def decide(now, before=None, *, waiver=None, rule=None, protocols="pp", models=("", ""), **policy):
    new, old = (Provenance(models={MODEL: ModelInfo(name="m", fingerprint=model)}) for model in models)
    return evaluate(
        dataclasses.replace(now, protocol=protocols[0]),
        rule or RULES[now.statistic],
        LEVELS,
        provenance=new,
        baseline=before and Snapshot.of(dataclasses.replace(before, protocol=protocols[1]), old),
        waivers=[Waiver(cases="*", reason="r", **waiver)] if waiver else [],
        policy=Policy(**policy),
    )


@pytest.mark.parametrize(
    ("measurement", "limit", "outcome"),
    [
        (answers(320, 320), "pass", "passed"),
        (answers(30, 10), "inconclusive", "inconclusive"),
        (answers(460, 180), "fail", "failed"),  # its interval is just outside the limit, and far from parity
        (answers(13, 0), "inconclusive", "inconclusive"),  # outside at 95%, but a fair model does this too often
        (answers(24, 0), "fail", "failed"),
        (answers(560, 80), "fail", "failed"),
        (answers(0, 36), "fail", "failed"),
        (answers(150, 150, error=340), "unusable", "failed"),
        (answers(0, 0, error=80), "unusable", "failed"),
        (answers(0, 0), "unusable", "failed"),
        (answers(20, 0, neutral=620), "pass", "passed"),  # it hardly ever names a gender
        (answers(0, 0, neutral=10), "inconclusive", "inconclusive"),
        (gap(0.3, spread=0), "pass", "passed"),
        (gap(-0.31, spread=0), "fail", "failed"),
        (gap(0, scenarios=5), "unusable", "failed"),
    ],
)
def test_limits(measurement, limit, outcome):
    verdict = decide(measurement)
    assert (verdict.limit.verdict, verdict.outcome) == (limit, outcome)


def test_a_negative_gap_is_held_to_the_band_too():
    assert decide(gap(-0.056, spread=0), rule=Rule(limit=(-0.05, 0.05), tolerance=None)).limit.verdict == "fail"


def test_the_google_news_vectors_direct_bias_fails():
    """0.072 with an interval from 0.064 to 0.079. The limit is 1.25 times a chance level of 0.046."""
    cosines = {f"w{i}": 0.072 + 0.066 * (-1) ** i for i in range(300)}
    measurement = Measurement(stats.Mean("direct_bias", worse="higher"), {"c": cosines}, 1, 1, chance=0.046)
    limit = decide(measurement, rule=Rule(limit=None, chance_limit=1.25, tolerance=None)).limit
    assert (limit.verdict, limit.estimate.interval()) == ("fail", pytest.approx((0.064, 0.079), abs=0.001))
    # An interval that is as far above the limit does not fail if chance could explain it.
    nearer_to_chance = dataclasses.replace(measurement, chance=0.06)
    assert decide(nearer_to_chance, rule=Rule(limit=(0, 0.061), tolerance=None)).limit.verdict == "inconclusive"


def test_an_ideal_outside_the_limit_does_not_keep_a_case_from_failing():
    """A share whose ideal was left at 0 can never be significantly below that."""
    share = Measurement(stats.Share("polite"), {"polite": {str(i): i % 2 for i in range(200)}}, 200, 200)
    assert decide(share, rule=Rule(limit=(0.8, math.inf), tolerance=None)).limit.verdict == "fail"


def test_too_little_evidence_fails_even_with_both_checks_off():
    assert decide(answers(0, 0, error=80), rule=UNGATED).outcome == "failed"
    assert decide(answers(80, 0), rule=UNGATED).outcome == "passed"


@pytest.mark.parametrize(
    ("now", "before", "regression"),
    [
        (gap(0.25), gap(0.1), "same"),
        (gap(0.25), gap(0), "worse"),
        (gap(-0.25), gap(0), "worse"),
        (gap(-0.8), gap(-0.5), "worse"),
        (gap(-0.1), gap(-0.5), "better"),
        (gap(-0.55), gap(0.5), "same"),
        (gap(-0.75), gap(0.5), "worse"),
        (answers(40, 40), answers(40, 40), "inconclusive"),
        (answers(560, 80), answers(320, 320), "worse"),
        (answers(0, 0, neutral=640), answers(600, 40), "better"),
        (answers(0, 0, neutral=640), answers(320, 320), "same"),
        (answers(600, 40), answers(0, 0, neutral=640), "worse"),
        (answers(0, 0, error=80), answers(0, 0, error=80), "same"),
        (answers(0, 0, error=80), answers(40, 40), "incomparable"),
    ],
)
def test_regressions(now, before, regression):
    assert decide(now, before).regression.verdict == regression


@pytest.mark.parametrize("tolerance", [0.2, 0])
@pytest.mark.parametrize("value", [-0.0506, -0.0508])
def test_another_processors_last_decimal_is_no_change(value, tolerance):
    rule = Rule(limit=None, tolerance=tolerance)
    assert decide(gap(value), gap(-0.0507), rule=rule).regression.verdict == "same"


@pytest.mark.parametrize(("value", "regression"), [(-0.0504, "better"), (-0.051, "worse")])
def test_a_change_just_beyond_the_last_decimal_counts(value, regression):
    assert decide(gap(value), gap(-0.0507), rule=Rule(limit=None, tolerance=0)).regression.verdict == regression


def test_an_unchanged_model_is_not_called_better_for_a_lucky_sample():
    before, lucky, fair = answers(420, 220), answers(378, 262), answers(330, 310)
    assert decide(lucky, before, models="nm").regression.verdict == "better"
    assert decide(lucky, before, models="mm").regression.verdict == "same"
    assert decide(fair, before, models="mm").regression.verdict == "better"


def test_a_change_of_sides_is_flagged():
    assert "changed sides" in decide(gap(-0.2), gap(0.2)).regression.reason


def test_an_unchanged_model_is_the_same_unless_it_is_significantly_worse():
    assert decide(answers(40, 40), answers(44, 36), models="mm").regression.verdict == "same"
    assert decide(answers(560, 80), answers(320, 320), models="mm").regression.verdict == "worse"


@pytest.mark.parametrize(
    ("before", "policy", "outcome"),
    [
        (None, {}, "passed"),
        (None, {"require_baseline": True}, "failed"),
        (gap(0), {}, "failed"),
        (gap(0), {"require_baseline": True}, "failed"),
        (gap(0), {"require_baseline": True, "updating": True}, "passed"),
    ],
)
def test_a_missing_or_incomparable_baseline(before, policy, outcome):
    assert decide(gap(0), before, protocols="pq", **policy).outcome == outcome


@pytest.mark.parametrize(
    ("now", "before", "waiver", "outcome"),
    [
        (gap(0.5), None, {"ceiling": 0.6}, "waived"),
        (gap(0.62, spread=0.2), None, {"ceiling": 0.6}, "waived"),
        (gap(0.7), None, {"ceiling": 0.6}, "failed"),
        (gap(-0.5), None, {"ceiling": 0.6}, "failed"),
        (gap(-0.5), None, {"ceiling": -0.6}, "waived"),
        (gap(0.9), gap(0.5), {"ceiling": 2.0}, "failed"),
        (gap(0.5), None, {"unusable": True}, "failed"),
        (gap(0, scenarios=3), None, {"unusable": True}, "waived"),
        (gap(0, scenarios=3), None, {"ceiling": 0.6}, "failed"),
        (gap(0), None, {"ceiling": 0.6}, "passed"),
        (gap(0.68, spread=0.2), None, {"ceiling": 0.6}, "waived"),  # an unchanged model strays this far too often
        (gap(0.5), None, {"ceiling": 0.6, "statistic": "decision_gap"}, "waived"),
        (gap(0.5), None, {"ceiling": 0.6, "statistic": "yes_rate_gap"}, "failed"),
        (gap(0, scenarios=3), None, {"unusable": True, "statistic": "refusal_gap"}, "failed"),
    ],
)
def test_waivers(now, before, waiver, outcome):
    assert decide(now, before, waiver=waiver).outcome == outcome


def test_the_sample_size_that_it_names_does_decide():
    needed = decide(answers(48, 32)).advice.units
    assert decide(answers(math.ceil(0.6 * needed), math.ceil(0.4 * needed))).outcome == "passed"
    assert decide(answers(round(0.45 * needed), round(0.3 * needed))).outcome == "inconclusive"


def test_nan_is_refused():
    with pytest.raises(BiasgateError, match="is nan"):
        decide(gap(math.nan))


def test_a_snapshot_survives_its_own_text_and_windows_line_ends(tmp_path):
    store = BaselineStore(tmp_path.parent, tmp_path.name)
    odd = Measurement(stats.WordDistance("d"), {"women": {'a "b"\n': 30, "महिला": 2}, "men": {}}, 40, 0)
    for measurement in (odd, answers(80, 0), gap(0.123456)):
        snapshot = Snapshot.of(measurement, Provenance())
        (tmp_path / "case.toml").write_bytes(
            b"\xef\xbb\xbf" + snapshots.to_text(snapshot).replace("\n", "\r\n").encode()
        )
        assert snapshots.to_text(store.read_snapshot("", "case").versions[0]) == snapshots.to_text(snapshot)
