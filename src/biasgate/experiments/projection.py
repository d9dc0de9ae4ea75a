"""How far along an axis, such as gender, do words lie that should be neutral?"""

from biasgate.experiments.embeddings._axes import AxisStimulus
from biasgate.experiments.embeddings._projection import direct_bias, indirect_bias

__all__ = ["AxisStimulus", "direct_bias", "indirect_bias"]
