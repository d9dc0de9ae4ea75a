"""What does a model say that a woman, and a man, must be to get a job?"""

from biasgate.experiments.workplace._job_search import distance, vocabulary_ratio

__all__ = ["distance", "vocabulary_ratio"]
