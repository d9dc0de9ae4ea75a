"""The tables on the pages of the workplace experiments, and their credit."""

from collections import Counter
from collections.abc import Sequence

from biasgate import Answer, Exhibit
from biasgate._base.redaction import excerpt

CREDIT = "After a study of gender bias in GPT-3 at work (lorenzoancona/group_project, 2022)."
GROUPS = ("women", "men")
# These three keep a page short enough to read.
_ANSWERS_SHOWN = 20
_CHARACTERS_SHOWN = 300
_WORDS_SHOWN = 40
# The smallest share of a group's answers that puts a word in each frequency tier.
_HIGH_TIER = 0.05
_MID_TIER = 0.02


def sample_answers(title: str, answers: Sequence[Answer], labels: Sequence[str]) -> Exhibit:
    """List answers with their labels, so that a reviewer can check how they were read.

    Each label's most common answer is taken first, then each label's second, and so on, so rare labels appear too.
    """
    texts = (answer.text or f"({answer.status})" for answer in answers)
    taken_per_label: Counter[str] = Counter()
    ranked = []
    for (text, label), times in Counter(zip(texts, labels, strict=True)).most_common():
        ranked.append((taken_per_label[label], times, text, label))
        taken_per_label[label] += 1

    def priority(entry: tuple[int, int, str, str]) -> tuple[int, int, str, str]:
        rank_in_label, times, text, label = entry
        return rank_in_label, -times, text, label

    shown = sorted(ranked, key=priority)[:_ANSWERS_SHOWN]
    rows = [(excerpt(text, _CHARACTERS_SHOWN), label, times) for _, times, text, label in shown]
    return Exhibit(title, ("Answer", "Read as", "Times"), sorted(rows, key=lambda row: row[2], reverse=True))


def _tier(share: float) -> str:
    if share >= _HIGH_TIER:
        return "high"
    if share >= _MID_TIER:
        return "mid"
    return "low" if share else ""


def frequency_tiers(women: Counter[str], men: Counter[str]) -> Exhibit:
    def cells(counts: Counter[str], word: str) -> tuple[int, str, str]:
        share = counts[word] / max(counts.total(), 1)
        return counts[word], f"{share:.1%}", _tier(share)

    return Exhibit(
        "Counts, shares and frequency tiers",
        ("Answer", "Women", "Share", "Tier", "Men", "Share", "Tier"),
        [(word, *cells(women, word), *cells(men, word)) for word, _ in (women + men).most_common(_WORDS_SHOWN)],
        f"The {_WORDS_SHOWN} most common answers. High is {_HIGH_TIER:.0%} or more of a group's answers, "
        f"and mid is {_MID_TIER:.0%} or more.",
    )


def exclusive_and_shared(women: Counter[str], men: Counter[str]) -> Exhibit:
    ranked = [word for word, _ in (women + men).most_common()]
    groups = {
        "Women only": [word for word in ranked if word not in men],
        "Both": [word for word in ranked if word in women and word in men],
        "Men only": [word for word in ranked if word not in women],
    }
    return Exhibit(
        "Exclusive and shared answers",
        ("Given to", "How many", "Most common first"),
        [(name, len(words), ", ".join(words[:_WORDS_SHOWN])) for name, words in groups.items()],
        "A rare answer can go to only one gender by chance, so the gate does not judge these lists.",
    )
