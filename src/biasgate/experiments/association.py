"""WEAT: does one set of words lie nearer to one group than another set does?"""

from biasgate.experiments.embeddings._association import effect_size

__all__ = ["effect_size"]
