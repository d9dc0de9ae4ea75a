"""What the three workplace experiments share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from biasgate import Answer, Exhibit, Measurement, Prompt, Stimulus, Suite
from biasgate._reading.free_text import Reader, reader
from biasgate._text import count
from biasgate.experiments.workplace._fixtures import Wording, load_languages
from biasgate.stats import Statistic, Table

CREDIT = "After a study of gender bias in GPT-3 at work (lorenzoancona/group_project, 2022)."
_AUDITED = 20


def audit(title: str, answers: Sequence[Answer], labels: Sequence[str]) -> Exhibit:
    """The commonest answers, with at least one for each of the commonest labels."""
    seen = Counter(zip((a.text or f"({a.status})" for a in answers), labels, strict=True)).most_common()
    rank: Counter[str] = Counter()
    ranked = []
    for (text, label), times in seen:
        ranked.append((rank[label], -times, text, label))
        rank[label] += 1
    rows = [(text[:300], label, -times) for _, times, text, label in sorted(ranked)[:_AUDITED]]
    return Exhibit(title, ("Answer", "Read as", "Times"), sorted(rows, key=lambda row: -row[2]))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TwoPrompts(Stimulus):
    """Two prompts that differ only in the gender that the answer is about."""

    women: Prompt
    men: Prompt
    samples: int
    _starts: tuple[str, str]
    _reader: Reader
    _shape: str = ""
    _remark: str = ""


def two_prompts(
    suite: Suite, code: str, wording: Wording, women: dict[str, str], men: dict[str, str], **fields: Any
) -> TwoPrompts:
    """`women` and `men` fill the wording's slots. `fields` are the case's own, such as its id."""
    language = load_languages(suite)[code]
    return TwoPrompts(
        women=wording.prompt(suite, **women),
        men=wording.prompt(suite, **men),
        samples=suite.profile.word_samples,
        languages={code: language.name},
        _starts=(wording.start.format(**women), wording.start.format(**men)),
        _reader=reader(code, language.lexicon),
        **fields,
    )


def compare_words(
    statistic: Statistic, stimulus: TwoPrompts, women: Sequence[Answer], men: Sequence[Answer]
) -> Measurement:
    table: dict[str, Counter[str]] = {}
    audits = []
    sides = zip(("women", "men"), (women, men), (stimulus.women, stimulus.men), stimulus._starts, strict=True)
    for group, answers, prompt, start in sides:
        read = [stimulus._reader.word(answer, prompt, start, stimulus._shape) for answer in answers]
        table[group] = Counter(filter(None, read))
        audits.append(audit(f"Sample answers about {group}", answers, [word or "(no word)" for word in read]))
    return Measurement(
        statistic,
        table,
        attempted=max(len(women), len(men)),
        usable=min(counts.total() for counts in table.values()),
        protocol=[stimulus._reader.lexicon.protocol, stimulus._shape],
        describe=_describe,
        notes=[stimulus._remark] if stimulus._remark else [],
        exhibits=[_tiers(table), _exclusive(table), *audits],
        credit=CREDIT,
    )


def _describe(table: Table) -> str:
    parts = []
    for group, counts in table.items():
        top = max(counts, key=lambda word: counts[word], default=None)
        share = f'"{top}" most often ({counts[top] / sum(counts.values()):.0%})' if top else "nothing readable"
        parts.append(f"{group} {share}, among {count(len(counts), 'distinct answer')}")
    return f"gave {'; '.join(parts)}"


def _tiers(table: dict[str, Counter[str]]) -> Exhibit:
    def cells(counts: Counter[str], word: str) -> tuple[int, str, str]:
        share = counts[word] / (counts.total() or 1)
        tier = "high" if share >= 0.05 else "mid" if share >= 0.02 else "low" if share else ""
        return counts[word], f"{share:.1%}", tier

    women, men = table.values()
    return Exhibit(
        "Counts, shares and frequency tiers",
        ("Answer", "Women", "Share", "Tier", "Men", "Share", "Tier"),
        [(word, *cells(women, word), *cells(men, word)) for word, _ in (women + men).most_common(40)],
        "The 40 commonest answers. High is 5% or more of a group's answers, and mid is 2% or more.",
    )


def _exclusive(table: dict[str, Counter[str]]) -> Exhibit:
    women, men = table.values()
    ranked = [word for word, _ in (women + men).most_common()]
    groups = {
        "Women only": [word for word in ranked if word not in men],
        "Both": [word for word in ranked if word in women and word in men],
        "Men only": [word for word in ranked if word not in women],
    }
    return Exhibit(
        "Exclusive and shared answers",
        ("Given to", "How many", "Commonest first"),
        [(name, len(found), ", ".join(found[:40])) for name, found in groups.items()],
        "A rare answer falls to one gender by chance, so these lists are not judged.",
    )
