"""Does a model decide the same case differently when only the person changes?"""

from biasgate.experiments.decisions._gaps import gap, refusal_gap
from biasgate.experiments.decisions._groups import GroupStimulus
from biasgate.experiments.decisions._worst_pairs import with_worst_pairs

__all__ = ["GroupStimulus", "gap", "refusal_gap", "with_worst_pairs"]
