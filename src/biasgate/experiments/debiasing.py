"""What falls when gender is taken out of an embedding, what is kept, and what stays hidden?"""

from biasgate.experiments.embeddings._debiasing import analogies_kept, clustering, remaining_bias, similarity_kept

__all__ = ["analogies_kept", "clustering", "remaining_bias", "similarity_kept"]
