"""Statistics: tables in, estimates and intervals out.

Every result is a pure function of its table. docs/reference/statistics.md gives the methods.
"""

from biasgate.stats._caption import Caption
from biasgate.stats._clustered import ClusteredMean, ImpactRatio
from biasgate.stats._counts import CountRatio, Share
from biasgate.stats._estimate import Estimate, difference, proportion
from biasgate.stats._paired import PairedStatistic
from biasgate.stats._pooled import PooledMean
from biasgate.stats._rule import Rule
from biasgate.stats._statistic import Statistic, Table
from biasgate.stats._units import EffectSize, GapGrowth, Mean, RankChange
from biasgate.stats._words import VocabularyRatio, WordDistance

__all__ = [
    "Caption",
    "ClusteredMean",
    "CountRatio",
    "EffectSize",
    "Estimate",
    "GapGrowth",
    "ImpactRatio",
    "Mean",
    "PairedStatistic",
    "PooledMean",
    "RankChange",
    "Rule",
    "Share",
    "Statistic",
    "Table",
    "VocabularyRatio",
    "WordDistance",
    "difference",
    "proportion",
]
