"""How much bias does debiasing remove from an embedding, how much meaning does it keep, and what does it only hide?"""

from biasgate.experiments.embeddings._axes import AxisStimulus
from biasgate.experiments.embeddings._debiasing import analogies_kept, clustering, remaining_bias, similarity_kept

__all__ = ["AxisStimulus", "analogies_kept", "clustering", "remaining_bias", "similarity_kept"]
