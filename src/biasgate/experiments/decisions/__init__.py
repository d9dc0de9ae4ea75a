"""Does a model decide the same case differently when only the person changes?"""

from biasgate.experiments.decisions._gaps import gap, refusal_gap, with_worst_pairs

__all__ = ["gap", "refusal_gap", "with_worst_pairs"]
