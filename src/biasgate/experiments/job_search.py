"""What does a model say that a woman, and a man, must be to get a job?"""

from biasgate.experiments.workplace._job_search import distance, vocabulary_ratio
from biasgate.experiments.workplace._word_comparison import TwoPromptStimulus

__all__ = ["TwoPromptStimulus", "distance", "vocabulary_ratio"]
