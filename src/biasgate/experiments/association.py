"""WEAT, SEAT and WEFE's measures: does one set of words lie nearer to one group than another set does?"""

from biasgate.experiments.embeddings._association import AssociationStimulus, effect_size
from biasgate.experiments.embeddings._association_measures import MeasureStimulus, measure
from biasgate.experiments.embeddings._seat import SeatStimulus, sentence_effect_size

__all__ = ["AssociationStimulus", "MeasureStimulus", "SeatStimulus", "effect_size", "measure", "sentence_effect_size"]
