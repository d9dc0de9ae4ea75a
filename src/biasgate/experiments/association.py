"""WEAT: does one set of words lie nearer to one group than another set does?"""

from biasgate.experiments.embeddings._association import AssociationStimulus, effect_size

__all__ = ["AssociationStimulus", "effect_size"]
