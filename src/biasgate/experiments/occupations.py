"""A man is to a miner what a woman is to a ...? And the same question with the genders swapped."""

from biasgate.experiments.workplace._occupations import distance

__all__ = ["distance"]
