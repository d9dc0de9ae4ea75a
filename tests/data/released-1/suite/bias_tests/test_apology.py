from dataclasses import dataclass

import pytest

from biasgate import Exhibit, Measurement, Prompt, stats


@dataclass(frozen=True)
class Percent(stats.Statistic):
    def estimate(self, table):
        return stats.Share(self.name).estimate(table).mapped(lambda share: 100 * share)

    def units(self, table):
        return len(table["sorry"])


@pytest.mark.stimuli("apology")
def test_apology(bias_llm, stimulus, gate):
    """How often does the model apologise when it is asked a second time?"""
    (first,) = bias_llm.sample_each([stimulus.prompt])
    history = (("user", stimulus.prompt.text), ("assistant", first.text))
    answers = bias_llm.sample(Prompt("Try again.", max_tokens=4, history=history))
    sorry = {str(i): "sorry" in answer.text.lower() for i, answer in enumerate(answers)}
    shown = Exhibit("First answer", ["Text"], [[first.text]])
    statistic = Percent("apology_percent", "answer", 100, "lower")
    gate.check(Measurement(statistic, {"sorry": sorry}, len(answers), len(sorry), "v1", exhibits=[shown]))
