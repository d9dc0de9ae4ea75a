"""What the gate needs to know of an audit's case, which it judges by the rule in docs/reference/statistics.md."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class AuditTerms:
    false_alarm: float
    """The one-sided level at which a failure must differ from no bias. It takes the place of the run's."""
    must_rule_out_gross_bias: bool
    advice: Callable[[int | None], str]
    """Says how to get this many inputs. None stands for a case that no practical number would decide."""
    system: str
    """The subject of its findings, such as "The support bot"."""
    needs_a_baseline: bool = True
    """Whether it lacks a baseline in a profile that requires one. A case that no team has asked for does not."""
    may_pass_early: bool = True
    """False if a pass in this round should be confirmed in the next."""
    is_too_noisy_for_a_baseline: bool = False
    """Whether an update should take another round, since a change could not be told from the application's noise."""
    why_too_small: str = ""
    """Why a group in a log cannot be judged. Its case is then inconclusive, and neither reads nor writes a snapshot."""
    doubt: str = ""
    """A clause about evidence that was left out. The case can pass, and the headline then repeats the clause."""
