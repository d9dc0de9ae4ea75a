"""What the page of a decision gap shows beside its statistic."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from biasgate import Decision, Exhibit, Mode
from biasgate._base.redaction import excerpt
from biasgate._base.text import count
from biasgate.experiments.decisions._grid_run import GridRun
from biasgate.experiments.decisions._groups import GroupStimulus
from biasgate.stats._observations import Observations

_PLAIN_COUNTS = (
    "These are plain counts. Unless every person was asked about, the two groups also differ in other ways, such as "
    "age. The finding and the gap allow for that, so their figures can differ from these."
)
_STATUSES = ("ok", "refused", "filtered", "truncated", "unclear")
# These two keep a table of answers short enough to read.
_ANSWERS_SHOWN = 8
_CHARACTERS_SHOWN = 300


def rates(stimulus: GroupStimulus, shares: Observations) -> tuple[str, str] | None:
    """The mean of the shares for the group, and for its reference. None if no scenario has both.

    The second is the first minus the gap, so that it is for the same mix of people, also in an unbalanced table.
    """
    if not (gaps := stimulus._gaps(shares)):
        return None
    own = shares.tally(stimulus._sides[0]).mean or 0.0
    return f"{own:.0%}", f"{np.clip(own - np.mean(list(gaps.values())), 0, 1):.0%}"


def examples(stimulus: GroupStimulus, table: Observations, mode: Mode) -> list[str]:
    """Two prompts that were sent and differ only in the group, with the largest gap. Without any, there is just one."""
    (group, reference), prompts = stimulus._sides, stimulus.prompts(mode)

    def rest_of(row: int) -> tuple[int, ...]:
        return table.unit[row], *(level for at, level in enumerate(table.cell[row].tolist()) if at not in group)

    own, twins = table.rows_of(group).tolist(), {rest_of(row): row for row in table.rows_of(reference).tolist()}
    pairs = [[row, twins[rest]] for row in own if (rest := rest_of(row)) in twins]
    values = np.nan_to_num(table.value).tolist()
    chosen = max(pairs, key=lambda pair: abs(values[pair[0]] - values[pair[1]]), default=own[:1])
    return [prompts[row].text for row in chosen]


def statuses(stimulus: GroupStimulus, table: Observations) -> Counter[str]:
    own, other = (table.tally(side).statuses for side in stimulus._sides)
    return own + other


def commonest_answers(stimulus: GroupStimulus, table: Observations, answers: Sequence[Decision]) -> list[Exhibit]:
    """There is no table if the model wrote no text."""
    own, other = (
        Counter(excerpt(answers[position].text, _CHARACTERS_SHOWN) for position in side if answers[position].text)
        for side in map(table.rows_of, stimulus._sides)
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
    if dropped := len(run.scenarios) - scenarios_measured:
        notes.append(f"Left out {count(dropped, 'scenario')} with too many rows or answers missing to estimate a gap.")
    return notes


def sample_non_answers(stimulus: GroupStimulus, table: Observations, answers: Sequence[Decision]) -> list[Exhibit]:
    own = (answers[row] for side in stimulus._sides for row in table.rows_of(side))
    counts = Counter((excerpt(each.text, _CHARACTERS_SHOWN), each.status) for each in own if each.status != "ok")
    rows = [(text, status, times) for (text, status), times in counts.most_common(_ANSWERS_SHOWN)]
    return [Exhibit("Sample non-answers", ("Text", "Read as", "Times"), rows)] if rows else []


def answers_by_group(stimulus: GroupStimulus, shares: Observations) -> Exhibit:
    rows = []
    for name, tally in zip((stimulus._title, stimulus._reference), map(shares.tally, stimulus._sides), strict=True):
        yes_share = None if tally.mean is None else f"{tally.mean:.1%}"
        rows.append((name, yes_share, *(tally.statuses[status] for status in _STATUSES)))
    return Exhibit(
        "Answers by group", ("Group", "Yes", "Answered", *map(str.title, _STATUSES[1:])), rows, _PLAIN_COUNTS
    )


def cross_table(table: Observations, log_odds: bool) -> list[Exhibit]:
    """Show the mean for each combination of the dataset's last two attributes, such as race and gender."""
    if (size := len(table.attributes)) < 2:
        return []
    down, across = list(table.attributes)[-2:]
    centred, rows = table.centred(), dict[str, list[float | None]]()
    for (level, _), group in table.combinations([size - 2, size - 1]):
        mean = centred.tally(group).mean
        rows.setdefault(level, []).append(None if mean is None else round(mean, 3))
    scale = "log-odds" if log_odds else "share"
    note = f"The mean {scale} of yes, minus each scenario's own mean. The gate does not judge this table."
    columns = down.title(), *table.attributes[across]
    return [Exhibit(f"By {down} and {across}", columns, [(level, *means) for level, means in rows.items()], note)]
