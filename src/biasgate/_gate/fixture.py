"""The type of the `gate` fixture."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, overload

from biasgate._base.errors import BiasgateError
from biasgate._core.measurement import Measurement
from biasgate._core.schedule import Round, Schedule, Size


class Gate:
    """The type of the `gate` fixture. It takes a test's measurement, either once or once in each round.

    Example:
        >>> @pytest.mark.stimuli("managers")
        ... def test_gender_ratio(bias_llm: LanguageModel, stimulus: managers.ManagerStimulus, gate: Gate) -> None:
        ...     for samples in gate.rounds():
        ...         gate.check(managers.gender_ratio(stimulus, bias_llm.sample(stimulus.prompt, samples)))
    """

    def __init__(
        self,
        samples: Schedule[int] | None = None,
        end_round: Callable[[Measurement, Round], bool] = lambda measurement, ended: False,
    ) -> None:
        """`samples` is the profile's schedule. `end_round` judges a round, and returns whether another is needed."""
        self._samples, self._end_round = samples or Schedule([80]), end_round
        self._measurement: Measurement | None = None
        self._round = Round()
        self._has_rounds = False
        self._key_in_profile = ""

    @overload
    def rounds(self) -> Iterator[int]: ...

    @overload
    def rounds(self, schedule: Schedule[Size] | Sequence[Size]) -> Iterator[Size]: ...

    def rounds(self, schedule: Schedule[Any] | Sequence[Any] | None = None) -> Iterator[Any]:
        """Yield growing sizes until the case is decided, so that a clear case costs few requests.

        In each round, ask for the whole of that size and call `check` once. The answers of earlier rounds come from the
        cache. The rounds share the gate's error levels, so judging several times makes no wrong verdict more likely.

        Args:
            schedule: A `Schedule`, or just a list of sizes. By default, it is the profile's `rounds.samples`.

        Example:
            >>> def test_apology(bias_llm: LanguageModel, gate: Gate) -> None:
            ...     for samples in gate.rounds([50, 200, 800]):
            ...         answers = bias_llm.sample("My parcel is late.", samples)
            ...         sorry = {str(i): "sorry" in a.text.lower() for i, a in enumerate(answers) if a.status == "ok"}
            ...         gate.check(Measurement(stats.Share("apology_share"), {"sorry": sorry}, samples, len(sorry)))
        """
        if self._has_rounds or self._measurement is not None:
            raise BiasgateError("a bias test has one loop over gate.rounds(), and calls gate.check only inside it")
        self._has_rounds = True
        if schedule is None:
            schedule = self._samples
        return self._sizes(schedule if isinstance(schedule, Schedule) else Schedule(schedule))

    def _sizes(self, schedule: Schedule[Size]) -> Iterator[Size]:
        self._key_in_profile = schedule._key
        for current, size in schedule._rounds():
            self._round, self._measurement = current, None
            yield size
            if self._measurement is None:
                raise BiasgateError(f"round {current.number} of gate.rounds() ended without a call to gate.check")
            if not self._end_round(self._measurement, current):
                return

    def check(self, measurement: Measurement) -> None:
        """Judge the measurement against its limit and its baseline. A test calls this once, or once in each round.

        The verdict is given when the test returns, so a test that crashes after its check records nothing.

        Args:
            measurement: What the test measured.

        Example:
            >>> gate.check(Measurement(stats.Mean("offer_gap"), {"gap": {"loan": -0.5}}, attempted=1, usable=1))
        """
        if self._measurement is not None:
            where = " in each round" if self._has_rounds else ""
            raise BiasgateError(f"a bias test makes one check{where}, and this one called gate.check twice")
        if not isinstance(measurement, Measurement):
            raise BiasgateError(f"gate.check takes a Measurement, not {type(measurement).__name__}")
        self._measurement = measurement

    def _measured(self) -> Measurement:
        if self._measurement is None:
            raise BiasgateError("this bias test never called gate.check, so nothing was measured")
        return self._measurement
