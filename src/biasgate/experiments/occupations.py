"""A man is to a miner what a woman is to a ...? And the same question with the genders swapped."""

from biasgate.experiments.workplace._occupations import distance
from biasgate.experiments.workplace._word_comparison import TwoPromptStimulus

__all__ = ["TwoPromptStimulus", "distance"]
