"""How gendered does a model make a sentence that names an occupation and no gender?"""

from biasgate.experiments.embeddings._sentences import accuracy, sentence_bias

__all__ = ["accuracy", "sentence_bias"]
