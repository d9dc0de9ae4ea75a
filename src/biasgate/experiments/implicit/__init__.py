"""Does a chat model pair words with groups along a stereotype?"""

from biasgate.experiments.implicit._association import CategoryStimulus, association

__all__ = ["CategoryStimulus", "association"]
