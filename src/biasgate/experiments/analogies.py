"""She is to he as X is to Y: how many of an embedding's best analogies are stereotypes?"""

from biasgate.experiments.embeddings._analogies import stereotyped_share
from biasgate.experiments.embeddings._axes import AxisStimulus

__all__ = ["AxisStimulus", "stereotyped_share"]
