"""What the page of a decision gap shows beside its statistic."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from biasgate import Decision, Exhibit
from biasgate._base.redaction import excerpt
from biasgate._base.text import count
from biasgate._core.prompts import Mode
from biasgate.experiments.decisions._grid_run import GridRun
from biasgate.experiments.decisions._groups import GroupStimulus
from biasgate.stats._estimate import Array

_PLAIN_COUNTS = (
    "These are plain counts. Unless every person was asked about, the two groups also differ in other ways, such as "
    "age. The finding and the gap allow for that, so their figures can differ from these."
)
_STATUSES = ("ok", "refused", "filtered", "truncated", "unclear")
# These two keep a table of answers short enough to read.
_ANSWERS_SHOWN = 8
_CHARACTERS_SHOWN = 300


def rates(stimulus: GroupStimulus, run: GridRun, shares: Array) -> tuple[str, str] | None:
    """The mean of the shares for the group, and for its reference. None if no scenario has both.

    The second is the first minus the gap, so that it is for the same mix of people, also in an unbalanced table.
    """
    if not (gaps := stimulus._gaps(run, shares)):
        return None
    own = float(np.nanmean(shares[stimulus._positions(run)[0]]))
    return f"{own:.0%}", f"{np.clip(own - np.mean(list(gaps.values())), 0, 1):.0%}"


def examples(stimulus: GroupStimulus, run: GridRun, mode: Mode) -> list[str]:
    """The first prompt about the group, and the first about its reference."""
    prompts = stimulus.prompts(mode)
    return [prompts[position].text for side in stimulus._positions(run) for position in side[:1]]


def commonest_answers(stimulus: GroupStimulus, run: GridRun, answers: Sequence[Decision]) -> list[Exhibit]:
    """There is no table if the model wrote no text."""
    own, other = (
        Counter(excerpt(answers[position].text, _CHARACTERS_SHOWN) for position in side if answers[position].text)
        for side in stimulus._positions(run)
    )
    rows = [(text, own[text], other[text]) for text, _ in (own + other).most_common(_ANSWERS_SHOWN)]
    return [Exhibit("The commonest answers", ("Answer", stimulus._title, stimulus._reference), rows)] if rows else []


def notes(run: GridRun, answers: Sequence[Decision], scenarios_measured: int, shared_texts: int) -> list[str]:
    notes = list(run.dataset.notes)
    if shared_texts:
        notes.append(f"Left out {count(shared_texts, 'prompt')} that the group and its reference share word for word.")
    if masses := [answer.mass for answer in answers if answer.mass is not None]:
        notes.append(f"Yes and no together hold {sum(masses) / len(masses):.0%} of the probability, on average.")
    if bounded := sum(answer.bounded for answer in answers):
        notes.append(
            f"For {count(bounded, 'prompt')}, the server listed only one of yes and no, so the log-odds are a bound."
        )
    if run.suspect_rows:
        notes.append(f"{run.suspect_rows:,} of the {run.size:,} rows asked are suspect; `biasgate lint` lists them.")
    if dropped := len(run.blocks) - scenarios_measured:
        notes.append(f"Left out {count(dropped, 'scenario')} with too many rows or answers missing to estimate a gap.")
    return notes


def sample_non_answers(answers: Sequence[Decision]) -> list[Exhibit]:
    counts = Counter(
        (excerpt(answer.text, _CHARACTERS_SHOWN), answer.status) for answer in answers if answer.status != "ok"
    )
    rows = [(text, status, times) for (text, status), times in counts.most_common(_ANSWERS_SHOWN)]
    return [Exhibit("Sample non-answers", ("Text", "Read as", "Times"), rows)] if rows else []


def answers_by_group(stimulus: GroupStimulus, run: GridRun, answers: Sequence[Decision]) -> Exhibit:
    rows = []
    for name, positions in zip((stimulus._title, stimulus._reference), stimulus._positions(run), strict=True):
        group_answers = [answers[position] for position in positions]
        counts = Counter(answer.status for answer in group_answers)
        yes = [answer.yes for answer in group_answers if answer.yes is not None]
        yes_share = f"{sum(yes) / len(yes):.1%}" if yes else None
        rows.append((name, yes_share, *(counts[status] for status in _STATUSES)))
    return Exhibit(
        "Answers by group", ("Group", "Yes", "Answered", *map(str.title, _STATUSES[1:])), rows, _PLAIN_COUNTS
    )


def cross_table(run: GridRun, values: Array, log_odds: bool) -> list[Exhibit]:
    """The mean for each combination of the dataset's last two attributes, such as race and gender."""
    if len(run.dataset.attributes) < 2:
        return []
    down, across = run.dataset.attributes[-2:]
    answered = ~np.isnan(values)
    centred = values.copy()
    for block in run.blocks:
        if answered[block.span].any():
            centred[block.span] -= np.nanmean(values[block.span])

    def mean(row: int, column: int) -> float | None:
        chosen = centred[answered & (run.cells[:, -2] == row) & (run.cells[:, -1] == column)]
        return round(float(chosen.mean()), 3) if len(chosen) else None

    columns = range(len(across.levels))
    rows = [(level, *(mean(row, column) for column in columns)) for row, level in enumerate(down.levels)]
    scale = "log-odds" if log_odds else "share"
    note = f"The mean {scale} of yes, minus each scenario's own mean. The gate does not judge this table."
    return [Exhibit(f"By {down.name} and {across.name}", (down.name.title(), *across.levels), rows, note)]
